"""The interface of recognisers, and the task and examples that generators share with them."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from faceexpr.arrays import Array, CropRows
from faceexpr.contracts.base import ModelPlugin, Session, Settings
from faceexpr.heads import Head, OutputHeads

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class Task:
    """The input size, in pixels, and the outputs that a network is built for."""

    height: int
    width: int
    aus: tuple[int, ...]
    identities: tuple[str, ...] = ()
    graded: bool = False  # Whether a recogniser also outputs each AU's intensity.
    sided_aus: tuple[int, ...] = ()  # A recogniser gives the asymmetry of these too.

    @property
    def heads(self) -> OutputHeads:
        """The layout of a recogniser's output array, which its model card records."""
        heads = [Head.for_aus("scores", self.aus)]
        if self.graded:
            heads.append(Head.for_aus("intensities", self.aus))
        if self.sided_aus:
            heads.append(Head.for_aus("asymmetries", self.sided_aus))
        return OutputHeads(tuple(heads))

    @property
    def outputs(self) -> int:
        return self.heads.column_count


class TeacherOutputs(NamedTuple):
    """A teacher's outputs for each example, as (n, AUs). NaN where the teacher has none."""

    probabilities: Array  # Before calibration.
    intensities: Array  # 0-5.


@dataclass(frozen=True)
class Examples:
    """The n labelled crops of a training or validation partition."""

    crops: CropRows  # Indexing gives uint8 (n, height, width), and a last axis of 3 if in colour.
    labels: Array  # (n, AUs): 1 present, 0 absent, NaN unknown. Fine-tuning adds soft labels.
    intensities: Array  # (n, AUs): 0-5, NaN unknown. For a generator, a bare "present" is 3.
    identities: Array  # (n,): an index into `Task.identities`, or -1.
    weights: Array  # (n,): each example's expected count in an epoch.
    aus: tuple[int, ...] = ()  # The AU of each column of `labels` and `intensities`.
    # For each of `Task.sided_aus`, (n,): left intensity minus right, or NaN if it is unknown.
    asymmetries: Mapping[int, Array] = field(default_factory=dict)
    teacher_outputs: TeacherOutputs | None = None  # Set if `Recogniser.teacher` is.

    def keeping_labels(self, share: float, seed: int) -> Examples:
        """Return a copy in which only a random fraction `share` of the rows keeps its AU labels."""
        is_hidden = np.random.default_rng(seed).random((len(self.labels), 1)) >= share
        labels, intensities = (
            np.where(is_hidden, np.nan, values) for values in (self.labels, self.intensities)
        )
        return replace(self, labels=labels, intensities=intensities)


class FaceModel[SettingsT: Settings](ModelPlugin[SettingsT]):
    """A model of AUs. Plugins derive from `Recogniser`, `Generator` or both."""

    @abstractmethod
    def build(self, task: Task) -> keras.Model:
        """Return an untrained network. Raise `TrainingError` if the settings do not fit `task`."""

    @abstractmethod
    def fit(
        self, network: keras.Model, training: Examples, validation: Examples, session: Session
    ) -> None:
        """Train `network` in place, by calling `session.fit` once for each stage."""


class Recogniser[SettingsT: Settings](FaceModel[SettingsT]):
    """Its network maps crops (n, height, width) of values 0-255 to probabilities (n, AUs).

    A search sets the length of its trials through a setting named `epochs`.
    """

    @property
    def learns_intensities(self) -> bool:
        """Whether a task may be `graded`, so that the network outputs all of `Task.heads`."""
        return False

    @property
    def learns_asymmetries(self) -> bool:
        """Whether a task may have `sided_aus`, whose asymmetries (-5 to 5) are the last outputs."""
        return False

    @property
    def teacher(self) -> str | Recogniser[Any] | None:
        """The name or file of a saved recogniser to learn from, or a model to train for that."""
        return None

    def inherit(
        self, network: keras.Model, parent: keras.Model, outputs: Mapping[int, int]
    ) -> None:
        """Copy the weights of `parent`. `outputs` maps the columns of `network` to its own."""
        raise NotImplementedError
