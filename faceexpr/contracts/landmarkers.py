"""The interfaces of landmarkers, their occlusion branches and eye models."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from faceexpr.arrays import Array, CropRows
from faceexpr.contracts.base import ModelPlugin, Session, Settings

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class MarkedFaces:
    """The n examples that a landmarker learns from."""

    crops: CropRows  # Grey and square, with a margin for augmentation around the input.
    points: Array  # (n, 68, 2), in those crops' pixels.
    poses: Array  # (n, 3): pitch, yaw and roll in degrees, as seen in the crop.
    people: Array  # (n,): equal for faces of one subject.
    weights: Array  # (n,): each example's expected count in an epoch.


class Landmarker[SettingsT: Settings](ModelPlugin[SettingsT]):
    """Its network maps grey crops to the columns of `toolkit.create_landmarker_heads`."""

    @abstractmethod
    def build(self, side: int) -> keras.Model:
        """Return an untrained network for square crops of `side` pixels."""

    @abstractmethod
    def fit(
        self, network: keras.Model, training: MarkedFaces, validation: MarkedFaces, session: Session
    ) -> None:
        """Train `network` in place, through `session.fit`."""


@dataclass(frozen=True)
class OccludedFaces:
    """An occlusion branch's training or validation examples."""

    crops: CropRows  # Grey and square, with a margin for augmentation.
    landmarks: Array  # (n, 68, 2), in those crops' pixels.
    alignments: Array  # (n, 2, 3): affine maps from those crops to the landmarker's input.
    input_size: int  # The width and height of that input, in pixels.
    labels: Array  # (n, 3), for the brows, eyes and mouth: 1 occluded, 0 visible, NaN unknown.
    weights: Array  # (n,): each example's expected count in an epoch.


class OcclusionBranch[SettingsT: Settings](ModelPlugin[SettingsT]):
    """Its network maps a frozen landmarker's feature maps to each face part's visibility.

    The input is (n, channels, height, width). The output is (n, 3), and a part is blank below 0.5.
    """

    @property
    @abstractmethod
    def landmarker(self) -> str:
        """The name or file of the frozen landmarker. Its graph is copied into the model file."""

    @property
    @abstractmethod
    def feature_layer(self) -> int:
        """The index of the landmarker's convolution whose input the network reads."""

    @abstractmethod
    def build(self, feature_shape: tuple[int, ...]) -> keras.Model:
        """Return an untrained network for feature maps of (channels, height, width)."""

    @abstractmethod
    def fit(
        self,
        network: keras.Model,
        extract_features: Callable[[Array], Array],
        training: OccludedFaces,
        validation: OccludedFaces,
        session: Session,
    ) -> None:
        """Train `network` in place. `extract_features` maps aligned crops to its input."""


@dataclass(frozen=True)
class EyeExamples:
    """The n examples from which an eye model learns."""

    crops: CropRows  # Grey, of both eyes, with a margin for augmentation around the input.
    targets: Array  # (n, 4): the columns of `toolkit.EYE_HEADS`. NaN is unknown.
    weights: Array  # (n,): how often an epoch should show each example, on average.


class GazeEstimator[SettingsT: Settings](ModelPlugin[SettingsT]):
    """Its network maps grey crops of both eyes to the columns of `toolkit.EYE_HEADS`."""

    @abstractmethod
    def build(self, height: int, width: int) -> keras.Model:
        """Return an untrained network for crops of `height` by `width` pixels."""

    @abstractmethod
    def fit(
        self, network: keras.Model, training: EyeExamples, validation: EyeExamples, session: Session
    ) -> None:
        """Train `network` in place, through `session.fit`."""
