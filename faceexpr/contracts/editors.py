"""The interface of photo editors."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from faceexpr.arrays import Array
from faceexpr.contracts.base import ModelPlugin, Session, Settings

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class OutlinedFaces:
    """The n examples from which an editor learns to segment the eyes and the mouth."""

    crops: Array  # Grey and square, with a margin for augmentation around the input.
    outlines: Array  # (n, side, side, 2): the eyes' and the mouth's outline maps, as 0-255.
    points: Array  # (n, 68, 2), in those crops' pixels.


@dataclass(frozen=True)
class MeshFaces:
    """Faces on the grid of `faces.mesh`."""

    intensities: Array  # (n, AUs). NaN is unknown.
    poses: Array  # (n, 3)
    places: Array  # (n, rows, columns, 2), in eye distances.
    brightness: Array  # (n, finer rows, finer columns), as logarithms.


@dataclass(frozen=True)
class EditorExamples:
    """The data that an editor learns from."""

    aus: tuple[int, ...]
    training: OutlinedFaces
    validation: OutlinedFaces
    changes: MeshFaces  # Each render minus its neutral partner.
    photos: MeshFaces  # Real faces, which have no partner. There may be none.
    photo_crops: OutlinedFaces  # The same faces, with outlines that the landmarker estimated.
    # (n, height, width, 4): frontal mouths in the frame `TEETH`, as RGB and each pixel's material.
    mouths: Array


class EditorFields(NamedTuple):
    """The outputs of an editor's network for one face."""

    outlines: Array  # (side, side, 3): probabilities of eyes, mouth and glasses frames.
    motion: Array  # (AUs, rows, columns, 2): how the mesh moves for one step of intensity.
    shading: Array  # (AUs, finer rows, finer columns): the same for the log of brightness.
    # (2, height, width, 3): upper and lower teeth, as brightness, gum fraction and opacity.
    teeth: Array


class Editor[SettingsT: Settings](ModelPlugin[SettingsT]):
    """Its network maps grey crops to the parts of `EditorFields`, each with a first axis of n."""

    @abstractmethod
    def build(self, side: int, aus: tuple[int, ...]) -> keras.Model:
        """Return an untrained network that edits `aus` in square crops of `side` pixels."""

    @abstractmethod
    def fit(self, network: keras.Model, examples: EditorExamples, session: Session) -> None:
        """Train `network` in place, through `session.fit`."""
