"""The trainer of each kind of model, and the options that it accepts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from faceexpr.api.model_loading import default_analyser, load_landmarker, load_model
from faceexpr.contracts import OcclusionBranch, PortraitGenerator
from faceexpr.store.model_card import ModelKind
from faceexpr.store.recipes import Recipe, reject_unused_keys
from faceexpr.support.errors import FaceExprError
from faceexpr.training.model_registration import Publisher, TrainedModel
from faceexpr.training.request import TrainingRequest
from faceexpr.training.train_editor import train_editor
from faceexpr.training.train_eye_model import train_eye_model
from faceexpr.training.train_generator import train_generator
from faceexpr.training.train_landmarker import train_landmarker
from faceexpr.training.train_occlusion import train_occlusion_branch
from faceexpr.training.train_portraits import train_portraits
from faceexpr.training.train_recogniser import train_recogniser


@dataclass(frozen=True)
class Trainer:
    """How `train` handles one kind of model."""

    train: Callable[[TrainingRequest, Publisher], TrainedModel]
    usage: str  # The command that uses the model, up to the model's name.
    # The options and recipe keys that have no effect, by a reason that follows the kind's name.
    # `sources.*` stands for every source.
    unused_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    can_evaluate: bool = True  # Whether `faceexpr evaluate` scores this kind.


def _train_any_generator(request: TrainingRequest, publisher: Publisher) -> TrainedModel:
    plugin = request.recipe.plugin
    if isinstance(plugin, PortraitGenerator):
        editor = load_model(plugin.editor, project=publisher.project.directory)
        return train_portraits(request, publisher, editor, default_analyser())
    return train_generator(request, publisher)


def _train_any_landmarker(request: TrainingRequest, publisher: Publisher) -> TrainedModel:
    plugin = request.recipe.plugin
    if isinstance(plugin, OcclusionBranch):
        base = load_landmarker(plugin.landmarker, publisher.project.directory)
        return train_occlusion_branch(request, publisher, base)
    return train_landmarker(request, publisher)


_UNUSED_BY_RENDERERS = {
    "has no test partition": [
        "split.by",
        "split.test",
        "labels.report",
        "published",
        "sources.*.train_only",
    ],
    "keeps its full precision": ["quantise"],
}
_GENERATOR_TRAINER = Trainer(_train_any_generator, "generate --model", _UNUSED_BY_RENDERERS)
TRAINERS = {
    ModelKind.RECOGNISER: Trainer(train_recogniser, "predict PHOTO_OR_VIDEO --model"),
    ModelKind.GENERATOR: _GENERATOR_TRAINER,
    ModelKind.RECOGNISER_AND_GENERATOR: _GENERATOR_TRAINER,
    ModelKind.EDITOR: Trainer(train_editor, "edit PHOTO --au 12:4 --model", _UNUSED_BY_RENDERERS),
    ModelKind.LANDMARKER: Trainer(
        _train_any_landmarker,
        "predict PHOTO_OR_VIDEO --landmarker",
        {"learns no AUs": ["--au", "labels", "published"]},
        can_evaluate=False,
    ),
    ModelKind.EYE_MODEL: Trainer(
        train_eye_model,
        "predict PHOTO_OR_VIDEO --eye-model",
        {"learns no AUs": ["--au", "labels", "published"]},
        can_evaluate=False,
    ),
}


def validate_for_kind(
    kind: ModelKind, recipe: Recipe, overridden_keys: Collection[str], cluster: str | None
) -> None:
    """Raise if an option or a recipe key does not apply to this `kind` of model."""
    trainer, noun = TRAINERS[kind], kind.noun_phrase
    if kind is not ModelKind.RECOGNISER:
        if cluster:
            raise FaceExprError(
                f"{noun.capitalize()} is one training run, so --cluster cannot spread it."
            )
        if recipe.split.folds or recipe.split.repeats > 1:
            advice = " Score it with `faceexpr evaluate`." if trainer.can_evaluate else ""
            raise FaceExprError(f"{noun.capitalize()} is trained once.{advice}")
    for reason, patterns in trainer.unused_keys.items():
        keys = [
            key.replace("*", str(source)) for key in patterns for source in (1, *recipe.sources)
        ]
        reject_unused_keys(overridden_keys, keys, f"{noun} {reason}")
    if isinstance(recipe.plugin, PortraitGenerator):
        reject_unused_keys(
            overridden_keys, ["--au", "labels.aus"], "the AUs are those of its editor"
        )
