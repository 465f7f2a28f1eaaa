"""Read any coder's file into an interval table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from faceexpr.arrays import MAX_INTENSITY, Skip
from faceexpr.coding.annotations import (
    CODED,
    UNSEEN,
    Annotation,
    AnnotationParser,
    CodeChoice,
    IntervalLabel,
    parse_labels,
)
from faceexpr.coding.file_formats import is_coder_file, read_annotations
from faceexpr.coding.labels import EVENTS, format_label, is_label
from faceexpr.coding.video_names import locate_video, unify_video_names
from faceexpr.data.subjects import rename_person_column, to_first_spellings
from faceexpr.data.times import drop_unit_and_total_rows, read_times, validate_interval_order
from faceexpr.faces.landmarks import PARTS
from faceexpr.facs.action_units import INTENSITY_BY_LETTER
from faceexpr.outputs.record_types import CODER_DRAFT
from faceexpr.outputs.writing import Outputs
from faceexpr.support.csv_text import unescape_csv_formula
from faceexpr.support.errors import FaceExprError, escape_unprintable, format_list
from faceexpr.support.files import get_natural_sort_key
from faceexpr.tables.cells import clear_missing, read_numbers, reject_invalid_cells, to_text_cells
from faceexpr.tables.text_tables import read_table, require_columns

INTERVAL_COLUMNS = ["video", "person", "au", "onset", "offset", "intensity", "coder"]


@dataclass(frozen=True)
class IntervalTable:
    """The intervals of all coders' files, and the annotations that were skipped.

    `table` has `INTERVAL_COLUMNS`, then `location` for messages, `file`, `record`, which is equal
    for the rows of one coding session, and the `video_duration` that the file states.
    """

    table: pd.DataFrame
    skipped: list[Skip]


def list_coder_files(source: Path) -> list[Path]:
    """Return `source` if it is a coder's file, or those up to three levels below it."""
    if not source.is_dir():
        return [source] if is_coder_file(source) else []
    if any(source.glob("[Ll]abels.*")):
        return []
    descendants = (path for pattern in ("*", "*/*", "*/*/*") for path in source.glob(pattern))
    visible = (
        path
        for path in descendants
        if not re.search(r"(^|/)[.~]", path.relative_to(source).as_posix())
    )
    files = sorted(filter(is_coder_file, visible), key=get_natural_sort_key)
    # Episodes that nobody has corrected are no coder's work.
    return [path for path in files if not Outputs(CODER_DRAFT).is_unchanged(path)] or files


