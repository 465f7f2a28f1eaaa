"""What every model plugin shares: its settings, and the training loop that it is given."""

from abc import ABC
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from faceexpr.arrays import Array

if TYPE_CHECKING:
    import keras


class Settings(BaseModel):
    """A section of a recipe. A key that it does not declare is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            for key in values:
                if key not in cls.model_fields:
                    context = {"key": key, "known": ", ".join(cls.model_fields)}
                    raise PydanticCustomError("unknown_key", "Known here: {known}.", context)
        return values


class Session(Protocol):
    """The core's training loop, which handles checkpoints, progress and metric logging."""

    seed: int
    fine_tuning: bool  # Whether the network starts from a base model's weights.

    def within(self, name: str) -> Session:
        """Return a session for an auxiliary network, with checkpoints and metrics under `name`."""

    def validation_figures(self, labels: Array, probabilities: Array) -> dict[str, float]:
        """Return `val_loss`, `val_accuracy`, `val_f1` and `val_auc`, from arrays (n, AUs)."""

    def fit(
        self,
        trainer: keras.Model,
        *,
        stage: str,
        epochs: int,
        steps: int,
        chunks: Callable[[int], Iterator[tuple[Array, ...]]],
        measure: Callable[[], dict[str, float]],
        keep_lowest: str | None = None,
        epochs_per_report: int = 1,
    ) -> None:
        """Run `trainer.fit`, resuming from the last checkpoint of this `stage`.

        `chunks(epoch)` yields the epoch's `steps` batches, stacked as (some steps, batch, ...).
        `measure` returns further metrics after each epoch. If `keep_lowest` names one of them, the
        trainer ends with the weights of the epoch in which it was lowest. Metrics and checkpoints
        come only every `epochs_per_report` epochs, which must divide `epochs`.
        """


class ModelPlugin[SettingsT: Settings](ABC):
    """Builds and fits a Keras network."""

    settings_type: ClassVar[type[Settings]]
    # A model file names these layer plugins, so that they are imported before it is opened.
    layers: ClassVar[tuple[str, ...]] = ()
    in_colour: ClassVar[bool] = False

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings
