"""A small CNN on a frozen landmarker's feature maps, which learns occlusion from real images."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched

import keras
import numpy as np
from keras import ops
from pydantic import Field
from scipy.special import expit

from faceexpr.arrays import Array, Tensor
from faceexpr.contracts import OccludedFaces, OcclusionBranch, Session, Settings
from faceexpr.registry import installed
from faceexpr.toolkit import PARTS
from faceexpr.toolkit.batches import EpochPlan
from faceexpr.toolkit.networks import compile_function, predict_in_batches

from ..common.augmenting_trainer import AugmentingTrainer
from ..common.image_ops import RandomDraws, apply_to_fraction
from ..common.optimization import DescentSettings, use_training_precision
from .lighting import augment_lighting
from .occlusion_examples import align_faces, augment_occluded_faces

_FEATURE_BATCH_SIZE = 64
_RELIT_FRACTION = 0.6
# The lower bound keeps a small, easy validation partition from making most parts blank.
_THRESHOLD_LOGIT_RANGE = (-2.5, 6)


class FalsePositiveRates(Settings):
    """Each part's threshold leaves this fraction of its visible validation cases blank."""

    brows: float = Field(0.01, gt=0, lt=1)
    eyes: float = Field(0.01, gt=0, lt=1)
    mouth: float = Field(0.01, gt=0, lt=1)


class OcclusionSettings(DescentSettings):
    landmarker: str = "landmarks"  # The name or file of the frozen landmarker.
    feature_layer: int = Field(7, ge=1)  # The branch reads the input of this convolution, from 0.
    filters: int = Field(64, ge=1, le=256)
    dropout: float = Field(0.2, ge=0, lt=1)
    synthetic_occlusion: float = Field(0.15, ge=0, le=1)  # The fraction of faces that get one.
    false_positive_rates: FalsePositiveRates = FalsePositiveRates()


class OcclusionCNN(OcclusionBranch[OcclusionSettings]):
    """Three convolutions and a dense layer."""

    settings_type = OcclusionSettings
    layers = ("conv_norm_block",)

    @property
    def landmarker(self) -> str:
        return self.settings.landmarker

    @property
    def feature_layer(self) -> int:
        return self.settings.feature_layer

    def build(self, feature_shape: tuple[int, ...]) -> keras.Model:
        block = installed().load("layers", "conv_norm_block")
        core_inputs, inputs = keras.Input(feature_shape), keras.Input(feature_shape)
        feature_maps = keras.layers.Permute((2, 3, 1))(core_inputs)
        for stride in (2, 1, 2):
            feature_maps = block(self.settings.filters, stride=stride)(feature_maps)
        features = keras.layers.Dropout(self.settings.dropout)(keras.layers.Flatten()(feature_maps))
        head = keras.layers.Dense(len(PARTS), kernel_initializer="zeros", name="head")
        core = keras.Model(core_inputs, head(features), name="core")  # Its logits are of occlusion.
        return keras.Model(inputs, ops.sigmoid(-core(inputs)))

    def fit(
        self,
        network: keras.Model,
        extract_features: Callable[[Array], Array],
        training: OccludedFaces,
        validation: OccludedFaces,
        session: Session,
    ) -> None:
        settings, core = self.settings, network.get_layer("core")
        plan = EpochPlan.from_weights(
            training.weights, settings.batch_size, settings.epoch_at_least, settings.epoch_at_most
        )
        validation_batches = batched(
            range(len(validation.crops)), _FEATURE_BATCH_SIZE, strict=False
        )
        validation_features = np.concatenate(
            [
                extract_features(align_faces(validation, np.array(rows)))
                for rows in validation_batches
            ]
        )

        # The frozen landmarker runs outside the training step, and so must the augmentation.
        relight_batch = compile_function(_relight_batch, fused=True)

        def iter_chunks(epoch: int) -> Iterator[tuple[Array, ...]]:
            rng = np.random.default_rng([session.seed, epoch])
            for rows in plan.sample_rows(rng):
                crops, labels = augment_occluded_faces(
                    training, rows, settings.synthetic_occlusion, rng
                )
                random_values = rng.random((RandomDraws.MAX_DRAWS, len(rows), 1, 1), np.float32)
                crops, labels = relight_batch(crops, labels, random_values)
                yield extract_features(crops)[None], labels[None]

        def compute_validation_metrics() -> dict[str, float]:
            logits = predict_in_batches(logit_network, validation_features)
            metrics = session.validation_figures(validation.labels, expit(logits))
            is_occluded = validation.labels == 1
            if is_occluded.any():
                is_blank = logits > self._select_thresholds(logits, validation.labels)
                metrics["val_recall"] = float(np.mean(is_blank[is_occluded]))
            return metrics

        with use_training_precision(settings, core):
            # A model keeps the precision of its first call, so `network` itself must not run here.
            logit_network = keras.Model(core.input, core.output)
            trainer = AugmentingTrainer(logit_network, _compute_loss, None, plan, settings)
            trainer.run_stage(session, iter_chunks, compute_validation_metrics)
        logits = predict_in_batches(core, validation_features)
        bias = core.get_layer("head").bias
        bias.assign(bias - self._select_thresholds(logits, validation.labels))

    def _select_thresholds(self, logits: Array, labels: Array) -> Array:
        """Return each part's logit that its false positive rate of the visible cases exceed."""
        rates, thresholds = self.settings.false_positive_rates.model_dump(), []
        for index, part in enumerate(PARTS):
            visible_logits = logits[labels[:, index] == 0, index]
            thresholds.append(
                np.quantile(visible_logits, 1 - rates[part]) if len(visible_logits) else 0
            )
        return np.array(thresholds, np.float32).clip(*_THRESHOLD_LOGIT_RANGE)


def _relight_batch(crops: Tensor, labels: Tensor, random_values: Tensor) -> tuple[Tensor, ...]:
    relight = partial(augment_lighting, random_values=random_values)
    return apply_to_fraction(relight, _RELIT_FRACTION, ops.cast(crops, "float32"), labels)


def _compute_loss(y_true: Tensor, logits: Tensor) -> Tensor:
    """Return each example's cross-entropy. NaN in `y_true` is unknown, and contributes nothing."""
    is_known = ops.logical_not(ops.isnan(y_true))
    cross_entropies = ops.softplus(logits) - ops.where(is_known, y_true, 0.0) * logits
    return ops.mean(cross_entropies * ops.cast(is_known, "float32"), axis=1)
