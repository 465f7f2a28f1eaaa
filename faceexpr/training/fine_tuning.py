"""Derive the recipe of a fine-tuning from its base model, or validate a given one."""

from typing import Any

from faceexpr.store.model_file import GeneratorModel, Model, RecogniserModel
from faceexpr.store.recipes import Recipe
from faceexpr.support.errors import FaceExprError

# Fine-tuning is shorter and has a lower learning rate, so that the base model is not forgotten.
_LEARNING_RATE_FACTOR = 0.2
_MAX_SETTINGS = {"epochs": 10, "epoch_at_least": 1500, "batch_size": 64}


def create_fine_tuning_overrides(base_model: Model) -> dict[str, Any]:
    """Return the recipe keys for a shorter form of `base_model`'s own training."""
    card = base_model.card
    if isinstance(base_model, GeneratorModel) or len(card.parts) > 1:
        raise FaceExprError(
            f"--from needs a recogniser with one network, and {base_model.name} is not."
        )
    settings = dict(card.parts[0].settings)
    if "learning_rate" in settings:
        settings["learning_rate"] *= _LEARNING_RATE_FACTOR
    for name in settings.keys() & _MAX_SETTINGS.keys():
        settings[name] = min(settings[name], _MAX_SETTINGS[name])
    if settings.get("teacher"):
        settings["teacher"] = None
    return {
        "description": f"Fine-tuned from {base_model.short_name}.",
        "model": {"name": card.plugin, **settings},
        "labels.present_from": card.present_from,
        "crop": base_model.recipe.crop.model_dump(),
        "quantise": base_model.recipe.quantise,
    }


def validate_fine_tuning_recipe(recipe: Recipe, base_model: RecogniserModel) -> None:
    """Raise unless `recipe` has the plugin and the crop of `base_model`."""
    card, crop = base_model.card, base_model.recipe.crop
    if recipe.model.name != card.plugin or recipe.crop.geometry != card.geometry:
        raise FaceExprError(
            f"With --from {base_model.name}, the recipe must have model.name {card.plugin}, "
            f"crop.region {crop.region} and crop.width {card.geometry.width}, got "
            f"{recipe.model.name}, {recipe.crop.region} and {recipe.crop.geometry.width}. "
            "To use the model's own settings, leave out --recipe."
        )
