"""Write the label tables on which `aus` and its teacher train.

They add a validation fold to the model-labelled sets, so that both models leave out the same
people, and give the photos of `head-poses` the labels of a resting face.
"""

import hashlib
import os
from pathlib import Path

import pandas as pd

from faceexpr.facs.action_units import SMILE, format_asymmetry_column, format_score_column
from faceexpr.support.files import get_natural_sort_key

LABELLED_SETS = ("lfw-aus", "genki4k-aus", "fer-aus", "fairface-aus")
_VALIDATION_PERCENT = 12
_SIDED_AUS = (2, 12, 14)
# Few photos have a one-sided smile, so they are labelled as symmetric unless they have AU14.
# Without these labels, a network takes a smile on a turned head for a one-sided one.
_SMILE_ASYMMETRY = format_asymmetry_column(SMILE)
# FACS's visibility codes. The teacher and the occlusion branch learn them.
_AU_BY_FLAG = {"brows_hidden": 70, "eyes_hidden": 71, "mouth_hidden": 72}

_POSE_FOLD_BY_SUBJECT = {**dict.fromkeys((1, 2, 3, 4), "train"), 5: "validation"}
_MAX_MARKER_YAW = 60
# These people sometimes smile or part their lips, and lift their brows or lower their lids to see
# a marker that is far above or below them. So those AUs stay unknown.
_ALWAYS_ABSENT_AUS = (4, 7, 9, 10, 14, 15, 17, 20, 24)
_ABSENT_NEAR_LEVEL_AUS = (1, 2, 5, 43)
_MAX_NEAR_LEVEL_PITCH = 30


def is_validation_key(key: object) -> bool:
    """Return whether the subject, or else the image, with this name is kept for validation."""
    digest = hashlib.sha256(str(key).encode()).digest()
    return int.from_bytes(digest[:4]) % 100 < _VALIDATION_PERCENT


def write_au_tables(data_directory: Path, output_directory: Path) -> list[Path]:
    """Write a table for each of `LABELLED_SETS` and for `head-poses`, and return their paths."""
    tables = {name: _read_labelled_set(data_directory / name) for name in LABELLED_SETS}
    tables["head-poses"] = _read_head_poses(data_directory / "head-poses")
    return [
        write_table(table, data_directory / name, output_directory)
        for name, table in tables.items()
    ]


def write_render_table(render_directory: Path, output_directory: Path) -> Path:
    """Write the renders' table with asymmetry columns, and return its path."""
    table = pd.read_csv(render_directory / "labels.csv").filter(
        regex="^(image|subject|AU|one_sided)"
    )
    units = table.pop("one_sided").fillna("").str.split()
    for au in _SIDED_AUS:
        signs = [(f"L{au}" in names) - (f"R{au}" in names) for names in units]
        table[format_asymmetry_column(au)] = table[format_score_column(au)] * signs
    return write_table(table, render_directory, output_directory)


def write_unlabelled_table(image_directory: Path, output_directory: Path) -> Path:
    """Write a table of the photos in `image_directory`, whose labels a teacher will supply."""
    names = sorted((path.name for path in image_directory.glob("*.jpg")), key=get_natural_sort_key)
    table = pd.DataFrame({"image": names, format_score_column(SMILE): None, _SMILE_ASYMMETRY: 0})
    return write_table(table, image_directory, output_directory, "fairface-unlabelled")


def write_table(
    table: pd.DataFrame, image_directory: Path, output_directory: Path, name: str = ""
) -> Path:
    """Write `table`, whose images are in `image_directory`, as `name` or that directory's name."""
    output_directory.mkdir(parents=True, exist_ok=True)
    prefix = os.path.relpath(image_directory, output_directory)
    images = [os.path.normpath(Path(prefix, image)) for image in table["image"]]
    path = output_directory / f"{name or image_directory.name}.csv"
    table.assign(image=images).to_csv(path, index=False)
    return path


def _read_labelled_set(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "labels.csv")
    keys = table["subject" if "subject" in table else "image"]
    table.loc[(table["fold"] == "train") & keys.map(is_validation_key), "fold"] = "validation"
    table[_SMILE_ASYMMETRY] = pd.Series(0, table.index).mask(table[format_score_column(14)] > 0)
    if "dark_glasses" in table:
        # `eyes_hidden` is 0 for a third of all dark glasses, many of which are plainly opaque.
        table["eyes_hidden"] = table["eyes_hidden"].mask(table["dark_glasses"] == 1, 1)
    for flag, au in _AU_BY_FLAG.items():
        if flag in table:
            table[format_score_column(au)] = table.pop(flag).map({0: "no", 1: "yes"})
    return table


def _read_head_poses(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "labels.csv")
    table = table[table["yaw"].abs() <= _MAX_MARKER_YAW]
    is_near_level = table["pitch"].abs() <= _MAX_NEAR_LEVEL_PITCH
    labels = dict.fromkeys(_ALWAYS_ABSENT_AUS, pd.Series(0, table.index))
    labels |= dict.fromkeys(_ABSENT_NEAR_LEVEL_AUS, pd.Series(0, table.index).where(is_near_level))
    return table[["image", "subject"]].assign(
        fold=table["subject"].map(_POSE_FOLD_BY_SUBJECT).fillna("test"),
        scale="intensity",
        **{format_score_column(au): values for au, values in labels.items()},
    )
