"""A setting takes effect, or is refused by name."""

import numpy as np
import pytest
from helpers import (
    TINY_SEARCH_SETTINGS,
    TINY_SETTINGS,
    load_sample_table,
    run_cli,
    save_table,
    write_file,
)

import faceexpr
from faceexpr import FaceExprError
from faceexpr.registry import installed
from faceexpr.store.recipes import load_recipe
from faceexpr.training.search import OracleHolder, create_search_plan

pytestmark = pytest.mark.usefixtures("without_onnx")


def test_a_parameter_that_is_set_is_not_searched():
    for recipe in (
        load_recipe("quick", ["dropout=0.2"]),
        load_recipe("quick", {"model": {"dropout": 0.2}}),
        load_recipe(write_file("own.yaml", "extends: quick\nmodel: {dropout: 0.2}")),
    ):
        assert recipe.search.space["dropout"] == [0.2] and len(recipe.search.space["units"]) == 4


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train --set search.epochs=3", "search.epochs"),
        ("train --folds 2 --set split.test=0.3", "split.test"),
        ("train --seed 2 --set seed=3", "seed"),
        ("train --au 12 --set labels.aus=[6]", "labels.aus"),
        (
            "train --subject pupil",
            "--subject must be a column (subject, fold, path, frame), folder, folder-2, file or "
            "none, got 'pupil'",
        ),
        ("train --from smile --set crop.width=32", "crop.width"),
        ("train --recipe dbn --split frame", "split.by"),
        ("tune --set search.max_trials=3", "search.max_trials"),
        ("generate --grid -n 3", "-n"),
        ("generate --list-ids --au 12", "--au"),
        ("animate --face 1", "--face"),
        ("animate --seconds 80 --au 12", "A GIF holds up to 3000"),
        ("animate --hold 1 --seconds 2", "--seconds"),
    ],
)
def test_a_setting_without_effect_is_rejected(project, command, name):
    result = run_cli(*command.split())
    assert result.exit_code == 1 and name in result.stderr.splitlines()[-1]


def test_a_trial_that_ran_out_of_memory_is_tried_again(project, small_data, monkeypatch):
    from faceexpr.training import trial

    def raise_memory_error(*_):
        raise MemoryError

    recipe = write_file("own.yaml", "extends: quick\nsearch: {space: {units: [8]}}")
    with monkeypatch.context() as patch, pytest.raises(FaceExprError, match="Out of memory"):
        patch.setattr(trial, "fit_network", raise_memory_error)
        faceexpr.tune(data=small_data, recipe=recipe, set=TINY_SEARCH_SETTINGS)
    assert faceexpr.tune(
        data=small_data, recipe=recipe, set=TINY_SEARCH_SETTINGS
    ).model.card.aus == (12,)


@pytest.mark.parametrize(("trials", "epochs"), [(3, 3), (6, 5), (30, 50)])
def test_hyperband_promotes_its_best_within_any_cap(trials, epochs):
    overrides = {"search.max_trials": trials, "search.epochs": epochs}
    strategy = installed().load("searches", "hyperband")()
    oracle, trial_values = strategy.oracle(create_search_plan(load_recipe("quick", overrides))), []
    OracleHolder(oracle)
    while (trial := oracle.create_trial("one")).status == "RUNNING":
        trial_values.append(trial.hyperparameters.values)
        oracle.update_trial(trial.trial_id, {"val_auc": trial_values[-1]["units"]})
        trial.status = "COMPLETED"
        oracle.end_trial(trial)
    best_values, shortest = strategy.winner(oracle), trial_values[0]["tuner/epochs"]
    assert len(trial_values) <= trials and shortest < best_values["tuner/epochs"] == epochs
    assert best_values["units"] >= max(
        values["units"] for values in trial_values if values["tuner/epochs"] == shortest
    )


def test_fine_tuning_does_not_pretrain_again_and_the_card_has_the_sources_threshold(project):
    table = load_sample_table(20)
    table = table.assign(AU12=table["AU12"] * 4)
    phases = [{"epochs": 1, "weight_rate": 0.03, "bias_rate": 0.03}]
    overrides = {"units": 8, "epochs": 1, "lower.phases": phases, "sources.1.present_from": 3}
    base_model = faceexpr.train(
        save_table(table[:100]), recipe="dbn-recogniser", set=overrides
    ).model
    fine_tuned = faceexpr.train(
        save_table(table[100:]), from_model=base_model, set={"learning_rate": 1e-9}
    ).model
    assert base_model.card.present_from == 3
    for pair in zip(
        base_model.network.get_weights(), fine_tuned.network.get_weights(), strict=True
    ):
        np.testing.assert_allclose(*pair, atol=1e-4)


def test_fine_tuning_with_a_recipe_takes_its_settings_and_the_base_models_weights(project):
    table = load_sample_table(20)
    base_model = faceexpr.train(save_table(table[:100]), set=TINY_SETTINGS).model
    settings = {"epochs": 11, "epoch_at_least": 1, "learning_rate": 1e-9, "weight_decay": 0}
    recipe_path = write_file("own.yaml", load_recipe("compact", TINY_SETTINGS | settings).as_yaml())
    fine_tuned = faceexpr.train(
        save_table(table[100:]), from_model=base_model, recipe=recipe_path
    ).model
    assert settings.items() <= fine_tuned.card.parts[0].settings.items()
    for base_weight, weight in zip(
        base_model.network.trainable_weights, fine_tuned.network.trainable_weights, strict=True
    ):
        np.testing.assert_allclose(base_weight.numpy(), weight.numpy(), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "compact"}, "must have model.name residual_cnn.* got compact_cnn"),
        ({"recipe": "narrow.yaml"}, "crop.width 88, got residual_cnn, inner and 64"),
        ({"recipe": "aus", "calibrate_only": True}, "takes no --recipe"),
    ],
)
def test_a_recipe_that_does_not_fit_the_base_model_is_refused(options, message):
    write_file("narrow.yaml", "extends: aus\ncrop: {width: 64}")
    with pytest.raises(FaceExprError, match=message):
        faceexpr.train(from_model="aus", **options)
