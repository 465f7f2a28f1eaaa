"""Make training examples for `aus` from unlabelled photos, which a recogniser's outputs select."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import faceexpr
from faceexpr.facs.action_units import (
    SMILE,
    format_asymmetry_column,
    format_intensity_column,
    format_score_column,
)
from faceexpr.support.progress import show_progress

from .au_tables import write_table

# A resting mouth that is seen from below looks like AU15. Most raised chins with a score above the
# minimum are such mouths, so all of them are labelled as absent.
_MAX_RAISED_CHIN_PITCH = -6  # Degrees.
_MIN_RAISED_CHIN_SCORE = 0.1

# By AU and the sign of its asymmetry: 1 for the left, -1 for the right and 0 for both sides.
# AU2 is left out, because its edits teach a network that naturally arched brows are raised.
_EDIT_PROBABILITIES = {
    (SMILE, 1): 0.35,
    (SMILE, -1): 0.35,
    (SMILE, 0): 0.18,
    (14, 1): 0.06,
    (14, -1): 0.06,
}
_SIDE_PREFIXES = {1: "L", -1: "R", 0: ""}
_EDIT_INTENSITIES = (1, 1, 2, 2, 3, 4)
_EDITOR_OFFSET = 1  # Edits look about this much weaker than labelled photos of one intensity.
_MAX_RESTING_INTENSITY = 0.5
_HALF_SMILE_INTENSITY_RANGE = (0.7, 3)
_MAX_EDITED_ANGLE = 20  # Degrees of pitch or yaw.
_JPEG_QUALITY = 95


def predict_single_faces(image_directory: Path, model_path: Path) -> pd.DataFrame:
    """Return `predict`'s rows for the photos that show one face, with file names in `image`."""
    predictions = faceexpr.predict(image_directory, model_path).dropna(subset="face")
    predictions = predictions.drop_duplicates("source", keep=False)
    return predictions.assign(image=[Path(source).name for source in predictions["source"]])


def write_raised_chin_table(
    predictions: pd.DataFrame, image_directory: Path, output_directory: Path
) -> Path:
    """Write a table in which AU15 is absent from the raised chins that could pass for it."""
    column = format_score_column(15)
    is_selected = predictions["pitch"] < _MAX_RAISED_CHIN_PITCH
    is_selected &= predictions[column] > _MIN_RAISED_CHIN_SCORE
    table = predictions.loc[is_selected, ["image"]].assign(scale="intensity", **{column: 0})
    return write_table(table, image_directory, output_directory, "raised-chins")


def write_edited_table(
    predictions: pd.DataFrame, image_directory: Path, output_directory: Path, photo_count: int
) -> Path:
    """Add one AU to up to `photo_count` resting faces, mostly on one side, and write their table.

    Joining the sides of two faces leaves a seam, and renders look synthetic. These edits teach
    slight asymmetry without either cue.
    """
    rng, edits = np.random.default_rng(0), list(_EDIT_PROBABILITIES)
    columns = sorted({format_intensity_column(au) for au, _ in edits})
    is_resting = (predictions[columns] < _MAX_RESTING_INTENSITY).all(axis=1)
    names = rng.permutation(predictions.loc[is_resting & _is_frontal(predictions), "image"])
    rows = []
    for name in names[:photo_count]:
        au, sign = edits[rng.choice(len(edits), p=list(_EDIT_PROBABILITIES.values()))]
        intensity = rng.choice(_EDIT_INTENSITIES)
        request = f"{_SIDE_PREFIXES[sign]}{au}:{intensity + _EDITOR_OFFSET}"
        labels = {format_score_column(au): intensity, format_asymmetry_column(au): sign * intensity}
        rows.append({"image": name, "request": request, **labels})
    return _write_edits(pd.DataFrame(rows), image_directory, output_directory / "edited")


def write_half_smile_table(
    predictions: pd.DataFrame, image_directory: Path, output_directory: Path, photo_count: int
) -> Path:
    """Remove one side of up to `photo_count` slight smiles, and write their table.

    The other side keeps the shape and the wrinkles of a real smile. Its measured intensity is the
    asymmetry's label, and a teacher supplies the AU labels.
    """
    rng, intensities = np.random.default_rng(0), predictions[format_intensity_column(SMILE)]
    is_selected = intensities.between(*_HALF_SMILE_INTENSITY_RANGE) & _is_frontal(predictions)
    rows = rng.permutation(np.flatnonzero(is_selected))[:photo_count]
    signs = rng.choice((1, -1), len(rows))
    columns = {
        "image": predictions["image"].iloc[rows],
        "request": [f"{_SIDE_PREFIXES[-sign]}{SMILE}:0" for sign in signs],
        format_score_column(SMILE): None,
        format_asymmetry_column(SMILE): signs * intensities.iloc[rows].round(1),
    }
    return _write_edits(pd.DataFrame(columns), image_directory, output_directory / "half-smiles")


def _is_frontal(predictions: pd.DataFrame) -> pd.Series:
    return (predictions[["pitch", "yaw"]].abs() < _MAX_EDITED_ANGLE).all(axis=1)


def _write_edits(table: pd.DataFrame, image_directory: Path, edited_directory: Path) -> Path:
    """Apply each row's `request` to its `image`, and write the table beside `edited_directory`."""
    edited_directory.mkdir(parents=True, exist_ok=True)
    edited_names = []
    with show_progress("Editing photos", len(table)) as advance:
        for name, request in zip(table["image"], table["request"], strict=True):
            advance(1)
            with suppress(faceexpr.FaceExprError):  # The editor refuses small and covered faces.
                (image,) = faceexpr.edit(image_directory / name, request).pictures
                Image.fromarray(image).save(edited_directory / name, quality=_JPEG_QUALITY)
                edited_names.append(name)
    table = table[table["image"].isin(edited_names)].drop(columns="request")
    return write_table(table.assign(scale="intensity"), edited_directory, edited_directory.parent)
