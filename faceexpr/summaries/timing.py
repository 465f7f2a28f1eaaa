"""Measure the rise, apex and fall of each episode from the AU's intensity."""

import numpy as np

from faceexpr.arrays import Array
from faceexpr.summaries.series import Series
from faceexpr.support.spans import TIME_TOLERANCE, Spans, merge_spans

TIMING_COLUMNS = ("rise_seconds", "apex_seconds", "fall_seconds", "rise_speed")
_MAX_BASELINE_SECONDS = 3.0  # The baseline is looked for so long before and after an episode.
_MARGIN = 0.15  # A flank's core lies between this fraction of its amplitude and 1 minus it.
_PLATEAU_WINDOW = (0.8, 1.6)  # Its distance from the core, in lengths of the core.
_MIN_PLATEAU_FRAMES = 8
_LEVEL_TOLERANCE = 1e-4
_MAX_PLATEAU_DRIFT = 0.02  # Of the amplitude.


def measure_timing(intensity: Series, episodes: Spans, max_gap: float) -> Array:
    """Return the `TIMING_COLUMNS` of each of `episodes`.

    A flank, which is a rise or a fall, runs between the baseline and the apex, so it usually
    extends beyond the episode. It is NaN if `intensity` has a gap of more than `max_gap` seconds at
    that end of the episode.
    """
    timing = np.full((len(episodes), len(TIMING_COLUMNS)), np.nan)
    times = np.ascontiguousarray(intensity.spans[:, 0])
    starts, stops = np.searchsorted(times, episodes.T - TIME_TOLERANCE)
    if not (is_measured := starts < stops).any():
        return timing
    firsts, lasts = starts[is_measured], stops[is_measured] - 1
    curve = _Curve(intensity.values)
    peaks = curve.find_extremes(firsts, lasts, 1)
    runs = np.searchsorted(times, merge_spans(intensity.seen, max_gap) - TIME_TOLERANCE)
    run_firsts, run_lasts = (runs - (0, 1))[np.searchsorted(runs[:, 0], peaks, "right") - 1].T
    firsts, lasts = np.maximum(firsts, run_firsts), np.minimum(lasts, run_lasts)
    earliest = np.searchsorted(times, times[firsts] - _MAX_BASELINE_SECONDS)
    latest = np.searchsorted(times, times[lasts] + _MAX_BASELINE_SECONDS)
    earliest = np.max([earliest, run_firsts, np.append(0, lasts[:-1])], axis=0)
    latest = np.min([latest, run_lasts, np.append(firsts[1:], len(times))], axis=0)
    rise = _Flanks(curve, peaks, firsts, earliest, -1)
    fall = _Flanks(curve, peaks, lasts, latest, 1)
    apex_middles = (rise.high_indices + fall.high_indices) // 2
    rise_onsets, apex_onsets = rise.find_ends(apex_middles, times, firsts > run_firsts)
    fall_offsets, apex_offsets = fall.find_ends(apex_middles, times, lasts < run_lasts)
    rise_seconds = apex_onsets - rise_onsets
    timing[is_measured] = np.column_stack(
        [
            rise_seconds,
            (apex_offsets - apex_onsets).clip(0),
            fall_offsets - apex_offsets,
            rise.amplitudes / rise_seconds,
        ]
    )
    return timing


