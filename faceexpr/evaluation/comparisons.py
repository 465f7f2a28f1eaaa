"""Tables that set several test results side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faceexpr.evaluation.metrics import is_within_noise
from faceexpr.evaluation.scorecard import INTENSITY_HEADER, SCORE_HEADER, Scorecard
from faceexpr.facs.action_units import format_au
from faceexpr.support.report import Table, format_decimal, format_percent


def create_spread_table(tests: Mapping[str, Scorecard]) -> Table:
    """Tabulate each test's mean metrics, with their mean and standard deviation."""
    names = ("accuracy_with_misses", "f1", "auc")
    scores = {name: np.array(list(map(test.compute_mean, names))) for name, test in tests.items()}
    values = np.array(list(scores.values()))
    scores |= {"mean": values.mean(axis=0), "deviation": values.std(axis=0, ddof=1)}
    rows = [
        [name, f"{100 * accuracy:.2f} %", format_decimal(f1), format_decimal(auc)]
        for name, (accuracy, f1, auc) in scores.items()
    ]
    notes = ["A sample with no face counts as an error in this accuracy."]
    return Table("Spread of the test scores", ("", "accuracy", "F1", "AUC"), rows, notes)


def create_comparison_table(title: str, tests: Mapping[str, Scorecard]) -> Table:
    """Tabulate models that were scored on the same samples, AU by AU."""
    rows = [[name, *row] for name, test in tests.items() for row in test.format_rows()]
    order = [format_au(au) for au in sorted({au for test in tests.values() for au in test.aus})]
    rows.sort(key=lambda row: [*order, "mean"].index(str(row[1])))
    (first_name, first), *others = tests.items()
    notes = first.format_notes()
    for name, other in others:
        for au in [au for au in first.aus if au in other.aus]:
            difference = other.scores[au]["accuracy"] - first.scores[au]["accuracy"]
            resampled = (
                test.predictions_by_au[au].bootstrap_metrics()["accuracy"]
                for test in (first, other)
            )
            verdict = "within noise" if is_within_noise(*resampled) else "beyond noise"
            if first.predictions_by_au[au].is_too_small:
                verdict = "too few samples to say"
            notes.append(
                f"{format_au(au)} accuracy, {name} minus {first_name}: "
                f"{format_percent(difference)}, {verdict}."
            )
    return Table(title, ("model", *SCORE_HEADER), rows, notes)


@dataclass(frozen=True, kw_only=True)
class BeforeAfterTable(Table):
    has_improved: bool


def create_before_after_table(
    change: str, base_model_name: str, before: Scorecard, after: Scorecard
) -> BeforeAfterTable:
    """Compare two models on the same samples. The verdict uses kappa, which corrects for chance."""
    rows, gains = [], []
    for au in (au for au in after.aus if au in before.aus):
        old, new = (card.predictions_by_au[au].compute_metrics() for card in (before, after))
        resampled = (
            card.predictions_by_au[au].bootstrap_metrics()["kappa"] for card in (before, after)
        )
        gains.append(new["kappa"] - old["kappa"])
        verdict = "better" if gains[-1] > 0 else "worse" if gains[-1] < 0 else "no change"
        if after.predictions_by_au[au].is_too_small:
            verdict += ", but with too few samples to be sure"
        elif gains[-1] and is_within_noise(*resampled):
            verdict += ", within noise"
        cells = (
            format_decimal(metrics[name])
            for name in ("kappa", "f1", "auc")
            for metrics in (old, new)
        )
        rows.append([format_au(au), *cells, verdict])
    gain = pd.Series(gains, dtype=float).mean()
    verdict = f"{change} raised the mean kappa by {gain:.3f}."
    if not gain > 0:
        verdict = f"{change} did not help on these people. Keep using {base_model_name}."
    header = [f"{name} {when}" for name in ("kappa", "F1", "AUC") for when in ("before", "after")]
    title = "Before and after, on the same held-out people"
    return BeforeAfterTable(title, ("AU", *header, ""), rows, [verdict], has_improved=gain > 0)


def create_intensity_tables(
    title: str, tests: Mapping[str, Scorecard], key: str = "model"
) -> list[Table]:
    """Return one table, or none if no test has intensities."""
    rows = [[name, *row] for name, test in tests.items() for row in test.format_intensity_rows()]
    return [Table(title, (key, *INTENSITY_HEADER), rows)] if rows else []


def create_published_table(
    tests: Sequence[Scorecard], published: Mapping[str, Mapping[str, float]]
) -> Table:
    """Tabulate F1 beside `published`. As in the literature, it is averaged over the folds."""
    by_fold = pd.DataFrame(
        {
            format_au(au): predictions.compute_metrics()["f1"]
            for au, predictions in test.predictions_by_au.items()
        }
        for test in tests
    )
    our_scores = {**by_fold.mean(), "mean": by_fold.mean().mean()}
    rows = [
        [method, *(format_decimal(f1.get(name)) for name in our_scores)]
        for method, f1 in {"this run": our_scores, **published}.items()
    ]
    notes = ["These figures are comparable only if this run used the original data set."]
    return Table(
        "F1, averaged over folds, beside published figures", ("", *our_scores), rows, notes
    )
