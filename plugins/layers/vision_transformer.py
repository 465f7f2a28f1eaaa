"""The vision transformer of DINOv2 (Oquab et al. 2023), for greyscale images."""

from collections.abc import Mapping
from typing import Any

import cv2
import keras
import numpy as np
from keras import ops

from faceexpr.arrays import Array, Tensor

_PATCH_SIZE = 14
_HEAD_SIZE = 64
_EPSILON = 1e-6
# Fine-tuning uses layer-wise learning rate decay: the last block learns at a tenth of a new
# head's rate, and earlier blocks more slowly. Adam's step size does not depend on a weight's scale,
# so each weight is stored divided by its learning rate multiplier.
_LAST_BLOCK_RATE = 0.1
_RATE_DECAY_PER_BLOCK = 0.85

# For each weight name of a block: its name in the pretrained checkpoint and, for a dense layer, its
# input and output sizes as multiples of `width`.
_DENSE_WEIGHTS = {
    "query": ("attention.attention.query", 1, 1),
    "key": ("attention.attention.key", 1, 1),
    "value": ("attention.attention.value", 1, 1),
    "merge": ("attention.output.dense", 1, 1),
    "widen": ("mlp.fc1", 1, 4),
    "narrow": ("mlp.fc2", 4, 1),
}
_VECTOR_WEIGHTS = {
    "attention_scale": "norm1.weight",
    "attention_offset": "norm1.bias",
    "attention_gain": "layer_scale1.lambda1",
    "perceptron_scale": "norm2.weight",
    "perceptron_offset": "norm2.bias",
    "perceptron_gain": "layer_scale2.lambda1",
}


