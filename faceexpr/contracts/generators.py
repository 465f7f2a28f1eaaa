"""The interfaces of generators and their samplers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from PIL import Image

from faceexpr.arrays import Array
from faceexpr.contracts.base import Settings
from faceexpr.contracts.recognisers import Examples, FaceModel, Task

if TYPE_CHECKING:
    import keras


class FaceStates(NamedTuple):
    """The latent states of n faces. Interpolating between states interpolates the faces."""

    intensities: Array  # (n, AUs): 0-5, or 0 and 1 if the model does not draw intensities.
    identities: Array  # (n, identities): each identity's weight.
    appearance: Array  # (n, any): the model's remaining latent variables.


class Sampler(ABC):
    """Samples and renders faces from a trained generator."""

    @abstractmethod
    def settle(
        self, intensities: Array, identities: Array, seeds: Sequence[Sequence[int]]
    ) -> FaceStates:
        """Sample the NaN entries of `intensities` (n, AUs) and `identities` (n, identities).

        The other entries are clamped. Face i must depend only on row i and `seeds[i]`.
        """

    @abstractmethod
    def draw(self, face: FaceStates) -> Array:
        """Render the states as images (n, height, width) with values from 0 to 1."""

    def plain_appearance(self) -> Array:
        """Return a frontal, evenly lit appearance. It is required if `draws_intensities`."""
        raise NotImplementedError

    def as_drawn(self, crops: Array) -> Array:
        """Convert real `crops` to the style of the rendered images, to train the judge on."""
        return crops


class Step(NamedTuple):
    """A function of a trained network that its sampler calls, on tensors of float32."""

    function: Callable[..., Any]
    shapes: Sequence[tuple[int | None, ...]]  # Of its arguments, without their first axis.
    fused: bool = False  # It has many small operations, which are worth compiling into one.


type RunnableSteps = Mapping[str, Callable[..., Any]]


class SteppingSampler(Sampler):
    """A sampler that needs only its generator's `steps` and settings, and imports no Keras.

    Declared in `faceexpr.samplers` under its generator's name, it runs the steps' ONNX graphs.
    """

    draws_intensities: ClassVar[bool] = False

    def __init__(self, steps: RunnableSteps, settings: Mapping[str, Any]) -> None:
        self.steps = steps
        self.settings = settings


class Generator[SettingsT: Settings](FaceModel[SettingsT]):
    """Draws faces for chosen AUs and identities."""

    draws_intensities: ClassVar[bool] = False

    @abstractmethod
    def sampler(self, network: keras.Model) -> Sampler:
        """Return a sampler for the trained `network`."""

    def steps(self, network: keras.Model) -> Mapping[str, Step]:
        """Return the functions that a `SteppingSampler` calls. Each is saved as an ONNX graph."""
        return {}

    def reader(self, network: keras.Model) -> keras.Model | None:
        """Return a model from crops to AU probabilities, identity probabilities and features."""
        return None

    def figures(
        self, network: keras.Model, examples: Examples, task: Task
    ) -> Iterator[tuple[str, Image.Image]]:
        """Yield named images of what was learnt, which become the run's artifacts."""
        return iter(())


class PortraitGenerator[SettingsT: Settings](Generator[SettingsT]):
    """Samples identity and AUs. The core renders them by editing that identity's portrait.

    Its sampler's `draw` returns only the lighting: brightness factors (n, 2, 2) at the corners.
    """

    draws_intensities = True
    in_colour = True

    @property
    @abstractmethod
    def editor(self) -> str:
        """The name or file of the model that edits. A copy goes into this model's file."""
