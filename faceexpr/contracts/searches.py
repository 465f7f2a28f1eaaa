"""The interface of search strategies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import keras_tuner


@dataclass(frozen=True)
class SearchPlan:
    """A recipe's `search` section, in keras-tuner's types."""

    space: keras_tuner.HyperParameters  # Each parameter's default is the recipe's own value.
    objective: keras_tuner.Objective
    max_trials: int
    epochs: int
    seed: int  # Never 0, which keras-tuner takes for no seed.


class SearchStrategy(ABC):
    """Chooses which settings to try. The core runs the trials."""

    # Whether each trial differs from the defaults in one parameter, so results can go by parameter.
    one_at_a_time: ClassVar[bool] = False
    # Whether its choices are the same whatever the scores, so that all trials can run at once.
    ignores_scores: ClassVar[bool] = False

    @abstractmethod
    def oracle(self, plan: SearchPlan) -> keras_tuner.Oracle:
        """Return an oracle whose choices depend only on `plan` and on the reported scores."""

    def winner(self, oracle: keras_tuner.Oracle) -> dict[str, Any]:
        """Return the final model's hyperparameters. At least one trial has completed."""
        return dict(oracle.get_best_trials(1)[0].hyperparameters.values)