def read_coder_files(
    sources: Sequence[Path | pd.DataFrame],
    codes: CodeChoice,
    video_names: Mapping[Path, str] | None = None,
) -> IntervalTable:
    """Read `sources` into one table. `codes` maps a coder's own names to AUs.

    `video_names` overrides, by file, the video that a file names, where the manifest has its path.
    """
    parser = AnnotationParser(codes)
    rows, skip_counts = list[dict[str, object]](), Counter[tuple[str, str]]()
    locate_cached = cache(locate_video)  # It searches the disk, and a video has many annotations.
    files = [
        source if isinstance(source, Path) else Path(f"Table {number}")
        for number, source in enumerate(sources, 1)
    ]
    empty_files = []
    for file, source in zip(files, sources, strict=True):
        row_count = len(rows)
        for annotation, labels in _read_labelled_annotations(file, source, parser):
            validate_interval_order(annotation.location, annotation.onset, annotation.offset)
            if annotation.onset < 0:
                raise FaceExprError(
                    f"{annotation.location}: the onset must be at least 0 s, got "
                    f"{annotation.onset:g} s."
                )
            if not labels or annotation.onset == annotation.offset:
                skip_counts[annotation.name, "has no length" if labels else "names no AU"] += 1
                continue
            video = (
                locate_cached(annotation.video or file.stem, file)
                if source is file
                else annotation.video
            )
            video = escape_unprintable((video_names or {}).get(file, video))
            origin = {
                "video": video,
                "file": file,
                "record": str(file.with_suffix("") / annotation.record),
            }
            rows += [vars(annotation) | origin | label._asdict() for label in labels]
        if len(rows) == row_count:
            empty_files.append(file)
    skips = [Skip(f"{name} ({count})", reason) for (name, reason), count in skip_counts.items()]
    if parser.unused_codes:
        raise FaceExprError(
            f"--code names {format_list(map(repr, parser.unused_codes))}, which the coders' files "
            "do not use."
        )
    table = pd.DataFrame(
        rows,
        columns=[*INTERVAL_COLUMNS, "location", "file", "record", "video_duration"],
        dtype=object,
    )
    if not any(is_label(au) or au.startswith(f"{CODED} ") for au in table["au"]):
        raise FaceExprError(
            f"No AU is marked in {format_list(files, 2)}. "
            "If one of these stands for an AU, add --code NAME=AU: "
            f"{format_list((skip.item for skip in skips), 10) or 'it holds nothing'}."
        )
    skips += [Skip(file.name, f"has no AU and no row named {CODED}") for file in empty_files]
    table = table.astype(dict.fromkeys(["onset", "offset", "intensity", "video_duration"], float))
    table["video"] = unify_video_names(table)
    for column in ("person", "coder"):
        table[column] = to_first_spellings(table[column].map(escape_unprintable))
    return IntervalTable(_infer_coder_names(_drop_repeated_intervals(table.round(6))), skips)


def _drop_repeated_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """An interval may come twice, and have its intensity on a tier of its own."""
    strongest_first = table.sort_values("intensity", ascending=False, kind="stable")
    distinct = strongest_first.drop_duplicates(table.columns.difference(["intensity", "location"]))
    return distinct.sort_index().reset_index(drop=True)


def _read_labelled_annotations(
    file: Path, source: Path | pd.DataFrame, parser: AnnotationParser
) -> Iterator[tuple[Annotation, list[IntervalLabel]]]:
    if isinstance(source, pd.DataFrame):
        yield from _parse_interval_rows(file, to_text_cells(source), parser)
        return
    if (content := read_annotations(file)) is None:
        yield from _parse_interval_rows(file, read_table(file, ["onset"]), parser)
        return
    annotations, empty_tiers = content
    by_name, coded_annotations = defaultdict(list), []
    for annotation in annotations:
        by_name[annotation.name].append(annotation)
    for name, tier_annotations in by_name.items():
        values = [annotation.value for annotation in tier_annotations]
        labelled = list(zip(tier_annotations, parser.parse_values(name, values), strict=True))
        coded_annotations += [
            annotation for annotation, labels in labelled if labels == [IntervalLabel(CODED)]
        ]
        yield from labelled
    # An empty tier may be a template that nobody used, unless the file says what was coded.
    for tier in empty_tiers:
        aus = [
            IntervalLabel(f"{CODED} {format_label(label.au)}")
            for label in parser.parse_name(tier.name)
        ]
        for span in (
            coded for coded in coded_annotations if aus and coded.person in ("", tier.person)
        ):
            yield replace(tier, onset=span.onset, offset=span.offset), aus


def _parse_interval_rows(
    file: Path, cells: pd.DataFrame, parser: AnnotationParser
) -> Iterator[tuple[Annotation, list[IntervalLabel]]]:
    require_columns(file, cells, ["video", "au", "onset", "offset"])
    cells = (
        rename_person_column(file, drop_unit_and_total_rows(cells, "au"))
        .reindex(columns=INTERVAL_COLUMNS, fill_value="")
        .astype(object)
    )
    cells = clear_missing(cells).assign(person=_clear_missing_names(cells))
    _validate_time_unit(file, cells[["onset", "offset"]])
    reject_invalid_cells(
        file, cells[["video", "au"]], cells[["video", "au"]] == "", "must not be blank."
    )
    times = read_times(file, cells[["onset", "offset"]]).to_numpy().tolist()
    levels = read_numbers(
        file, cells[["intensity"]], INTENSITY_BY_LETTER, "an intensity of 0-5 or A-E"
    )
    reject_invalid_cells(
        file,
        cells[["intensity"]],
        (levels < 0) | (levels > MAX_INTENSITY),
        "is not an intensity from 0 to 5.",
    )
    for row, span, level in zip(cells.itertuples(), times, levels["intensity"], strict=True):
        texts = map(unescape_csv_formula, (row.video, row.person, row.coder, row.au))
        annotation = Annotation(f"{file}, row {row.Index}", *texts, "", *span)  # type: ignore[arg-type,call-arg]
        word, rest = [*row.au.lower().split(maxsplit=1), ""][:2]
        if word in (CODED, UNSEEN):
            yield (
                annotation,
                [
                    IntervalLabel(f"{word} {target}".strip())
                    for target in _parse_targets(rest, word, annotation)
                ],
            )
        else:
            labels = parser.parse_name(row.au) or parse_labels(row.au)
            yield (
                annotation,
                [
                    IntervalLabel(au, notated_level if np.isnan(level) else level)
                    for au, notated_level in labels
                ],
            )


def _clear_missing_names(cells: pd.DataFrame) -> pd.Series:
    """R writes a blank as NA. It is someone's initials only where it has AUs beside a partner's."""
    names = clear_missing(cells[["person"]])["person"]
    is_action = ~cells["au"].str.lower().str.startswith((CODED, UNSEEN)).to_numpy(bool)
    videos_with_names = cells["video"][is_action & (names != "")]
    is_initials = (cells["person"] == "NA") & is_action & cells["video"].isin(videos_with_names)
    return names.mask((cells["person"] == "NA") & is_initials.any(), "NA")


def _validate_time_unit(file: Path, times: pd.DataFrame) -> None:
    """A spreadsheet takes a typed 0:08 for 8 minutes, and may save it as 00:08:00."""
    if times.size and times.map(re.compile(r"\d+:\d\d:00").fullmatch).notna().all(axis=None):
        raise FaceExprError(
            f"{file}: every time is a whole minute, such as {times.iat[-1, 1]}. A spreadsheet has "
            "probably taken minutes:seconds for hours:minutes. Write the times in seconds."
        )


def _parse_targets(text: str, word: str, annotation: Annotation) -> list[str]:
    """Return the AUs, event or face part in `text`, which follows the `word` coded or unseen."""
    if not text or text in EVENTS or (word == UNSEEN and text in PARTS):
        return [text]
    if not (labels := parse_labels(text)):
        raise FaceExprError(
            f"{annotation.location}: {word} must stand alone or before an AU or an event, "
            f"not {text!r}."
        )
    return [format_label(label.au) for label in labels]


def _infer_coder_names(table: pd.DataFrame) -> pd.DataFrame:
    """Take two records of one video for two coders, named by the words that differ in them."""
    table = table.copy()
    for _, rows in table[table["coder"] == ""].groupby("video"):
        words = {record: re.split(r"[\W_]+", record) for record in set(rows["record"])}
        if len(words) > 1 and not _are_complementary(rows):
            common = set.intersection(*map(set, words.values()))
            names = {
                record: " ".join(word for word in record_words if word not in common)
                for record, record_words in words.items()
            }
            table.loc[rows.index, "coder"] = [names[record] or "first" for record in rows["record"]]
    return table


def _are_complementary(rows: pd.DataFrame) -> bool:
    """Return whether the records of one video each code other people, or each code other AUs."""
    actions = rows[list(map(is_label, rows["au"]))]
    return actions["record"].nunique() == rows["record"].nunique() and any(
        actions.groupby(column, sort=False)["record"].nunique().max() == 1
        for column in ("person", "au")
    )