@keras.saving.register_keras_serializable("faceexpr")
class VisionTransformer(keras.Layer):  # type: ignore[misc]
    """Maps images (n, rows, columns, 1) to features (n, 2 * `width`).

    The features are the class token and the mean of the patch tokens. Images are resized to a grid
    of `patches` by `patches`. `width` is the size of a token, and `depth` the number of blocks.
    """

    def __init__(self, patches: int = 10, width: int = 384, depth: int = 12, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.patches = patches
        self.width = width
        self.depth = depth

    def build(self, input_shape: tuple[int, ...]) -> None:
        width, depth = self.width, self.depth
        shapes: dict[str, tuple[int, ...]] = {
            "patch_kernel": (_PATCH_SIZE**2, width),
            "class_token": (1, width),
            "positions": (self.patches**2, width),
        }
        shapes |= dict.fromkeys(_VECTOR_WEIGHTS, (depth, width))
        for name, (_, input_ratio, output_ratio) in _DENSE_WEIGHTS.items():
            shapes[name] = (depth, input_ratio * width, output_ratio * width)
            shapes[f"{name}_bias"] = (depth, output_ratio * width)
        self.scaled_weights = {
            name: self.add_weight(shape, "zeros", autocast=False, name=name)
            for name, shape in shapes.items()
        }

    def load_published(self, checkpoint: Mapping[str, Array]) -> None:
        """Load a DINOv2 `checkpoint` that has the weight names of Hugging Face's `transformers`."""
        checkpoint = {name: array.astype(np.float32) for name, array in checkpoint.items()}

        def stack_blocks(name: str) -> Array:
            keys = (f"encoder.layer.{index}.{name}" for index in range(self.depth))
            return np.stack([checkpoint[key].T for key in keys])

        positions = checkpoint["embeddings.position_embeddings"][0]
        grid_size = round((len(positions) - 1) ** 0.5)
        planes = positions[1:].T.reshape(-1, grid_size, grid_size)
        size = (self.patches, self.patches)
        resized = np.array(
            [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
        )
        projection = "embeddings.patch_embeddings.projection"
        values = {
            "patch_kernel": checkpoint[f"{projection}.weight"].sum(1).reshape(self.width, -1).T,
            "class_token": checkpoint["embeddings.cls_token"][0] + positions[0],
            "positions": resized.reshape(self.width, -1).T + checkpoint[f"{projection}.bias"],
        }
        for name, checkpoint_name in _VECTOR_WEIGHTS.items():
            values[name] = stack_blocks(checkpoint_name)
        for name, (checkpoint_name, *_) in _DENSE_WEIGHTS.items():
            values[name] = stack_blocks(f"{checkpoint_name}.weight")
            values[f"{name}_bias"] = stack_blocks(f"{checkpoint_name}.bias")
        for name, value in values.items():
            self.scaled_weights[name].assign(value / self._get_rate_multipliers(name))

    def call(self, images: Tensor) -> Tensor:
        weights = {
            name: weight * self._get_rate_multipliers(name)
            for name, weight in self.scaled_weights.items()
        }
        pixels = ops.image.resize(ops.cast(images, "float32"), (self.patches * _PATCH_SIZE,) * 2)
        grid = ops.reshape(pixels, (-1, self.patches, _PATCH_SIZE, self.patches, _PATCH_SIZE))
        patches = ops.reshape(ops.swapaxes(grid, 2, 3), (-1, self.patches**2, _PATCH_SIZE**2))
        tokens = ops.matmul(patches, weights.pop("patch_kernel")) + weights.pop("positions")
        class_token = ops.zeros_like(tokens[:, :1]) + weights.pop("class_token")
        tokens = ops.concatenate([class_token, tokens], axis=1)
        for block_weights in zip(*map(ops.unstack, weights.values()), strict=True):
            tokens = self._apply_block(tokens, dict(zip(weights, block_weights, strict=True)))
        tokens = _normalise_tokens(tokens)
        return ops.concatenate([tokens[:, 0], ops.mean(tokens[:, 1:], axis=1)], axis=1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], 2 * self.width

    def get_config(self) -> dict[str, Any]:
        config = {"patches": self.patches, "width": self.width, "depth": self.depth}
        return {**super().get_config(), **config}

    def _apply_block(self, tokens: Tensor, weights: dict[str, Tensor]) -> Tensor:
        """Apply one block. `tokens` stay float32, and only matrix products use `compute_dtype`."""

        def apply_dense(name: str, inputs: Tensor) -> Tensor:
            operands = inputs, weights[name], weights[f"{name}_bias"]
            inputs, kernel, bias = (ops.cast(operand, self.compute_dtype) for operand in operands)
            return ops.matmul(inputs, kernel) + bias

        def apply_layer_norm(sublayer: str) -> Tensor:
            return (
                _normalise_tokens(tokens) * weights[f"{sublayer}_scale"]
                + weights[f"{sublayer}_offset"]
            )

        token_count, normalised_tokens = tokens.shape[1], apply_layer_norm("attention")
        heads_shape = (-1, token_count, self.width // _HEAD_SIZE, _HEAD_SIZE)
        attended = ops.dot_product_attention(
            *(
                ops.reshape(apply_dense(name, normalised_tokens), heads_shape)
                for name in ("query", "key", "value")
            ),
            flash_attention=False,
        )
        residual = apply_dense("merge", ops.reshape(attended, (-1, token_count, self.width)))
        tokens += weights["attention_gain"] * ops.cast(residual, "float32")
        hidden = ops.cast(apply_dense("widen", apply_layer_norm("perceptron")), "float32")
        # This is the exact GELU. TensorFlow's uses `Erfc`, which ONNX lacks.
        residual = apply_dense("narrow", 0.5 * hidden * (1 + ops.erf(hidden * 0.5**0.5)))
        return tokens + weights["perceptron_gain"] * ops.cast(residual, "float32")

    def _get_rate_multipliers(self, name: str) -> Array:
        """Return the learning rate multipliers of weight `name`, in a shape that broadcasts."""
        rates = np.float32(
            _LAST_BLOCK_RATE * _RATE_DECAY_PER_BLOCK ** np.arange(self.depth, -1, -1)
        )
        if name.removesuffix("_bias") in _DENSE_WEIGHTS | _VECTOR_WEIGHTS:
            return np.reshape(rates, (-1, *[1] * (len(self.scaled_weights[name].shape) - 1)))[1:]
        return np.asarray(rates)[:1]


def _normalise_tokens(tokens: Tensor) -> Tensor:
    centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
    return centred * ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + _EPSILON)
