"""Fit the calibration of a recogniser's scores to validation data."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from faceexpr.arrays import Array
from faceexpr.contracts import Examples
from faceexpr.store.calibration import PlattParameters, to_logits

_SLOPE_PRIOR_STD = 0.5  # Around a slope of 1.
_MIN_SLOPE = 0.2  # No accident of the data may reverse the order of the scores.
# The best F1 of a weak output comes from calling most faces present, which helps nobody.
_MIN_THRESHOLD = 0.25
_CANDIDATE_SHIFTS = np.arange(-8, 2.01, 0.05)  # In logits.
_TRACE_ERROR_WEIGHT = 0.5  # Coders disagree about traces, so calling one present is half an error.
_F1_TOLERANCE = 0.005  # Mean F1 is flat near its maximum, where such a difference is noise.


def fit_platt_scaling(
    y_true: Array, probabilities: Array, offset_prior_std: float = 1.0
) -> PlattParameters:
    """Return one AU's Platt scaling, shifted so that the best expected F1 is at a score of 0.5.

    Args:
        y_true: (n,): 1 is present, 0 is absent and NaN is unknown.
        probabilities: (n,): the network's outputs.
        offset_prior_std: The deviation of the offset's Gaussian prior around 0, in logits.
    """
    is_known = ~np.isnan(y_true)
    is_present, logits = y_true[is_known] == 1, to_logits(probabilities[is_known].astype(float))
    if is_present.all() or not is_present.any():
        return PlattParameters()

    def compute_negative_log_posterior(parameters: Array) -> float:
        scaled = parameters[0] * logits + parameters[1]
        prior = np.square((parameters - (1, 0)) / (_SLOPE_PRIOR_STD, offset_prior_std)).sum() / 2
        return float((np.logaddexp(0, scaled) - is_present * scaled).sum() + prior)

    bounds = [(_MIN_SLOPE, None), (None, None)]
    slope, offset = minimize(compute_negative_log_posterior, (1, 0), bounds=bounds).x
    threshold = _compute_best_threshold(expit(slope * logits + offset))
    return PlattParameters(float(slope), float(offset - logit(threshold)))


def limit_false_positives(
    parameters_by_au: Mapping[int, PlattParameters],
    validation: Examples,
    probabilities: Array,
    max_false_positive_rate: float,
) -> dict[int, PlattParameters]:
    """Shift all thresholds together, to the best mean F1 within a limit on false positives.

    Of the shifts whose F1 is within `_F1_TOLERANCE` of the best, it takes the one with most recall.

    Args:
        parameters_by_au: The calibration of each column of `probabilities`.
        validation: The labels of the same rows and columns.
        probabilities: (n, AUs): the network's outputs.
        max_false_positive_rate: The largest fraction of the absent labels, other than traces, that
            may be called present.
    """
    slopes, offsets = np.array(list(parameters_by_au.values())).T
    logits = to_logits(probabilities.astype(float)) * slopes + offsets
    is_present, is_absent = validation.labels == 1, validation.labels == 0
    is_trace = is_absent & (validation.intensities > 0)
    is_clearly_absent, has_positives = is_absent & ~is_trace, is_present.any(axis=0)
    error_weights = is_clearly_absent + _TRACE_ERROR_WEIGHT * is_trace

    def compute_metrics(shift: float) -> tuple[float, float, float]:
        y_pred = logits + shift >= 0
        false_positive_rate = (y_pred & is_clearly_absent).sum() / max(is_clearly_absent.sum(), 1)
        true_positives = (y_pred & is_present).sum(axis=0)
        total = true_positives + (y_pred * error_weights + is_present).sum(axis=0)
        f1_sum = (2 * true_positives[has_positives] / total[has_positives]).sum()
        return false_positive_rate, f1_sum / max(has_positives.sum(), 1), true_positives.sum()

    shifts = np.array(sorted(_CANDIDATE_SHIFTS, key=abs))  # A tie goes to the smallest shift.
    rates, f1, hit_counts = np.transpose(list(map(compute_metrics, shifts)))
    is_candidate = rates <= max(max_false_positive_rate, rates.min())
    is_candidate &= f1 >= f1[is_candidate].max() - _F1_TOLERANCE
    shift = float(shifts[is_candidate][hit_counts[is_candidate].argmax()])
    return {
        au: PlattParameters(slope, offset + shift)
        for au, (slope, offset) in parameters_by_au.items()
    }


def _compute_best_threshold(probabilities: Array) -> float:
    """Return half of the best expected F1 (Lipton et al. 2014).

    Calibrated `probabilities` give it with less noise than the few labels of a rare AU would.
    """
    true_positives = np.cumsum(np.sort(probabilities)[::-1])
    f1 = 2 * true_positives / (np.arange(1, len(true_positives) + 1) + true_positives[-1])
    return max(float(f1.max()) / 2, _MIN_THRESHOLD)
