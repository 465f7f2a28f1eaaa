"""What the model plugins' training is for, on images simple enough to learn in a moment."""

from pathlib import Path

import numpy as np
import pytest
from helpers import write_random_dino
from scipy.special import ndtr, softmax
from scipy.stats import zscore

from faceexpr import FaceExprError
from faceexpr.arrays import CropRows
from faceexpr.contracts import Examples, Task
from faceexpr.registry import installed
from faceexpr.store.onnx_graph import convert_network
from faceexpr.store.recipes import make_model
from faceexpr.support.backend import keras, predict_in_batches
from faceexpr.training.trial import Specification, fit_network
from faceexpr_plugins.models.belief.rbm_stack import layer_outputs

PHASE = {"epochs": 1, "weight_rate": 0.05, "bias_rate": 0.05}


def create_examples(crops, labels):
    labels = np.asarray(labels, np.float32)
    count = len(labels)
    aus = tuple(range(labels.shape[1]))
    return Examples(CropRows([crops]), labels, labels * 3, np.full(count, -1), np.ones(count), aus)


def fit_plugin(plugin, data, **settings):
    task = Task(*data.crops[:1].shape[1:3], tuple(range(data.labels.shape[1])))
    model = make_model(plugin, settings)
    return model, fit_network(Specification("", model, task, 1), data, data)


def create_half_bright_examples(count, size, *colour):
    """Noisy images whose left half is bright if their label is 1."""
    rng, labels = np.random.default_rng(0), np.arange(count)[:, None] % 2
    crops = rng.integers(60, size=(count, size, size, *colour), dtype=np.uint8)
    crops[1::2, :, : size // 2] += 180
    crops[::2, :, size // 2 :] += 180
    return create_examples(crops, labels)


def test_scores_are_calibrated_and_unknown_labels_count_for_nothing():
    """The images say nothing, so each score must be the positive rate among the known labels."""
    rows = np.arange(200)
    rare, sparse = rows % 10 == 0, np.where(rows < 40, rows % 4 > 0, np.nan)
    data = create_examples(np.zeros((200, 4, 4), np.uint8), np.column_stack([rare, sparse]))
    settings = {"epochs": 1, "epoch_at_least": 40_000, "batch_size": 200, "learning_rate": 0.05}
    _, network = fit_plugin(
        "perceptron", data, units=2, balance=1, augmentation=0, dropout=0, **settings
    )
    assert predict_in_batches(network, data.crops[:1])[0] == pytest.approx([0.1, 0.75], abs=0.04)


def test_a_decoder_learns_to_draw_its_labels():
    settings = {"epochs": 1, "epoch_at_least": 1600, "gibbs_steps": 2, "top": {"phases": [PHASE]}}
    model, network = fit_plugin(
        "decoder_net", create_half_bright_examples(32, 16, 3), maps=4, code_cost=1, **settings
    )
    sampler = model.sampler(network)
    off, on = sampler.draw(sampler.settle(np.array([[0.0], [3]]), np.empty((2, 0)), [[0], [1]]))
    assert on[:, :8].mean() - off[:, :8].mean() > 0.3  # In the data, 0.7.


def test_wake_sleep_improves_both_directions():
    data, slow = (
        create_half_bright_examples(200, 4),
        {"phases": [PHASE | {"weight_rate": 1e-6, "bias_rate": 1e-6}]},
    )
    settings = {
        "hidden_units": [6],
        "top_units": 4,
        "lower": slow,
        "top": slow,
        "initial_deviation": 0.5,
    }

    def measure_error_and_upward_weights(**overrides):
        _, network = fit_plugin("belief_net", data, **settings | overrides)
        pixels, hidden = (layer_outputs(network, name, data.crops) for name in ("pixels", "rbm1"))
        error = np.abs(np.asarray(network.get_layer("down")(hidden)) - pixels).mean()
        return error, network.get_layer("rbm1").get_weights()[0]

    before, after = (
        measure_error_and_upward_weights(),
        measure_error_and_upward_weights(wake_sleep=PHASE | {"epochs": 15, "weight_rate": 1}),
    )
    assert after[0] < before[0] / 2 and np.abs(after[1] - before[1]).max() > 0.1


def test_the_fast_block_normalises_as_keras_does():
    block = installed().load("layers", "conv_norm_block")(4)
    layers = [
        keras.layers.Conv2D(4, 3, padding="same", use_bias=False),
        keras.layers.BatchNormalization(momentum=0.9),
        keras.layers.ReLU(),
    ]
    plain = keras.Sequential([keras.Input((15, 12, 2)), *layers])
    images = np.random.default_rng(0).normal(2, 3, size=(8, 15, 12, 2)).astype("float32")
    block.build(images.shape)
    plain.set_weights(block.get_weights())
    for training in (True, False):
        np.testing.assert_allclose(
            block(images, training=training), plain(images, training=training), atol=0.01
        )
    for actual, expected in zip(block.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0.002, atol=1e-5)


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ({"name": "belief_net"}, "cannot be a teacher"),
        ({"name": "dino", "epoch": 1}, "model.teacher.epoch"),
        ({"name": "dino", "teacher": {"name": "dino"}}, "cannot have a teacher"),
    ],
)
def test_a_teachers_settings_are_checked_before_training(teacher, message):
    with pytest.raises(FaceExprError, match=message):
        make_model("compact_cnn", {"teacher": teacher})


