"""From clips with known smiles to shares, onsets and agreement with coders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pympi
import pytest
from helpers import load_sample_table, run_cli, save_table, write_conversation, write_file
from sklearn.metrics import cohen_kappa_score

import faceexpr
from faceexpr.api.provenance import describe_model

SIDES = ["--person", "A=left", "--person", "B=right"]
# 25 frames a second, and then 10.
TIMES = np.r_[np.arange(0, 2, 0.04), np.arange(2, 6, 0.1)].round(3).tolist()
LEFT, RIGHT = [(0.6, 1.6), (4, 5)], [(1.2, 3.5)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_conversation(tmp_path_factory.mktemp("clip") / "talk.mp4", LEFT, RIGHT, TIMES)


def test_present_fractions_and_onsets_are_correct_at_a_variable_frame_rate(clip):
    summary = faceexpr.summarize(faceexpr.predict(clip, person={"A": "left", "B": "right"}))
    fractions = summary.results.query("au == 'AU12'")["share_present"]
    assert fractions.tolist() == pytest.approx([2 / 6, 2.3 / 6], abs=0.02)
    onsets = summary.episodes.query("au == 12")["onset"]
    assert np.abs(np.searchsorted(TIMES, onsets) - np.searchsorted(TIMES, [0.6, 4, 1.2])).max() <= 2


def test_two_coders_are_compared_with_each_other_and_with_the_model(clip):
    intervals = {
        "anna": [("A", 0.6, 1.6, 3), ("A", 4, 5, 4), ("B", 1.2, 3.5, 3)],
        "ben": [("A", 0.8, 1.6, 2), ("B", 1.2, 3.5, 5), ("B", 4.5, 6, 2)],
    }
    lines = [
        f"{clip},{p},12,{a},{b},{n},{coder}"
        for coder in intervals
        for p, a, b, n in intervals[coder]
    ]
    lines += [f"{clip},,coded,0,6,,{coder}" for coder in intervals]
    table = write_file(
        "codes.csv", "\n".join(["video,person,au,onset,offset,intensity,coder", *lines])
    )
    report = json.loads(run_cli("evaluate", "--data", table, *SIDES, "--json", "-o", "out").stdout)
    pairs = {(row["first"], row["second"]): row for row in report["agreement"]}
    times, intensities = np.array(TIMES), {}
    for coder, coder_intervals in intervals.items():
        intensities[coder] = np.concatenate(
            [
                sum(n * ((times >= a) & (times < b)) for p, a, b, n in coder_intervals if p == q)
                for q in "AB"
            ]
        )
    coders = pairs["anna", "ben"]
    assert coders["kappa"] == pytest.approx(
        cohen_kappa_score(*(g > 0 for g in intensities.values()))
    )
    assert coders["icc"] == pytest.approx(
        compute_icc_by_anova(np.column_stack(list(intensities.values())))
    )
    assert (coders["event_f1"], coders["onset_error"]) == pytest.approx((2 / 3, 0.1))
    assert pairs["model", "anna"]["event_f1"] == 1 > pairs["model", "ben"]["event_f1"]
    assert pairs["model", "anna"]["kappa"] > 0.95 and report["aus"]["12"]["event_f1"] == 1
    assert len(pd.read_csv("out/agreement.csv")) == 4


def compute_icc_by_anova(ratings):
    """Shrout and Fleiss's ICC(3,1), from the mean squares."""
    count = len(ratings)
    between = 2 * ratings.mean(axis=1).var(ddof=1)
    residuals = (
        ratings - ratings.mean(axis=0) - ratings.mean(axis=1, keepdims=True) + ratings.mean()
    )
    error = np.square(residuals).sum() / (count - 1)
    return (between - error) / (between + error)


