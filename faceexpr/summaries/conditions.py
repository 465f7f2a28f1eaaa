"""Read a conditions table, and apply its rows to each person of a video."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from faceexpr.arrays import Array
from faceexpr.data.subjects import normalize_name, rename_person_column, to_first_spellings
from faceexpr.data.times import (
    drop_unit_and_total_rows,
    read_times,
    validate_interval_end,
    validate_interval_order,
)
from faceexpr.data.video_lookup import VideoNameIndex, resolve_video_name
from faceexpr.summaries.periods import Periods
from faceexpr.support.arguments import AnyPath
from faceexpr.support.csv_text import unescape_csv_formula
from faceexpr.support.errors import FaceExprError, escape_unprintable, format_list
from faceexpr.tables.cells import (
    clear_missing,
    list_label_columns,
    reject_invalid_cells,
    to_text_cells,
)
from faceexpr.tables.text_tables import read_table

_KEY_COLUMNS = ["video", "person", "condition", "onset", "offset"]
# The results have these columns, so a design's column of such a name is renamed.
_RESERVED_COLUMN = re.compile(
    r"condition|coder|au|time|bin_(on|off)set|partner(_video)?|share_present|head_speed|"
    r"episodes(_per_minute)?|mean_(episode_seconds|intensity|asymmetry)|peak_intensity|lag_seconds|"
    r"seconds_(seen|both_seen|together|by_chance)|correlation(_by_chance)?"
)


def to_label_column(heading: str) -> str:
    """Return the name that a column of the conditions or people table has in the results."""
    return f"{heading}_label" if _RESERVED_COLUMN.fullmatch(heading) else heading


class Conditions:
    """A conditions table. Without one, each video has the one condition `all`."""

    def __init__(self, source: AnyPath | pd.DataFrame | None, bin_seconds: float | None) -> None:
        self._bin_seconds = bin_seconds
        self.has_table = source is not None
        self.file = Path("The conditions")
        if source is None:
            cells = pd.DataFrame({"condition": ["all"], "onset": "", "offset": ""}, dtype=object)
        elif isinstance(source, pd.DataFrame):
            cells = to_text_cells(source)
        elif (file := Path(source).expanduser()).is_file():
            self.file, cells = file, read_table(file, ["condition"])
        else:
            raise FaceExprError(f"The conditions table {source} does not exist.")
        cells = rename_person_column(self.file, cells)
        cells = drop_unit_and_total_rows(cells, "condition")
        self._validate_columns(cells)
        headings = list_label_columns(cells, _KEY_COLUMNS)
        self.extra_columns = list(map(to_label_column, headings))
        self._rows = self._parse_rows(cells)
        self._labels = clear_missing(cells[headings]).map(unescape_csv_formula)
        self._labels.columns = self.extra_columns
        self._labels.insert(0, "condition", self._rows["condition"])
        self._columns = {name: column.to_numpy() for name, column in self._rows.items()}
        self._video_names = VideoNameIndex(filter(None, self._rows["video"]))
        self._rows_by_video = self._rows.groupby("video").indices
        self._used_rows = np.zeros(len(cells), bool)

    def _parse_rows(self, cells: pd.DataFrame) -> pd.DataFrame:
        cells = cells.reindex(columns=_KEY_COLUMNS, fill_value="").astype(object)
        names = clear_missing(cells[["condition"]])
        reject_invalid_cells(
            self.file,
            cells[["condition"]],
            names == "",
            "is blank, but every row needs a condition.",
        )
        time_cells = clear_missing(cells[["onset", "offset"]])
        times = read_times(self.file, time_cells[(time_cells != "").any(axis=1)])
        rows = (
            cells[["person"]]
            .join([clear_missing(cells[["video"]]), names])
            .map(unescape_csv_formula)
        )
        rows["condition"] = to_first_spellings(rows["condition"])
        rows["name"] = rows["person"].map(escape_unprintable)
        rows["person"] = rows["person"].map(normalize_name)
        rows["location"] = [f"{self.file}, row {number}" for number in cells.index]
        rows = rows.join(times)
        for row in rows.itertuples():
            validate_interval_order(row.location, row.onset, row.offset)
        return rows

    def _validate_columns(self, cells: pd.DataFrame) -> None:
        """A misnamed column must not pass for a label, and leave every row valid everywhere."""
        missing = [name for name in _KEY_COLUMNS if name not in cells]
        patterns = {
            "video": r"video|file|recording|source|clip|media",
            "onset": r"onset|start|begin|^from$",
            "offset": r"offset|stop|^end|_end$|^to$|duration",
        }
        for name in missing:
            pattern = patterns.get(name)
            similar = [other for other in cells if pattern and re.search(pattern, other)]
            is_half_of_a_pair = name in ("onset", "offset") and {"onset", "offset"} & set(cells)
            if similar or is_half_of_a_pair or name == "condition":
                advice = f" If {similar[0]!r} is meant, rename it." if similar else ""
                raise FaceExprError(f"{self.file} lacks the column {name}.{advice}")
        if {"video", "person", "onset"} <= set(missing) or cells.empty:
            raise FaceExprError(
                f"{self.file} does not say where a condition applies. It needs rows with a video, "
                "a person, or an onset and an offset."
            )

    def has_condition(self, name: str) -> bool:
        return normalize_name(name) in map(normalize_name, self._rows["condition"].unique())

    def list_names(self, video: str) -> list[str]:
        """Return the people whom the rows about `video` name."""
        names = self._video_names.find(video)
        indices = [index for name in names for index in self._rows_by_video[name]]
        people = self._columns["name"][indices]
        return [name for name in people if normalize_name(name) not in ("", "na")]

    def get_periods(
        self, video: str, people: Collection[str], duration: float, is_complete: bool
    ) -> dict[str, Periods]:
        """Return the periods of each of `people`. Those with equal conditions share one object.

        A row without a video, a person or times is for all videos, all people or the whole video.
        `is_complete` says that the video ends at `duration`, so that a later time is an error.
        """
        names = ["", *self._video_names.find(video)]
        indices = np.sort(np.hstack([self._rows_by_video.get(name, []) for name in names]))
        indices = indices.astype(int)
        rows = {name: column[indices] for name, column in self._columns.items()}
        keys = {person: normalize_name(person) for person in people}
        row_keys = rows["person"]
        if "na" not in keys.values():
            row_keys[row_keys == "na"] = ""  # R writes a blank so.
        is_used = np.isin(row_keys, ["", *keys.values()])
        unknown_locations = rows["location"][~is_used & (rows["video"] != "")]
        if any(people) and len(unknown_locations):
            raise FaceExprError(
                f"{unknown_locations[0]}: {video} has no such person. Its people are "
                f"{format_list(people, 6)}. `faceexpr predict --person` names people."
            )
        if is_complete:
            for location, offset in zip(
                rows["location"][is_used], rows["offset"][is_used], strict=True
            ):
                validate_interval_end(location, offset, video, duration)
        self._used_rows[indices[is_used | (rows["video"] != "")]] = True
        periods_by_key: dict[str, Periods] = {}
        periods = {}
        for person, key in keys.items():
            key = key if key in row_keys else ""
            if key not in periods_by_key:
                selected = indices[np.isin(row_keys, ["", key])]
                periods_by_key[key] = self._build_periods(selected, duration)
            periods[person] = periods_by_key[key]
        return periods

    def validate_rows_were_used(self, videos: list[str]) -> list[str]:
        """Raise for a row about nobody or an unknown video. Return the videos without scores.

        Those lie beside the table, or are among `videos`, which includes the excluded ones.
        """
        unused = self._rows[~self._used_rows]
        unknown_rows = unused[~unused["person"].isin(["", "na"]) & (unused["video"] == "")]
        if len(unknown_rows):
            raise FaceExprError(f"{unknown_rows['location'].iloc[0]}: no video has this person.")
        for row in self._rows[self._rows["video"] != ""].drop_duplicates("video").itertuples():
            resolve_video_name(row.video, videos, self.file, row.location)
        names = filter(None, unused["video"].unique())
        return [name for name in names if not resolve_video_name(name, videos, self.file, "")]

    def _build_periods(self, indices: Array, duration: float) -> Periods:
        times = np.column_stack([self._columns[name][indices] for name in ("onset", "offset")])
        spans = np.where(np.isnan(times), [0, duration], times)
        labels = self._labels.take(indices)
        schedule = tuple(zip(self._columns["condition"][indices], *spans.T.tolist(), strict=True))
        return Periods.from_rows(labels, spans, self._bin_seconds, schedule)
