"""Describe a run of `predict` or `evaluate` for the manifest, and so for `METHODS.md`."""

from collections.abc import Mapping, Sequence

from faceexpr import __version__
from faceexpr.facs.action_units import format_aus
from faceexpr.outputs.record_types import Step
from faceexpr.outputs.steps import describe_model_file, to_json_settings
from faceexpr.prediction.inference import Analyser
from faceexpr.store.model_file import Model, bundled_models
from faceexpr.support.caching import hash_files_cached
from faceexpr.support.errors import escape_unprintable, format_list

_DETECTOR_CITATIONS = {
    "mtcnn": "Zhang, K., Zhang, Z., Li, Z., & Qiao, Y. (2016). Joint face detection and alignment "
    "using multitask cascaded convolutional networks. IEEE Signal Processing Letters, 23(10).",
    "yunet": "The YuNet face detector (Shiqi Yu, MIT licence).",
}
_DETECTOR_NAMES = {"mtcnn": "MTCNN (Zhang et al., 2016)", "yunet": "YuNet"}


def describe_prediction_step(
    model: Model, analyser: Analyser, options: Mapping[str, object]
) -> Step:
    """Return the step that all tables of this run share.

    A table is scored again if its settings differ. So add a new setting only when it is not at its
    default, or earlier tables would stop counting as done.
    """
    card, pipeline = model.card, analyser.detection_pipeline
    assert pipeline.landmarker is not None
    landmarker_path = pipeline.landmarker.path
    model_files = [(model.short_name, model.path), (landmarker_path.stem, landmarker_path)]
    if pipeline.file:
        model_files.append((pipeline.file.stem, pipeline.file))
    if analyser.eye_model:
        model_files.append((analyser.eye_model.path.stem, analyser.eye_model.path))
    models = [describe_model_file(name, path) for name, path in model_files]
    settings = {
        **options,
        "detector": pipeline.name,
        "region": analyser.region.bounds,
        "every": analyser.frame_step,
        "min_face": analyser.min_face_size,
        "search_every": analyser.search_interval,
    }
    frames = f"one frame in {analyser.frame_step}" if analyser.frame_step > 1 else "every frame"
    region = ""
    if tuple(analyser.region.bounds) != (0, 0, 1, 1):
        bounds = format_list(f"{value:g}" for value in analyser.region.bounds)
        region = f" within the region {bounds} (x, y, width, height)"
    detector = _DETECTOR_NAMES.get(pipeline.name, pipeline.name)
    landmarker = "" if models[1].is_bundled else f", from the model {models[1].name}"
    methods = (
        f"Facial action units ({format_aus(card.aus)}) were scored automatically in {frames} with "
        f"faceexpr {__version__} and its model {describe_model(model)}. Faces of at least "
        f"{analyser.min_face_size} pixels were found{region} with the detector {detector}, and "
        f"aligned by their landmarks{landmarker}. An action unit was present from a score of "
        "0.5, and had no score while its part of the face was covered, out of the frame "
        "or turned away."
    )
    if analyser.eye_model:
        methods += (
            f" Gaze and the opening of each eye were estimated by the model {models[-1].name} "
            f"(SHA-256 {models[-1].sha256[:12]}), with no calibration per person. "
            "Lids that followed a look down did not count as AU43."
        )
    return Step(
        command="predict",
        version=__version__,
        models=models,
        settings=to_json_settings(settings),
        methods=escape_unprintable(methods),
        citations=[*filter(None, [_DETECTOR_CITATIONS.get(pipeline.name)]), *card.credits],
    )


def describe_model(model: Model) -> str:
    """Return the model's name and hash, and a clause on its training data and base models.

    The stages in which a bundled model was trained are left out.
    """
    card, digest = model.card, describe_model_file(model.short_name, model.path).sha256
    text, data = f"{model.short_name} (SHA-256 {digest[:12]})", card.data
    names = {model.short_name, *(base.name for base in card.base_models)}
    paths = [path for name, path in bundled_models().items() if name in names]
    bundled_digests = hash_files_cached(paths)
    for base in card.base_models:
        if digest in bundled_digests:
            break
        adaptation = "recalibrated" if base.is_only_recalibrated else "fine-tuned"
        text += f", which was {adaptation} on {_format_data(data)} from the base model {base.name}"
        if base.sha256 is None:
            return text
        text += f" (SHA-256 {base.sha256[:12]})"
        data, digest = base.data, base.sha256
    return f"{text}, which was trained on {_format_data(data)}"


def _format_data(names: Sequence[str]) -> str:
    return f"{format_list(names[:-1])} and {names[-1]}" if len(names) > 1 else format_list(names)