class _Curve:
    """Searches many ranges of one series at once. Each range includes both of its ends."""

    def __init__(self, values: Array) -> None:
        # The median of each three values removes spikes, and keeps a flank exactly as it is.
        self._raw_values = values
        self.values = values.astype(np.float32)
        before, after, middles = self.values[:-2], self.values[2:], self.values[1:-1]
        middles.clip(np.minimum(before, after), np.maximum(before, after), out=middles)

    def find_extremes(self, starts: Array, ends: Array, sign: int) -> Array:
        """Return the index of each range's maximum, or with a `sign` of -1 of its minimum."""
        indices, offsets, lengths = _concatenate_ranges(starts, ends)
        values, select = self.values.take(indices), np.maximum if sign > 0 else np.minimum
        is_extreme = values == select.reduceat(values, offsets).repeat(lengths)
        return _select_first_matches(is_extreme, indices, offsets, lengths)

    def find_plateaus(
        self, starts: Array, limits: Array, core_lengths: Array, amplitudes: Array, sign: int
    ) -> Array:
        """Return where the curve, from `starts` towards `limits`, first reaches a plateau.

        That is within one standard deviation of the plateau's mean, or where the curve stalls
        within `_MAX_PLATEAU_DRIFT` of it. With a `sign` of 1 the plateau is the apex, and with -1
        it is the baseline.
        """
        near, far = (np.ceil(ratio * core_lengths).astype(int) for ratio in _PLATEAU_WINDOW)
        distances = np.minimum([near, far + _MIN_PLATEAU_FRAMES], np.abs(limits - starts))
        window_starts, window_ends = starts + np.sign(limits - starts) * distances
        indices, offsets, lengths = _concatenate_ranges(window_starts, window_ends)
        values = self._raw_values.take(indices)
        means = np.add.reduceat(values, offsets) / lengths
        variances = np.add.reduceat((values - means.repeat(lengths)) ** 2, offsets) / lengths
        tolerances = np.sqrt(variances) + _LEVEL_TOLERANCE
        indices, offsets, lengths = _concatenate_ranges(starts, window_ends)
        deficits = sign * (means.repeat(lengths) - self._raw_values.take(indices))
        is_reached = deficits <= tolerances.repeat(lengths)
        is_stalled = np.diff(deficits, append=np.inf) >= 0
        is_reached |= is_stalled & (deficits <= (_MAX_PLATEAU_DRIFT * amplitudes).repeat(lengths))
        return _select_first_matches(is_reached, indices, offsets, lengths)


class _Flanks:
    """The flanks that lead from `peaks` past the episodes' `edges` to at most `limits`.

    `direction` is -1 for the rises and 1 for the falls.
    """

    def __init__(
        self, curve: _Curve, peaks: Array, edges: Array, limits: Array, direction: int
    ) -> None:
        self._curve, self._peaks, self._direction = curve, peaks, direction
        troughs = curve.find_extremes(edges, limits, -1)
        self._baseline_limits = self._select_farther(troughs, (edges + limits) // 2, direction)
        self.amplitudes = curve.values[peaks] - curve.values[troughs]
        margins = _MARGIN * self.amplitudes
        self._low_indices = _find_crossings(
            curve.values, peaks, troughs, curve.values[troughs] + margins, -1
        )
        self.high_indices = _find_crossings(
            curve.values, self._low_indices, peaks, curve.values[peaks] - margins, 1
        )

    def find_ends(self, apex_middles: Array, times: Array, is_seen: Array) -> Array:
        """Return the times at which the flanks meet the baseline, and then the apex."""
        lows, highs = self._low_indices, self.high_indices
        apex_limits = self._select_farther(self._peaks, apex_middles, -self._direction)
        core_lengths, curve = np.abs(highs - lows), self._curve
        ends = (
            curve.find_plateaus(lows, self._baseline_limits, core_lengths, self.amplitudes, -1),
            curve.find_plateaus(highs, apex_limits, core_lengths, self.amplitudes, 1),
        )
        return np.where(is_seen & (self.amplitudes > 0), times[np.array(ends)], np.nan)

    @staticmethod
    def _select_farther(first: Array, second: Array, direction: int) -> Array:
        return np.asarray(direction * np.maximum(direction * first, direction * second))


def _find_crossings(values: Array, starts: Array, ends: Array, levels: Array, sign: int) -> Array:
    """Return each range's first index at or above its level, or with a `sign` of -1 at or below."""
    indices, offsets, lengths = _concatenate_ranges(starts, ends)
    compare = np.greater_equal if sign > 0 else np.less_equal
    is_reached = compare(values.take(indices), levels.repeat(lengths))
    return _select_first_matches(is_reached, indices, offsets, lengths)


def _concatenate_ranges(starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Return the ranges' indices, which all run one way, and each range's offset and length."""
    distances = ends - starts
    direction, lengths = -1 if distances.min() < 0 else 1, np.abs(distances) + 1
    offsets = lengths.cumsum() - lengths
    indices = np.arange(offsets[-1] + lengths[-1])
    indices *= direction
    indices += (starts - direction * offsets).repeat(lengths)
    return indices, offsets, lengths


def _select_first_matches(is_match: Array, indices: Array, offsets: Array, lengths: Array) -> Array:
    """Return the first of each range's `indices` that matches, or else its last."""
    is_match[offsets + lengths - 1] = True
    (matches,) = is_match.nonzero()
    return np.asarray(indices[matches[matches.searchsorted(offsets)]])
