"""Parse and validate the onsets and offsets in users' tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from faceexpr.support.errors import FaceExprError
from faceexpr.tables.cells import reject_invalid_cells

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?|[.,]\d+)\s*s?")
_SECONDS_UNIT = r"[(\[]?(?:s|secs?|seconds|(?:h+:)?m+:ss(?:[.,]\w+)?)[)\]]?"
_TOTAL_HEADING = r"(?:totals?|sum):?"
END_TOLERANCE_SECONDS = 0.25  # A sound track often outlasts the last frame.


def parse_seconds(text: str) -> float:
    """Return the seconds of `83.5`, `1:23.5` or `0:01:23,5`, or NaN for any other `text`."""
    if not (match := _TIME.fullmatch(text.strip())):
        return np.nan
    hours, minutes, remainder = (
        float((group or "0").replace(",", ".")) for group in match.groups()
    )
    return np.nan if match[2] and remainder >= 60 else 3600 * hours + 60 * minutes + remainder


def drop_unit_and_total_rows(cells: pd.DataFrame, name_column: str) -> pd.DataFrame:
    """Return `cells` without a row that gives the times' unit as seconds, or their totals.

    Such a row is blank in `name_column`. A row of other units stays, and is rejected later.
    """
    unnamed = cells[cells.reindex(columns=[name_column])[name_column] == ""]
    times = unnamed.reindex(columns=["onset", "offset"], fill_value="")
    is_unit_row = _match_cells(times, _SECONDS_UNIT).all(axis=1)
    is_total_row = _match_cells(unnamed, _TOTAL_HEADING).any(axis=1)
    return cells.drop(unnamed.index[is_unit_row | is_total_row])


def _match_cells(cells: pd.DataFrame, pattern: str) -> pd.DataFrame:
    return cells.map(re.compile(pattern, re.IGNORECASE).fullmatch).notna()


def read_times(table_path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    times = cells.map(parse_seconds).astype(float)
    reject_invalid_cells(table_path, cells, times.isna(), "is not a time in seconds or mm:ss.fff.")
    return times


def validate_interval_order(location: str, onset: float, offset: float) -> None:
    if offset < onset:
        raise FaceExprError(
            f"{location}: the offset ({offset:g} s) is before the onset ({onset:g} s)."
        )


def validate_interval_end(location: str, offset: float, video: str, duration: float) -> None:
    if offset > duration + END_TOLERANCE_SECONDS:
        raise FaceExprError(
            f"{location}: the offset is {offset:g} s, but {video} ends at {duration:.2f} s."
        )
