"""Keep a model's network, and fit only its calibration to new labels."""

import numpy as np
import pandas as pd

from faceexpr.arrays import Array
from faceexpr.data.corpus import Corpus
from faceexpr.evaluation.comparisons import create_before_after_table
from faceexpr.evaluation.scorecard import Scorecard
from faceexpr.facs.action_units import format_aus
from faceexpr.store.archive import GRAPH_MEMBER
from faceexpr.store.calibration import Calibration, PlattParameters
from faceexpr.store.scorer import Scorer
from faceexpr.support.errors import FaceExprError
from faceexpr.support.progress import log_info
from faceexpr.training.calibration import fit_platt_scaling
from faceexpr.training.job import Job
from faceexpr.training.job_runner import TrainingOutput, list_base_models, run_training_job
from faceexpr.training.model_registration import (
    Publisher,
    TrainedModel,
)
from faceexpr.training.request import TrainingRequest
from faceexpr.training.run_metrics import compute_test_metrics, merge_settings

_MAX_FOLDS = 5
_MIN_PEOPLE = 3
_OFFSET_PRIOR_STD = 3.0  # In logits. Coders differ widely in how much of an AU they call present.


def recalibrate(request: TrainingRequest, publisher: Publisher) -> TrainedModel:
    """Score each fold with the other folds' calibration, and register the one fitted to all."""
    base_model = request.base_model
    assert base_model is not None
    base_calibration = base_model.calibration
    if missing_aus := [au for au in request.aus if au not in base_calibration.lines]:
        if len(missing_aus) == len(request.aus) or request.required_aus:
            raise FaceExprError(f"{base_model.name} does not score {format_aus(missing_aus)}.")
        log_info(
            f"{base_model.name} does not score {format_aus(missing_aus)}, and calibration "
            "cannot add that."
        )
    with request.dry_run() as uncropped:
        _select_calibratable_aus(
            request, uncropped, [au for au in request.aus if au in base_calibration.lines]
        )
    corpus = request.load_corpus()
    corpus = corpus.select(np.flatnonzero(corpus.has_face))
    calibrated_aus = _select_calibratable_aus(
        request, corpus, [au for au in corpus.aus if au in base_calibration.lines]
    )
    corpus = corpus.with_aus(calibrated_aus).with_aus(tuple(base_calibration.lines))
    outputs, heads = base_model.compute_raw_outputs(corpus.crops), base_model.card.heads

    def fit_calibration(rows: Array) -> Calibration:
        """Fit on top of the base calibration, which an AU without labels therefore keeps."""
        scores, lines = base_calibration.apply(heads.split(outputs[rows]))["scores"], {}
        for column, (au, base) in enumerate(base_calibration.lines.items()):
            update = fit_platt_scaling(
                corpus.labels[rows, column], scores[:, column], _OFFSET_PRIOR_STD
            )
            lines[au] = PlattParameters(
                update.slope * base.slope, update.slope * base.offset + update.offset
            )
        return base_calibration.model_copy(update={"lines": lines})

    def score_rows(calibration: Calibration, rows: Array) -> Scorecard:
        scorer = Scorer(base_model.card.geometry, lambda _: outputs[rows], heads, calibration)
        return Scorecard.from_scorer(scorer, corpus.select(rows).with_aus(calibrated_aus))

    folds = _assign_folds(request, corpus)
    other_rows = (np.setdiff1d(np.arange(len(corpus)), rows) for rows in folds)
    test = Scorecard.concatenate(
        list(map(score_rows, map(fit_calibration, other_rows), folds, strict=True))
    )
    before = Scorecard.concatenate([score_rows(base_calibration, rows) for rows in folds])
    comparison = create_before_after_table("Calibration", base_model.name, before, test)

    def fit(job: Job) -> TrainingOutput:
        job.run.log_parameters(merge_settings(base_model.card.parts))
        job.run.log_scores(compute_test_metrics(test))
        graph = {GRAPH_MEMBER: base_model.members(GRAPH_MEMBER)[""]} if base_model.graph else {}
        return TrainingOutput(
            base_model.network,
            corpus,
            heads,
            base_model.card.parts,
            fit_calibration(np.arange(len(corpus))),
            test,
            scored_on="people held out in turn",
            card_updates={
                "description": f"{base_model.short_name}, calibrated anew.",
                "base_models": list_base_models(base_model, is_only_recalibrated=True),
                "present_from": base_calibration.present_from,
            },
            extra_members=graph,
            tables=[comparison],
        )

    split_description = f"{len(folds)} folds by subject"
    return run_training_job(
        request, publisher, corpus, fit, split_description=split_description, action="calibrate"
    )


def _select_calibratable_aus(request: TrainingRequest, corpus: Corpus, aus: list[int]) -> list[int]:
    """Return those of `aus` that enough new people show and lack. Raise if there are none.

    A calibration that is fitted to fewer people follows their faces, and misfires on others.
    """
    is_new = ~request.create_splitter(corpus).base_training_mask
    groups, labels = (
        corpus.metadata["group"].to_numpy()[is_new],
        corpus.with_aus(aus).labels[is_new],
    )
    if (person_count := len(set(groups))) < _MIN_PEOPLE:
        raise FaceExprError(
            f"--calibrate-only needs at least {_MIN_PEOPLE} people whom the model did not learn "
            f"from, and the data has {person_count}."
        )
    selected = [
        au
        for au, column in zip(aus, labels.T, strict=True)
        if all(len(set(groups[column == label])) >= _MIN_PEOPLE for label in (0, 1))
    ]
    if skipped := [au for au in aus if au not in selected]:
        reason = (
            f"--calibrate-only needs at least {_MIN_PEOPLE} people in whom an AU is present, and "
            f"{_MIN_PEOPLE} in whom it is absent. The data has fewer for {format_aus(skipped)}."
        )
        if not selected or set(skipped) & set(request.required_aus):
            raise FaceExprError(reason)
        log_info(f"{reason} These AUs keep their calibration.")
    return selected


def _assign_folds(request: TrainingRequest, corpus: Corpus) -> list[Array]:
    """Return the rows of each fold, among the samples that the base model did not learn from."""
    new_rows = np.flatnonzero(~request.create_splitter(corpus).base_training_mask)
    folds = pd.factorize(corpus.metadata["group"].to_numpy()[new_rows])[0] % _MAX_FOLDS
    return [new_rows[folds == fold] for fold in np.unique(folds)]
