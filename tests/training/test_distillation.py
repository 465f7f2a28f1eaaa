"""Learning from a saved teacher, from one that is trained first, and from labels beside them."""

import numpy as np
import pandas as pd
import pytest
from helpers import TINY_SETTINGS, load_sample_table, run_cli, save_table

import faceexpr
from faceexpr import FaceExprError
from faceexpr.arrays import CropRows
from faceexpr.contracts import Examples, TeacherOutputs
from faceexpr_plugins.models.common.face_augmentation import TargetLayout
from faceexpr_plugins.models.common.targets import build_targets

QUICK = TINY_SETTINGS | {"maps": 8, "epochs": 1, "epoch_at_least": 2000, "augmentation": 0}


def test_targets_blend_labels_with_the_teacher_which_also_fills_unknown_ones():
    labels = np.array([[1], [0], [0], [np.nan], [1]], np.float32)
    intensities = np.array([[4], [0], [1], [np.nan], [3]], np.float32)
    probabilities = np.array([[0.6], [0.2], [0.0], [0.9], [np.nan]], np.float32)
    teacher_outputs = TeacherOutputs(probabilities, 5 * probabilities)
    arrays = CropRows([np.zeros((5, 2, 2))]), labels, intensities, np.zeros(5), np.ones(5)
    targets = build_targets(
        Examples(*arrays, teacher_outputs=teacher_outputs), TargetLayout((0.0,), True), 0.4, 0.75
    )
    np.testing.assert_allclose(targets[:, 0], [0.9, 0.05, 0.3, 0.9, 1], atol=1e-6)
    np.testing.assert_allclose(targets[:, 1], [0.75, 0.05, 0.15, 0.9, 0.6], atol=1e-6)


def test_a_student_follows_a_saved_teacher_and_inherits_its_credits(project):
    """The labels are inverted, so the scores show whether the student followed the teacher."""
    table = load_sample_table(20)
    inverted = table.assign(AU12=1 - table["AU12"])
    overrides = QUICK | {"teacher": "smile", "label_weight": 0, "crop.width": 48}
    student = faceexpr.train(save_table(inverted), set=overrides).model
    scores = faceexpr.predict(table["image"].tolist(), student)["AU12"]
    assert scores.corr(table["AU12"].reset_index(drop=True).astype(float)) > 0.4
    assert set(faceexpr.load_model("smile").card.credits) <= set(student.card.credits)


def test_a_student_is_not_tested_on_the_faces_that_its_teacher_learnt_from(project):
    data = save_table(load_sample_table(12))
    teacher = faceexpr.train(data, set=TINY_SETTINGS, name="teacher", seed=1)
    student = faceexpr.train(data, set=TINY_SETTINGS | {"teacher": "teacher"}, seed=2)
    assert "kept out of the test partition, because teacher" in str(student)
    assert set(teacher.model.card.subjects) <= set(student.model.card.subjects)


def test_unlabelled_photos_count_as_training_samples_with_a_teacher(project):
    table = load_sample_table(12)
    folds = np.array(["train"] * 8 + ["validation", "test"] * 2)[pd.factorize(table["subject"])[0]]
    is_unlabelled = (folds == "train") & (np.arange(len(table)) < 4)
    data = save_table(table.assign(fold=folds, AU12=table["AU12"].mask(is_unlabelled)))
    settings = ["teacher=smile", "maps=4", "epochs=1", "epoch_at_least=1", "crop.width=48"]
    log = run_cli("train", "--data", data, *(f"--set={text}" for text in settings)).stderr
    assert f"{(folds == 'train').sum()} to train" in log and "have no label" not in log


def test_a_teacher_without_any_of_the_aus_is_refused(project):
    data = save_table(load_sample_table(6).rename(columns={"AU12": "AU4"}))
    with pytest.raises(FaceExprError, match="teacher must score one of AU4, and smile scores AU12"):
        faceexpr.train(data, set=TINY_SETTINGS | {"teacher": "smile"})
