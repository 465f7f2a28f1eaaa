"""The cross-entropy of logits with targets, of which some are unknown and some are rare."""

import numpy as np
from keras import ops

from faceexpr.arrays import Array, Tensor

from .augmenting_trainer import Loss
from .face_augmentation import TargetLayout

# An asymmetry spans twice the range of an intensity, so an equal error has a quarter of the loss.
# The weight is twice that ratio, because few examples have an asymmetry.
_ASYMMETRY_WEIGHT = 8.0


def create_label_loss(
    labels: Array, weights: Array, layout: TargetLayout, balance: float, smoothing: float
) -> Loss:
    """Return the loss of each row of logits, for targets in `layout`. NaN is unknown.

    Args:
        labels: (n, AUs): the presence targets of all training examples, from 0 to 1.
        weights: (n,): how often an epoch shows each example.
        layout: The columns of targets and logits.
        balance: From 0 to 1. At 1, an AU's present and absent examples have equal total weight.
        smoothing: How far the presence targets are moved from 0 and 1.
    """
    present, absent = (weights @ np.nan_to_num(values) + 1 for values in (labels, 1 - labels))
    au_count, column_count = labels.shape[1], len(layout.au_indices)
    positive_weights, scales = np.ones((2, column_count), np.float32)
    positive_weights[:au_count] = (absent / present) ** balance
    scales[:au_count] = (present + absent) / (present * positive_weights[:au_count] + absent)
    scales[layout.bilateral_count :] = _ASYMMETRY_WEIGHT
    # Each target t becomes the probability t * (1 - 2 * floor) + floor, or (t + 1) / 2 if signed.
    floors = np.zeros(column_count, np.float32)
    floors[:au_count] = smoothing
    slopes = 1 - 2 * floors
    floors[layout.bilateral_count :] = slopes[layout.bilateral_count :] = 0.5

    def compute_masked_cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
        # Weighting shifts the optimal logit by log(positive_weights). Adding that here, and not in
        # the saved network, leaves the network's probabilities calibrated.
        shifted = logits + np.log(positive_weights)
        is_known = ops.logical_not(ops.isnan(targets))
        probabilities = ops.where(is_known, targets, 0.0) * slopes + floors
        losses = probabilities * positive_weights * ops.softplus(-shifted)
        losses += (1 - probabilities) * ops.softplus(shifted)
        return ops.mean(ops.where(is_known, losses * scales, 0.0), axis=-1)

    return compute_masked_cross_entropy
