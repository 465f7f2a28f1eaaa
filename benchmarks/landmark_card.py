"""The figures on the landmarkers' cards, all measured through `predict`.

    python benchmarks/landmark_card.py [SECTION]... [--landmarker MODEL] [--fold validation]

Make every choice on the validation fold. Only the `occlusion` section has one.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from common import SHARED
from photo_sets import FOLDS, format_fraction, print_table, read_labels
from skimage import data as skimage_data

import faceexpr
from faceexpr.faces.landmark_estimation import MAX_PITCH, MAX_YAW
from faceexpr.faces.landmarks import OUTER_EYE_CORNERS, POINT_COLUMNS, POSE_COLUMNS
from faceexpr.media.images import read_image
from faceexpr.media.video import decode_video

DATA = (SHARED / "data").absolute()
SCORE_PATTERN = r"^AU\d+$"
AU_BY_PART = {"brows": "AU01", "eyes": "AU05", "mouth": "AU12"}  # Blank if the part is not seen.
TEXTURE_NAMES = ("coffee", "chelsea", "brick", "grass", "text", "coins", "rocket", "page")


def read_images(paths):
    return [read_image(Path(path)) for path in paths]


def get_landmarks(table):
    return table[list(POINT_COLUMNS)].to_numpy().reshape(-1, 2, 68).swapaxes(1, 2)


def get_blank_parts(predictions):
    return pd.DataFrame({part: predictions[au].isna() for part, au in AU_BY_PART.items()})


def predict_central_faces(predict, images):
    """Return a row for each image: that of the face nearest to its centre, or a blank one."""
    table = predict(images, landmarks=True)
    image_indices = table["source"].str.removeprefix("array ").astype(int)
    image_centres = np.array([image.shape[1::-1] for image in images])[image_indices] / 2
    face_centres = table[["x", "y"]].to_numpy() + table[["width", "height"]].to_numpy() / 2
    order = np.argsort(np.linalg.norm(face_centres - image_centres, axis=1), kind="stable")
    return table.set_index(image_indices).iloc[order].groupby(level=0).head(1).sort_index()


def print_blank_rates(title, predictions):
    is_blank = get_blank_parts(predictions.dropna(subset="face"))
    print(f"{title}, blank:", {part: format_fraction(is_blank[part]) for part in is_blank})


def report_landmarks(predict, fold):
    labels = read_labels(DATA / "face-points/lfw.csv", fold)
    y_pred = get_landmarks(predict_central_faces(predict, read_images(labels["image"])))
    y_true = get_landmarks(labels)
    eye_spans = np.linalg.norm(np.subtract(*y_true[:, OUTER_EYE_CORNERS].swapaxes(0, 1)), axis=1)
    errors = pd.Series(np.linalg.norm(y_pred - y_true, axis=2).mean(axis=1) / eye_spans)
    print(f"LFW: {errors.count()} of {len(errors)} detected, landmark error {errors.mean():.4f}")


def report_pose(predict, fold):
    labels = read_labels(DATA / "genki4k-aus/labels.csv")
    poses = np.degrees(np.loadtxt(DATA / "genki4k/labels.txt")[:, [2, 1, 3]]) * (-1, 1, -1)
    rows = np.flatnonzero(labels["fold"] == fold)
    predictions = predict_central_faces(predict, read_images(labels["image"][rows]))
    errors = predictions[list(POSE_COLUMNS)] - poses[rows]
    print(f"GENKI-4K: {errors['yaw'].count()} of {len(rows)} detected")
    print("  mean absolute error in degrees:", errors.abs().mean().round(2).to_dict())
    print("  bias in degrees:", errors.mean().round(2).to_dict())
    print_blank_rates("GENKI-4K", predictions)


def report_occlusion(predict, fold):
    """A hidden part of an undetected face is blank. Visible parts count within the pose limits."""
    labels = read_labels(DATA / "fairface-aus/labels.csv", fold)
    predictions = predict_central_faces(predict, read_images(labels["image"]))
    is_blank = get_blank_parts(predictions).to_numpy()
    flags = labels[[f"{part}_hidden" for part in AU_BY_PART]].to_numpy()
    is_in_limits = (predictions["pitch"].abs() <= MAX_PITCH) & (predictions["yaw"].abs() <= MAX_YAW)
    is_hidden, is_visible = flags == 1, (flags == 0) & is_in_limits.to_numpy()[:, None]
    has_clear_glasses = (labels["glasses"] == 1) & (labels["dark_glasses"] == 0)
    groups = {
        "Hidden": is_hidden,
        "With dark glasses": (labels[["dark_glasses"]] == 1).to_numpy().repeat(len(AU_BY_PART), 1),
        "Visible": is_visible,
        "Visible, with clear glasses": is_visible & has_clear_glasses.to_numpy()[:, None],
        "Visible, with a beard": is_visible & (labels[["beard"]] == 1).to_numpy(),
    }
    for race in sorted(labels["race"].unique()):
        groups[f"Visible, {race}"] = is_visible & (labels[["race"]] == race).to_numpy()
    rows = [
        [
            name,
            format_fraction(is_blank[mask]),
            *(format_fraction(is_blank[mask[:, index], index]) for index in range(len(AU_BY_PART))),
        ]
        for name, mask in groups.items()
    ]
    print_table(f"Blank parts in FairFace's {fold} fold", ["Parts", "All", *AU_BY_PART], rows)


def cover_mouth(image, landmarks, texture, rng):
    """Paste `texture` within an irregular outline, of a kind that training does not draw."""
    centre, width = landmarks[48:].mean(axis=0), np.ptp(landmarks[48:, 0])
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    radii = rng.uniform(0.8, 1.2, (14, 1)) * (width, 0.8 * width)
    outline = centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    mask = cv2.fillPoly(np.zeros_like(image), [outline.astype(np.int32)], (1, 1, 1))
    return np.where(mask, np.atleast_3d(cv2.resize(texture, image.shape[1::-1])), image)


def crop_forehead(image, landmarks):
    centre, width = landmarks[27] + (landmarks[27] - landmarks[30]) * 0.8, np.ptp(landmarks[48:, 0])
    return cv2.getRectSubPix(image, (round(width), round(width / 3)), centre.tolist())


def report_pasted_occluders(predict, fold):
    labels, rng = (
        read_labels(DATA / "face-points/genki4k.csv", fold)[:400],
        np.random.default_rng(0),
    )
    faces = list(zip(read_images(labels["image"]), get_landmarks(labels), strict=True))
    objects = [getattr(skimage_data, name)() for name in TEXTURE_NAMES]
    textures_by_kind = {
        "objects": [objects[index] for index in rng.integers(len(objects), size=len(faces))],
        "the face's own forehead": [crop_forehead(*face) for face in faces],
    }
    for kind, textures in textures_by_kind.items():
        images = [
            cover_mouth(*face, texture, rng) for face, texture in zip(faces, textures, strict=True)
        ]
        is_missing = predict_central_faces(predict, images)[["AU12", "face"]].isna()
        print(
            f"Mouths under {kind}: {format_fraction(is_missing['AU12'])} blank, and no face "
            f"detected in {format_fraction(is_missing['face'])}"
        )


def report_london(predict, _fold):
    labels = read_labels(DATA / "london/labels.csv")
    images = read_images(labels["image"])
    upright = predict_central_faces(predict, images)
    print_blank_rates("London", upright)
    is_detected = predict_central_faces(predict, [image // 10 for image in images])["face"].notna()
    rates = is_detected.groupby(labels["ethnicity"]).apply(format_fraction)
    print("  detected at a tenth of the brightness:", rates.to_dict())
    for quarter_turns in (1, 2, 3):
        rotated_images = [np.rot90(image, quarter_turns) for image in images]
        scores = predict_central_faces(predict, rotated_images)["AU12"]
        is_changed = scores.notna() & ((scores >= 0.5) != (upright["AU12"] >= 0.5))
        print(
            f"  rotated by {90 * quarter_turns} degrees: {scores.isna().sum()} blank, "
            f"{is_changed.sum()} with another result for AU12"
        )


def report_tracking(predict, _fold):
    for clip_path in sorted((DATA / "media").glob("*.[gm][ik][fv]")):
        tracked = predict(clip_path)
        line = f"{clip_path.name}: {tracked['face'].nunique()} tracks"
        if tracked["frame"].is_unique:
            frames = [frame.to_rgb() for frame in decode_video(clip_path)]
            detected_scores = predict_central_faces(predict, frames).filter(regex=SCORE_PATTERN)
            errors = (detected_scores - tracked.filter(regex=SCORE_PATTERN)).abs()
            line += f", with scores {errors.mean(axis=None):.4f} from those of single images"
        print(line)


SECTIONS = {
    "landmarks": report_landmarks,
    "pose": report_pose,
    "occlusion": report_occlusion,
    "pasted": report_pasted_occluders,
    "london": report_london,
    "tracking": report_tracking,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=" ".join(SECTIONS))
    parser.add_argument("--landmarker")
    parser.add_argument("--fold", default="test", choices=FOLDS)
    arguments = parser.parse_args()
    predict = partial(faceexpr.predict, model="aus", landmarker=arguments.landmarker)
    for section in arguments.sections:
        SECTIONS[section](predict, arguments.fold)
