"""Intensities and calibration, from a table with grades to what the user reads."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import (
    TINY_SEARCH_SETTINGS,
    TINY_SETTINGS,
    load_intensity_table,
    load_sample_table,
    run_cli,
    save_table,
    to_set_options,
    write_file,
)
from scipy.special import expit
from sklearn.metrics import f1_score, recall_score

import faceexpr
from faceexpr.contracts import Examples
from faceexpr.heads import OutputHeads
from faceexpr.store.calibration import Calibration, PlattParameters
from faceexpr.training.calibration import fit_platt_scaling, limit_false_positives


def apply_platt_scaling(parameters, probabilities):
    calibration = Calibration(lines={12: parameters}, graded=(), present_from=2)
    return calibration.apply({"scores": probabilities[:, None]})["scores"][:, 0]


def apply_to_columns(calibration, outputs):
    heads = OutputHeads.from_sizes(scores=1, intensities=1)
    return heads.join(calibration.apply(heads.split(outputs)))


def test_calibration_puts_the_best_threshold_at_a_half():
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 2.5, 20_000)
    y_true, underconfident = (
        (rng.random(20_000) < expit(logits)).astype(float),
        expit(logits / 2 - 3),
    )
    scores = apply_platt_scaling(
        fit_platt_scaling(y_true[:3000], underconfident[:3000]), underconfident
    )
    best = max(f1_score(y_true, logits > threshold) for threshold in np.arange(-2, 1, 0.2))
    assert (
        f1_score(y_true, underconfident >= 0.5) < 0.1
        and f1_score(y_true, scores >= 0.5) > best - 0.01
    )


def test_calibration_neither_reverses_the_order_nor_calls_every_face_present():
    probabilities = np.linspace(0.01, 0.99, 200)
    scores = apply_platt_scaling(
        fit_platt_scaling((probabilities < 0.06) * 1.0, probabilities), probabilities
    )
    assert (np.diff(scores) > 0).all() and scores.max() < 0.5


def test_a_limit_on_false_positives_holds_and_otherwise_favours_recall_near_the_best_f1():
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 2.5, (20_000, 1))
    y_true, probabilities = (rng.random(logits.shape) < expit(logits)) * 1.0, expit(logits)
    validation = Examples(None, y_true, 3 * y_true, None, None)

    def predict_within(limit):
        shifted = limit_false_positives({12: PlattParameters()}, validation, probabilities, limit)
        return apply_platt_scaling(shifted[12], probabilities[:, 0]) >= 0.5

    assert 0.009 < predict_within(0.01)[y_true[:, 0] == 0].mean() <= 0.01
    candidates = [logits > threshold for threshold in np.arange(-2, 1, 0.05)]
    best, y_pred = max(candidates, key=partial(f1_score, y_true)), predict_within(1)
    assert f1_score(y_true, y_pred) >= f1_score(y_true, best) - 0.005
    assert recall_score(y_true, y_pred) > recall_score(y_true, best) + 0.02


@pytest.mark.parametrize("present_from", [1, 2, 5])
@pytest.mark.parametrize("estimate", [0, 1.5, 4])
def test_an_intensity_agrees_with_its_score_and_makes_no_jump(present_from, estimate):
    calibration = Calibration(lines={12: (1, 0.5)}, graded=(12,), present_from=present_from)
    outputs = np.column_stack([np.linspace(0, 1, 1001), np.full(1001, estimate)])
    scores, intensities = apply_to_columns(calibration, outputs).T
    assert ((scores >= 0.5) == (intensities >= present_from)).all()
    assert np.abs(np.diff(intensities)).max() < 0.05
    assert intensities[-1 if estimate > present_from else 0] == pytest.approx(estimate)


@pytest.mark.parametrize("estimate", [0.5, 1.9, 2, 2.1, 4])
def test_an_intensity_increases_strictly_with_the_score_and_with_the_estimate(estimate):
    calibration = Calibration(lines={12: (1, 0)}, graded=(12,), present_from=2)
    outputs = np.column_stack([np.linspace(0.02, 0.98, 96), np.full(96, estimate)])
    intensities = apply_to_columns(calibration, outputs)[:, 1]
    assert (np.diff(intensities) > 0).all()
    assert (apply_to_columns(calibration, outputs + np.array([0, 0.1]))[:, 1] > intensities).all()


def test_grades_train_an_intensity_that_is_scored_written_and_exported(project):
    table = load_intensity_table(40)
    overrides = TINY_SETTINGS | {"maps": 8, "epochs": 1, "epoch_at_least": 6000, "crop.width": 48}
    result = faceexpr.train(save_table(table), set=overrides, output="graded.keras")
    assert result.model.card.graded == (12,) and "ICC(3,1)" in str(result)
    assert result.model.card.thresholds == (0.5, 0.5)
    report = run_cli("evaluate", "--model", "graded.keras", "--data", "labels.csv", "--json").stdout
    scores = json.loads(report)["aus"]
    baseline_error = (table["AU12"] - table["AU12"].mean()).abs().mean()
    assert (
        scores["12"]["icc"] > 0.5
        and scores["12"]["mae"] < baseline_error
        and "icc" not in scores["6"]
    )
    rows = faceexpr.predict(table["image"][:30].tolist(), result.model, output="out/")
    assert list(rows.filter(like="AU")) == ["AU06", "AU12", "AU12_intensity"]
    assert ((rows["AU12"] >= 0.5) == (rows["AU12_intensity"] >= 2)).all()
    again = faceexpr.predict(table["image"][:30].tolist(), result.model, output="out/")
    pd.testing.assert_frame_equal(again, rows)
    assert faceexpr.export(result.model, "graded.onnx").largest_difference < 1e-4


@pytest.mark.parametrize("joint", [True, False])
def test_a_search_gives_one_network_for_all_aus_or_one_for_each(project, without_onnx, joint):
    recipe = write_file("graded.yaml", "extends: quick\nsearch: {space: {units: [8]}}")
    options = [
        "--recipe",
        recipe,
        "--au",
        "all",
        *(["--joint"] if joint else []),
        *to_set_options(TINY_SEARCH_SETTINGS),
    ]
    report = run_cli(
        "tune", "--data", save_table(load_intensity_table()), "--name", "graded", *options
    ).stdout
    model = faceexpr.load_model("graded")
    assert [part.aus for part in model.card.parts] == ([(6, 12)] if joint else [(6,), (12,)])
    assert report.count("trials on validation data") == len(model.card.parts)
    crops = np.random.default_rng(0).integers(256, size=(4, *model.card.geometry.shape))
    outputs = model.network.predict_on_batch(crops.astype("float32"))
    assert model.card.graded == (12,) and outputs[:, :2].max() < 1 < outputs[:, 3].min()


def test_fine_tuning_aus_on_smiles_alone_keeps_its_other_aus(project):
    table = load_sample_table(12)
    tuned = faceexpr.train(save_table(table), from_model="aus", set={"epochs": 1}).model
    photos = load_sample_table(20)["image"][len(table) :].tolist()
    before, after = (faceexpr.predict(photos, model).filter(like="AU") for model in ("aus", tuned))
    assert list(after) == list(before) and len(list(after)) == 37
    others = before.filter(regex=r"^AU(?!12)\d+$")
    assert (after[list(others)] - others).abs().mean(axis=None) < 0.04
    assert after["AU25"].corr(before["AU25"]) > 0.9
    assert b"QuantizeLinear" in tuned.members("graph.onnx")[""]
