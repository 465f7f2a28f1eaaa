"""The interfaces of plugins that read data sets and score tables."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from faceexpr.arrays import Dataset, ScoreTable, Skip

if TYPE_CHECKING:
    import pandas as pd


class DatasetReader(ABC):
    """Reads one layout of labelled images."""

    # Among the readers that recognise a source, the highest is used. General layouts are below 0.
    priority: ClassVar[int] = 0

    @abstractmethod
    def recognises(self, source: Path) -> bool:
        """Return whether the directory or file `source` has this layout. It must be fast."""

    @abstractmethod
    def read(self, source: Path) -> Dataset:
        """Return the samples and labels of `source`, without decoding any image."""


class RawTable(ABC):
    """A text file, sheet, Parquet file or DataFrame whose header the core has located."""

    name: str  # For messages.
    path: Path | None  # None for a DataFrame.
    # In lower case, with `_` for each run of other characters. A repeated `x` is `x (2)`.
    columns: list[str]
    headings: Mapping[str, str]  # Each column's original spelling.
    metadata: Mapping[str, str]  # The key-value rows above the header, keyed like `columns`.
    used_columns: set[str]  # The core reports the AU columns that a reader did not read.
    skipped: list[Skip]  # A reader appends anything else that it leaves out.

    @abstractmethod
    def read_columns(
        self,
        numbers: Collection[str],
        texts: Collection[str] = (),
        words: Mapping[str, float] | None = None,
        may_repeat: Collection[str] = (),
    ) -> pd.DataFrame:
        """Return those of `numbers` and `texts` that the table has, indexed by row number.

        A missing number is NaN, and missing text is empty. `words` maps lower-case text in
        `numbers` to values. A repeated column is an error, unless it is in `may_repeat`.
        """

    @abstractmethod
    def validate(self, values: pd.DataFrame, is_invalid: pd.DataFrame, cause: str) -> None:
        """Raise for the first invalid cell, with its row, column and value before `cause`."""


class ScoreReader(ABC):
    """Reads the per-frame AU scores that one tool writes. Threads may call it concurrently."""

    # The tool and the columns that `is_header` requires, for the message about an unknown table.
    header_description: ClassVar[str]

    @abstractmethod
    def is_header(self, columns: Sequence[str]) -> bool:
        """Return whether a row, spelt like `RawTable.columns`, is this tool's header."""

    @abstractmethod
    def read(self, table: RawTable, fps: float | None) -> Iterable[ScoreTable]:
        """Return a `ScoreTable` for each video or image, with NaN `times` if none are stated.

        The core fills those in from the video or from `fps`, which is the user's `--fps`.
        """