def test_a_coders_correction_comes_back_as_labels_and_as_the_longest_disagreement(clip):
    run_cli("predict", clip, *SIDES, "-o", "scores.csv")
    run_cli("summarize", "scores.csv", "-o", "talk.eaf")
    file = pympi.Eaf("talk.eaf")
    file.add_annotation("B AU12", 4500, 5500, "AU12")
    file.to_file("corrected.eaf")
    result = faceexpr.evaluate(data="corrected.eaf", person={"A": "left", "B": "right"})
    (longest, *_) = result.as_json()["disagreements"]
    assert [longest[key] for key in ("person", "au", "onset", "offset")] == ["B", 12, 4.5, 5.5]
    assert "00:04.500 | 00:05.500 | coder" in str(result)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six people. The coder marks their smiles as they are."""
    directory, times = tmp_path_factory.mktemp("study"), np.arange(30) / 10
    codes, people = ["video,person,au,onset,offset"], ["video,person,region"]
    for video, pair in enumerate([(3, 7), (8, 10), (12, 13)]):
        write_conversation(directory / f"{video}.mp4", [(1, 2)], [(1, 2)], times, pair)
        for person, side in zip(pair, ("left", "right"), strict=True):
            codes += [f"{video}.mp4,P{person},{cells}" for cells in ("coded,0,3", "12,1,2")]
            people.append(f"{video}.mp4,P{person},{side}")
    write_file(directory / "people.csv", "\n".join(people))
    return {
        "data": write_file(directory / "codes.csv", "\n".join(codes)),
        "person": directory / "people.csv",
    }


def test_disagreements_distinguish_videos_with_the_same_file_name(clip):
    rows = ["video,person,au,onset,offset"]
    for directory in ("first", "second"):
        Path(directory).mkdir()
        path = shutil.copy(clip, directory)
        rows += [f"{path},,coded,0,6", f"{path},A,12,2,3"]
    report = run_cli("evaluate", "--data", write_file("codes.csv", "\n".join(rows)), *SIDES).stdout
    disagreements = report.partition("The longest disagreements")[2]
    assert "first/talk.mp4" in disagreements
    assert "second/talk.mp4" in disagreements


def test_confidence_intervals_resample_people(study):
    (scores,) = faceexpr.evaluate(**study).as_json()["agreement"]
    assert scores["events"] == 6 and scores["kappa_low"] <= scores["kappa"] <= scores["kappa_high"]


def test_fine_tuning_says_when_it_did_not_help(project, study):
    overrides = {"epochs": 1, "epoch_at_least": 1, "learning_rate": 1e-9}
    result = faceexpr.train(**study, from_model="aus", set=overrides)
    report = str(result)
    assert "fine-tuned on codes from the base model aus" in describe_model(result.model)
    assert "kappa before | kappa after" in report and "did not help on these people" in report
    assert "To use it" not in report


def test_calibration_alone_follows_a_stricter_coder_and_keeps_the_network(project):
    table = load_sample_table(20)[["image", "subject"]]
    scores = faceexpr.predict(table["image"].tolist())["AU12"]
    strict = save_table(table.assign(AU12=(scores > 0.97).astype(int)))
    result = faceexpr.train(strict, from_model="aus", calibrate_only=True)
    old, new = faceexpr.load_model("aus"), result.model
    faceexpr.predict(table["image"][0], new, output="scores/")
    methods = Path("scores/METHODS.md").read_text()
    assert f"recalibrated on {new.card.data[0]} from the base model aus" in methods
    assert f"which was trained on {old.card.data[0]}" in methods
    assert old.card.base_models[0].name not in methods
    assert "Calibration raised the mean kappa" in str(result)
    assert new.card.calibration.lines[12].offset < old.card.calibration.lines[12].offset - 1
    assert new.card.calibration.lines[4] == old.card.calibration.lines[4]
    assert all(
        map(np.array_equal, new.network.get_weights(), old.network.get_weights(), strict=True)
    )
    assert new.members("graph.onnx") == old.members("graph.onnx")


@pytest.mark.parametrize(
    ("subject_count", "message"),
    [(1, "at least 3 people whom .* the data has 1"), (6, "has fewer for AU12")],
)
def test_calibration_on_too_few_people_is_refused_before_cropping(
    project, monkeypatch, subject_count, message
):
    monkeypatch.delattr("faceexpr.data.corpus.crop_dataset")
    table = load_sample_table(subject_count)
    table["AU12"] = ((table["subject"] == "1") & (table.index % 2 == 0)).astype(int)
    with pytest.raises(faceexpr.FaceExprError, match=message):
        faceexpr.train(save_table(table), from_model="aus", calibrate_only=True)
