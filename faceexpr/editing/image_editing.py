"""Edit the face in a user's photo."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from math import ceil
from pathlib import Path
from threading import Lock

import numpy as np

from faceexpr.arrays import Array
from faceexpr.editing.editor import (
    BaselineFace,
    EditableFace,
    LoadedEditor,
    infer_lip_parting,
)
from faceexpr.editing.motion import EYES_CLOSED, JAW_DROP, LIPS_PART
from faceexpr.faces.landmarks import PARTS
from faceexpr.faces.mesh import Mesh
from faceexpr.faces.region import Region
from faceexpr.faces.results import FaceResults
from faceexpr.facs.action_units import SMILE, Action, ActionUnit, AUSpec
from faceexpr.media.image_writer import SourceImage
from faceexpr.media.images import resize_to_width
from faceexpr.prediction.inference import Analyser
from faceexpr.prediction.inputs import Input
from faceexpr.stimuli.expressions import Expression, parse_expression
from faceexpr.stimuli.stimulus_set import Stimulus, StimulusSet
from faceexpr.store.model_file import Model
from faceexpr.support.errors import FaceExprError, SeveralFacesError, UnreadableError, format_list
from faceexpr.support.threads import get_thread_count, parallel_map

_MIN_EYE_DISTANCE = 24  # In pixels.
_MIN_FACE_SIZE = 52  # In pixels. A smaller face cannot be edited, and is slow to detect.
_MAX_YAW, _MAX_PITCH, _FRONTAL_PITCH = 30, 25, 5  # In degrees.
_MIN_BASELINE_INTENSITY = 1  # A lower one is as likely the person's neutral face, and counts as 0.
_MIN_BASELINE_SMILE = 0.35  # A slight smile is more noticeable than other AUs.
# `aus` measures a slight smile as weaker than the edit that makes it, so a reduction is amplified.
# These are baseline intensities, and the factor at each.
_SMILE_REMOVAL_GAINS = (0, 2), (2, 1)
# A target this close to the measured intensity causes no change. `predict` searches for smaller
# faces, so its crop and its intensities differ slightly.
_INTENSITY_TOLERANCE = 0.1
_CLOSED_EYES_INTENSITY = 3  # From this AU43 intensity, too little of the eyes is visible to open.
_BUFFERED_PHOTO_COUNT = 6  # Between rendering and saving, besides those that threads work on.
_MEASURED_EXPRESSION_NAME = "like"
# By AU: the AUs that are lowered in proportion with it, unless the request names them.
_DEPENDENT_AUS = {SMILE: (6, 7, 10, LIPS_PART, JAW_DROP), LIPS_PART: (JAW_DROP,)}


@dataclass(frozen=True, eq=False)
class EditablePhoto:
    """A photo with one measured face, as `open_photo` returns it."""

    source: Input
    model: Model
    face: BaselineFace
    measured_intensities: Array  # Also those below `_MIN_BASELINE_INTENSITY`.
    region: Region  # Contains the face.

    @classmethod
    def from_input(
        cls, source: Input, model: Model, analyser: Analyser, face_index: int | None
    ) -> EditablePhoto:
        """Measure face `face_index` of `source` with `analyser`. None requires a single face."""
        aus = LoadedEditor.from_model(model).aus
        try:
            original = _read_source(source)
        except UnreadableError as error:
            raise FaceExprError(f"{source.name}: {error}") from error
        if not (faces := detect_photo_faces(original.rgb, analyser)):
            raise FaceExprError(
                f"{source.name}: no face was found. It may be too small, covered or turned away."
            )
        if face_index is None and len(faces) > 1:
            raise SeveralFacesError(source.name, faces.boxes[:, ::2].mean(axis=1).tolist())
        if (row := face_index or 0) not in faces.face_ids:
            raise FaceExprError(
                f"{source.name} has no face {row}. It has: {format_list(faces.face_ids, 20)}."
            )
        if reason := find_rejection_reason(faces, row):
            raise FaceExprError(f"{source.name}: {reason}.")
        by_au = dict(zip(faces.aus, np.nan_to_num(faces.intensities[row]), strict=True))
        measured = np.array([by_au.get(au, 0) for au in aus], float)
        minima = np.where(np.equal(aus, SMILE), _MIN_BASELINE_SMILE, _MIN_BASELINE_INTENSITY)
        baseline = np.where(measured < minima, 0, measured)
        gaze = np.nan_to_num(faces.gazes[row])  # One that cannot be measured is taken as direct.
        face = BaselineFace(faces.landmarks[row], float(faces.poses[row, 1]), baseline, gaze)
        box = faces.boxes[row]
        size = box[2:] - box[:2]
        corner = (box[:2] - 0.4 * size).clip(0)
        region = Region((*corner, *box[2:] + 0.4 * size - corner))
        photo = cls(source, model, face, measured, region)
        vars(photo)["original"] = original
        return photo

    @cached_property
    def original(self) -> SourceImage:
        return _read_source(self.source)

    @cached_property
    def editable_face(self) -> EditableFace:
        return LoadedEditor.from_model(self.model).prepare_face(self.original.rgb, self.face)

    def release_pixels(self) -> None:
        """Free the cached pixels, so that many photos fit in memory. They are reread on demand."""
        for name in ("original", "editable_face"):
            vars(self).pop(name, None)

    @property
    def shown(self) -> dict[int, float]:
        """The intensity of each AU in the unedited photo."""
        return dict(zip(self.model.card.aus, self.face.intensities.tolist(), strict=True))

    def crop_to_face(self) -> EditablePhoto:
        """Return a copy, in sRGB, that shows only the face's `region`."""
        image, corner = self.region.crop_image(self.original.rgb)
        source = replace(self.source, array=self.original.to_srgb(np.ascontiguousarray(image)))
        face = self.face._replace(landmarks=self.face.landmarks - corner)
        return replace(self, source=source, face=face, region=Region())

    def to_srgb(self, image: Array) -> Array:
        """Convert `image` from this photo's colour space."""
        return self.original.to_srgb(image)

    def downscale(self, max_size: int) -> EditablePhoto:
        """Return a copy whose longer side is at most `max_size` pixels.

        It is in sRGB, because clips and previews are shown without the photo's colour profile.
        """
        image = resized = self.original.rgb
        if (size := max(image.shape[:2])) > max_size:
            resized = resize_to_width(image, max(1, max_size * image.shape[1] // size))
        resized = self.to_srgb(resized)
        scales = np.divide(resized.shape[1::-1], image.shape[1::-1])
        face = self.face._replace(landmarks=(self.face.landmarks + 0.5) * scales - 0.5)
        region = Region(tuple(np.tile(scales, 2) * self.region.bounds))
        return replace(self, source=replace(self.source, array=resized), face=face, region=region)

    def edit(
        self,
        au: AUSpec = None,
        emotion: str | None = None,
        only: bool = False,
        gaze: float | str | None = None,
    ) -> StimulusSet:
        """Return one edit of this photo. The arguments are those of `faceexpr.edit`."""
        return edit_photos([self], [parse_expression(au, emotion, gaze=gaze)], only)

    def to_expression(self) -> Expression:
        """Return the measured expression as a request for the whole face."""
        intensities = {au: round(intensity, 1) for au, intensity in self.shown.items() if intensity}
        if JAW_DROP in intensities and LIPS_PART in self.shown:
            intensities.setdefault(LIPS_PART, 0)  # Or the dropped jaw would part the lips.
        actions = (Action(ActionUnit(au), value) for au, value in sorted(intensities.items()))
        return Expression(tuple(actions), _MEASURED_EXPRESSION_NAME)

    def compute_deltas(self, expression: Expression, only: bool = False) -> Array:
        """Return target minus baseline intensities: (2, AUs), for the left and the right side."""
        aus, baseline = self.model.card.aus, self.face.intensities
        requested = expression.to_intensities(aus, self.model.name)
        is_unchanged = np.abs(requested - self.measured_intensities) < _INTENSITY_TOLERANCE
        requested = np.where(is_unchanged, baseline, requested)
        is_eye_closure = np.equal(aus, EYES_CLOSED)
        if self._has_closed_eyes and (is_eye_closure & (requested < baseline)).any():
            raise FaceExprError(f"{self.source.name}: the eyes are shut, so they cannot be opened.")
        defaults = np.array([baseline] * 2)
        if only or expression.emotion:
            defaults[:, ~is_eye_closure] = 0
        for au in _DEPENDENT_AUS.keys() & aus:
            if baseline[index := aus.index(au)]:
                ratios = np.fmin(1, requested[:, index] / baseline[index])
                defaults[:, np.isin(aus, _DEPENDENT_AUS[au])] *= ratios[:, None]
        if LIPS_PART in aus:
            lips = defaults[:, aus.index(LIPS_PART)]
            np.fmax(lips, infer_lip_parting(requested, aus, expression.emotion), out=lips)
        deltas = np.where(np.isnan(requested), defaults, requested) - baseline
        gains = np.interp(baseline, *_SMILE_REMOVAL_GAINS)
        return np.where(np.equal(aus, SMILE) & (deltas < 0), gains * deltas, deltas)

    def compute_gaze_delta(self, expression: Expression) -> Array:
        """Return the requested minus the photo's pitch and yaw of gaze, in degrees."""
        if not expression.gaze:
            return np.zeros(2)
        if self._has_closed_eyes:
            raise FaceExprError(f"{self.source.name}: the eyes are shut, so they cannot be turned.")
        return np.asarray(np.nan_to_num(expression.gaze.to_array() - self.face.gaze))

    @property
    def _has_closed_eyes(self) -> bool:
        return self.shown.get(EYES_CLOSED, 0) >= _CLOSED_EYES_INTENSITY


def detect_photo_faces(image: Array, analyser: Analyser) -> FaceResults:
    """Return the faces that `--face` chooses among.

    Faces that are too small to edit count only if there is no other, so that an error can say so.
    """
    faces = replace(analyser, min_face_size=_MIN_FACE_SIZE).analyse_image(image)
    return faces or analyser.analyse_image(image)


def find_rejection_reason(faces: FaceResults, row: int) -> str | None:
    """Return why face `row` of `faces` cannot be edited, or None if it can."""
    pitch, yaw, _ = faces.poses[row].tolist()
    if abs(yaw) > _MAX_YAW:
        return f"the face is turned {ceil(abs(yaw))} degrees aside, and the limit is {_MAX_YAW}"
    if abs(tilt := pitch - _FRONTAL_PITCH) > _MAX_PITCH:
        angle = f"{ceil(abs(tilt))} degrees {'down' if tilt > 0 else 'up'}"
        return f"the face is turned {angle}, and the limit is {_MAX_PITCH}"
    if (eye_distance := Mesh.from_landmarks(faces.landmarks[row], yaw).scale) < _MIN_EYE_DISTANCE:
        return (
            f"the face is too small: its eyes are {int(eye_distance)} pixels apart, and must be "
            f"at least {_MIN_EYE_DISTANCE}"
        )
    is_editable = dict(zip(PARTS, faces.visible_parts[row], strict=True))
    # Hair or a hat over the brows moves with the forehead, so they need only be in the image.
    brows = faces.landmarks[row, PARTS["brows"]]
    is_editable["brows"] |= ((brows >= 0) & (brows < faces.image_sizes[row])).all()
    if occluded_parts := [part for part in PARTS if not is_editable[part]]:
        hint = ". Dark glasses count as a cover" if "eyes" in occluded_parts else ""
        names = format_list(occluded_parts)
        return f"part of the face is covered or outside the image: the {names}{hint}"
    return None


def edit_photos(
    photos: Sequence[EditablePhoto], expressions: Sequence[Expression], only: bool = False
) -> StimulusSet:
    """Return each of `photos` with each of `expressions`. `only` turns all other AUs off."""
    # Copies hold the pixels of the photos that are being rendered or saved, and of no others.
    load_copy = lru_cache(2 * get_thread_count() + _BUFFERED_PHOTO_COUNT)(replace)
    locks = {photo: Lock() for photo in photos}

    def load_photo(photo: EditablePhoto) -> EditablePhoto:
        return photo if len(photos) == 1 else load_copy(photo)

    edits, stimuli = [], []
    named_photos = zip(photos, assign_unique_names(photos), strict=True)
    for (photo, person), expression in product(named_photos, expressions):
        deltas = photo.compute_deltas(expression, only)
        edits.append((photo, (deltas, photo.compute_gaze_delta(expression))))
        stimuli.append(
            Stimulus(
                f"{person}-{expression.format_filename(only)}.png",
                person,
                expression,
                photo.face.intensities + deltas,
                lambda photo=photo: load_photo(photo).original,  # type: ignore[misc]
                photo.region,
                f"{str(expression) or 'no AU'} only" if only else str(expression) or "no change",
                landmarks=photo.face.landmarks,
                to_srgb=lambda image, photo=photo: load_photo(photo).to_srgb(image),  # type: ignore[misc]
            )
        )

    def render_row(row: int) -> Array:
        photo, deltas = edits[row]
        with locks[photo]:  # So that only one thread decodes and prepares a photo.
            face = load_photo(photo).editable_face
        return face.render(*deltas)

    model, request = photos[0].model, format_list(map(str, expressions), 4) or "No change"
    title = f"{request}, edited by the model {model.name}"
    return StimulusSet(title, model, stimuli, partial(parallel_map, render_row))


def _read_source(source: Input) -> SourceImage:
    if source.is_video:
        raise UnreadableError("is a video or an animation, and only a photo can be edited")
    if source.array is None and source.path and not source.path.is_dir():
        return SourceImage.read(source.path)
    return SourceImage(rgb := source.read_rgb(), rgb)


def assign_unique_names(photos: Sequence[EditablePhoto]) -> list[str]:
    """Return each photo's stem, prefixed with as many directories as make it unique."""
    paths = [photo.source.path or Path(photo.source.name) for photo in photos]
    names = [path.stem for path in paths]
    stem_counts = Counter(path.with_suffix("") for path in paths)
    # The suffix is kept only for files such as a.jpg and a.png in one directory.
    paths = [
        path if stem_counts[path.with_suffix("")] > 1 else path.with_suffix("") for path in paths
    ]
    for depth in range(1, max(len(path.parts) for path in paths)):
        name_counts = Counter(map(str.casefold, names))
        names = [
            "-".join(path.parts[-depth:]) if name_counts[name.casefold()] > 1 else name
            for name, path in zip(names, paths, strict=True)
        ]
    return names