def test_a_pretrained_model_that_does_not_fit_is_named():
    write_random_dino("narrow")
    Path("empty").mkdir()
    for directory, message in (
        ("narrow", "not a DINOv2 of width 128"),
        ("empty", "cannot be read"),
    ):
        with pytest.raises(FaceExprError, match=f"{directory} .*{message}"):
            fit_plugin(
                "dino",
                create_half_bright_examples(4, 8),
                pretrained=directory,
                width=128,
                depth=1,
                patches=1,
            )


def test_the_transformer_computes_the_published_function():
    weights = write_random_dino("dino", width=128)
    image = np.random.default_rng(1).normal(size=(28, 28)).astype("float32")

    def apply_dense(name, tokens):
        return tokens @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_layer_norm(name, tokens):
        return zscore(tokens, axis=1) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    projection = "embeddings.patch_embeddings.projection"
    patches = [image[y : y + 14, x : x + 14] for y in (0, 14) for x in (0, 14)]
    tokens = np.einsum("pyx,wcyx->pw", patches, weights[f"{projection}.weight"])
    tokens = np.vstack([weights["embeddings.cls_token"][0], tokens + weights[f"{projection}.bias"]])
    tokens += weights["embeddings.position_embeddings"][0]
    for block in ("encoder.layer.0", "encoder.layer.1"):
        normalised = apply_layer_norm(f"{block}.norm1", tokens)
        heads = (
            np.hsplit(apply_dense(f"{block}.attention.attention.{name}", normalised), 2)
            for name in ("query", "key", "value")
        )
        attended = np.hstack([softmax(q @ k.T / 8, 1) @ v for q, k, v in zip(*heads, strict=True)])
        change = apply_dense(f"{block}.attention.output.dense", attended)
        tokens += weights[f"{block}.layer_scale1.lambda1"] * change
        wide = apply_dense(f"{block}.mlp.fc1", apply_layer_norm(f"{block}.norm2", tokens))
        change = apply_dense(f"{block}.mlp.fc2", wide * ndtr(wide))
        tokens += weights[f"{block}.layer_scale2.lambda1"] * change
    tokens = zscore(tokens, axis=1)
    layer = installed().load("layers", "vision_transformer")(2, 128, 2)
    layer.build((None, 28, 28, 1))
    layer.load_published(weights)
    expected = np.append(tokens[0], tokens[1:].mean(axis=0))
    np.testing.assert_allclose(layer(image[None, ..., None])[0], expected, atol=1e-3)


def test_an_interrupted_student_resumes_with_the_same_teacher():
    data, small = create_half_bright_examples(16, 4), {"units": 3, "epochs": 2}
    model = make_model("perceptron", small | {"teacher": small | {"name": "perceptron"}})
    arguments = Specification("", model, Task(4, 4, (0,), graded=True), 1), data, data

    def interrupt_student(_, figures):
        if "loss" in figures:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_network(*arguments, interrupt_student, Path("saved"))
    modified_time = Path("saved/teacher/stage-.npz").stat().st_mtime_ns
    resumed = fit_network(*arguments, checkpoint_directory=Path("saved"))
    np.testing.assert_equal(resumed.get_weights(), fit_network(*arguments).get_weights())
    assert Path("saved/teacher/stage-.npz").stat().st_mtime_ns == modified_time


def test_a_transformer_converts_to_an_onnx_graph():
    plugin = make_model("dino", {"width": 64, "depth": 1, "patches": 2})
    assert convert_network(plugin.build(Task(28, 28, (12,))))
