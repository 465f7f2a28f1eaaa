"""Train and score a recogniser: one split, repeats of it, or cross-validation."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faceexpr.arrays import Array
from faceexpr.contracts import Recogniser
from faceexpr.data.corpus import Corpus
from faceexpr.data.splits import Split, SplitConfig, Splitter
from faceexpr.evaluation.comparisons import (
    create_before_after_table,
    create_intensity_tables,
    create_published_table,
    create_spread_table,
)
from faceexpr.evaluation.plots import write_plots
from faceexpr.evaluation.scorecard import Scorecard
from faceexpr.store.calibration import Calibration
from faceexpr.support.backend import get_device_name
from faceexpr.support.files import write_text
from faceexpr.support.progress import log_info
from faceexpr.support.report import Table
from faceexpr.tables.text_tables import write_csv
from faceexpr.training.distillation import run_saved_teacher
from faceexpr.training.job import Job
from faceexpr.training.job_runner import TrainingOutput, run_training_job
from faceexpr.training.label_checks import select_learnable_aus
from faceexpr.training.model_registration import Publisher, TrainedModel
from faceexpr.training.networks import (
    FittedNetwork,
    fit_recipe_network,
    fit_searched_network,
    format_best_recipe,
)
from faceexpr.training.remote import fit_to_checkpoints, unpack_checkpoints
from faceexpr.training.request import TrainingRequest
from faceexpr.training.run_metrics import (
    compute_test_metrics,
    compute_validation_metrics,
    merge_settings,
)
from faceexpr.training.split_data import SplitData

_FETCHED_MARKER = "fetched"  # A split's directory has this file once its checkpoints are complete.


class _SplitResult(NamedTuple):
    fitted: FittedNetwork
    calibration: Calibration
    validation_metrics: dict[str, float]
    test: Scorecard | None


def train_recogniser(
    request: TrainingRequest, publisher: Publisher, *, is_search: bool = False
) -> TrainedModel:
    """Fit a network on each split, score it on the test partition, and register one of them."""
    recipe, base_model, required_aus = request.recipe, request.base_model, request.required_aus
    with request.dry_run() as uncropped:
        _create_splits(request.create_splitter(uncropped), recipe.split, recipe.seed)
        select_learnable_aus(uncropped, [], required_aus)
    corpus = request.load_corpus()
    splitter = request.create_splitter(corpus)
    splits = _create_splits(splitter, recipe.split, recipe.seed)
    aus = select_learnable_aus(corpus, list(splits.values()), required_aus, is_search=is_search)
    corpus = corpus.with_aus(aus)
    reported_aus = tuple(au for au in aus if not recipe.labels.report or au in required_aus)
    first_name = next(iter(splits))
    learnt_aus = reported_aus if is_search else aus
    has_teacher = isinstance(recipe.plugin, Recogniser) and recipe.plugin.teacher is not None
    sizes = _format_sizes(
        corpus.with_aus(learnt_aus), corpus.with_aus(reported_aus), splits[first_name], has_teacher
    )
    split_label = f"{splitter.description}, {first_name}" if first_name else splitter.description
    log_info(f"Split {split_label}: {sizes} Device: {get_device_name()}.")

    def fit(job: Job) -> TrainingOutput:
        teacher_outputs = None
        if teacher := request.teacher:
            teacher_outputs = run_saved_teacher(
                teacher,
                lambda: request.load_corpus(teacher.card.geometry).crops,
                aus,
                job.directory / "teacher-outputs.npz",
            )
        data_by_split = {
            name: SplitData(
                recipe, corpus, split, request.present_from, base_model, teacher_outputs
            )
            for name, split in splits.items()
        }
        results = _train_splits(request, data_by_split, reported_aus, job, is_search)
        registered_name = _get_registered_split_name(splits)
        tests = {name: result.test for name, result in results.items() if result.test}
        scored_names = [name for name in list(splits)[: recipe.split.folds or 1] if name in tests]
        fitted, calibration, validation_metrics, _ = results[registered_name]
        job.run.log_parameters(merge_settings(fitted.parts))
        job.run.log_scores(validation_metrics)
        test, scored_on, tables = None, "", list(fitted.searches)
        if scored_names:
            test = Scorecard.concatenate([tests[name] for name in scored_names])
            scored_on = _describe_test_data(request, test, splitter)
            tables.append(test.to_table(f"Scores on the {scored_on}"))
            tables += create_intensity_tables("Intensities", {publisher.name: test})
            job.run.log_scores(compute_test_metrics(test))
            test_rows = np.concatenate([splits[name].test for name in scored_names])
            write_plots(job.artifact_directory, test, corpus.crops.select(test_rows))
            if base_model and set(base_model.card.aus) & set(test.aus):
                before = Scorecard.from_scorer(base_model.scorer, corpus.select(test_rows))
                tables.append(
                    create_before_after_table("Fine-tuning", base_model.name, before, test)
                )
        if excluded_count := int(splitter.base_training_mask.sum()):
            model_names = " or ".join(model.name for model in request.source_models)
            tables.append(_describe_exclusion(model_names, excluded_count, test is not None))
        if len(tests) > 1:
            tables.append(create_spread_table(tests))
        if recipe.published and scored_names:
            tables.append(
                create_published_table([tests[name] for name in scored_names], recipe.published)
            )
        test_images = test.to_sample_table() if test else corpus.samples[:0]
        write_csv(job.artifact_directory / "test-pictures.csv", test_images)
        write_text(job.artifact_directory / "report.txt", "\n\n".join(map(str, tables)))
        split = splits[registered_name]
        return TrainingOutput(
            fitted.network,
            corpus.select(np.concatenate([split.training, split.validation])),
            data_by_split[registered_name].create_task(fitted.aus).heads,
            fitted.parts,
            calibration,
            test,
            scored_on,
            card_updates={"recipe": format_best_recipe(recipe, fitted.parts)} if is_search else {},
            is_quantisable=True,
            tables=tables,
        )

    return run_training_job(
        request,
        publisher,
        corpus,
        fit,
        split_description=splitter.description,
        action="tune" if is_search else "train",
    )


def _create_splits(splitter: Splitter, config: SplitConfig, seed: int) -> dict[str, Split]:
    """Return the splits by name. A single split has the empty name."""
    splits = {}
    for repeat in range(config.repeats):
        name = f"repeat {repeat + 1}" if config.repeats > 1 else ""
        if config.folds:
            for number, split in enumerate(splitter.split_folds(config.folds, seed + repeat), 1):
                splits[f"{name} fold {number}".strip()] = split
        else:
            splits[name] = splitter.split_holdout(seed + repeat)
    if config.folds:
        splits["final"] = splitter.split_without_test(seed)
    return splits


def _get_registered_split_name(names: Collection[str]) -> str:
    """The choice is fixed in advance, since the best split would be chosen on test data."""
    return "final" if "final" in names else next(iter(names))


def _format_sizes(
    training_corpus: Corpus, test_corpus: Corpus, split: Split, has_teacher: bool
) -> str:
    """Count the samples that have a face, and a label for one of their corpus's AUs.

    A teacher supplies the labels that the training partition lacks.
    """

    def count_usable(corpus: Corpus, rows: Array, allow_unlabelled: bool = False) -> int:
        has_target = allow_unlabelled | ~np.isnan(corpus.labels).all(axis=1)
        return int((corpus.has_face & has_target)[rows].sum())

    sizes = (
        count_usable(training_corpus, split.training, allow_unlabelled=has_teacher),
        count_usable(training_corpus, split.validation),
        count_usable(test_corpus, split.test),
    )
    text = "{} to train, {} to validate and {} to test.".format(*sizes)
    if unused_count := len(split.training) + len(split.validation) + len(split.test) - sum(sizes):
        text += f" Another {unused_count} have no label or no face."
    return text


def _train_splits(
    request: TrainingRequest,
    data_by_split: dict[str, SplitData],
    aus: tuple[int, ...],
    job: Job,
    is_search: bool,
) -> dict[str, _SplitResult]:
    title = request.recipe.crop.region if is_search else request.recipe.model.name
    if job.workers.is_remote and not is_search:
        pending_names = [
            name for name in data_by_split if not (job.directory / name / _FETCHED_MARKER).exists()
        ]
        fit_arguments = [data_by_split[name].prepare_fit(title) for name in pending_names]
        checkpoints = job.workers.map(fit_to_checkpoints, fit_arguments, request.base_model)
        for name, files in zip(pending_names, checkpoints, strict=True):
            unpack_checkpoints(job.directory / name, files | {_FETCHED_MARKER: b""})

    def train_split(title: str, data: SplitData, job: Job) -> _SplitResult:
        fitted = (fit_searched_network if is_search else fit_recipe_network)(title, data, aus, job)
        calibration = data.fit_calibration(fitted.network, fitted.aus)
        scorer = data.create_scorer(fitted.network, calibration)
        test_corpus = data.corpus.select(data.split.test)
        return _SplitResult(
            fitted,
            calibration,
            compute_validation_metrics(fitted.network, data, fitted.aus),
            Scorecard.from_scorer(scorer, test_corpus.with_aus(aus)) if len(test_corpus) else None,
        )

    if len(data_by_split) == 1:
        return {"": train_split(title, data_by_split[""], job)}
    results = {}
    for name, data in data_by_split.items():
        is_discarded = name != _get_registered_split_name(data_by_split)
        with job.run.start_child(f"{title} {name}", is_discarded=is_discarded) as run:
            subjob = replace(job.create_subjob(name, seed=data.split.seed), run=run)
            run.log_parameters(subjob.parameters)
            results[name] = result = train_split(f"{title} {name}", data, subjob)
            run.log_parameters(merge_settings(result.fitted.parts))
            run.log_scores(result.validation_metrics | compute_test_metrics(result.test))
            run.prepend_description(
                f"This network {'was only scored, and is not' if is_discarded else 'is'} the model "
                f"that [the command's run]({job.run.url}) registered."
            )
            if test := result.test:
                log_info(
                    f"{title} {name}: test accuracy {test.compute_mean('accuracy_with_misses'):.4f}"
                )
    return results


def _describe_test_data(request: TrainingRequest, test: Scorecard, splitter: Splitter) -> str:
    fold_count = request.recipe.split.folds
    partition = f"{fold_count} folds" if fold_count else "test partition"
    sources = (request.datasets[index].name for index in sorted(set(test.metadata["source"])))
    return f"{partition} of {'+'.join(sources)}, split {splitter.description}"


def _describe_exclusion(base_model_name: str, sample_count: int, has_scores: bool) -> Table:
    title = (
        f"{sample_count} samples were kept out of the test partition, because {base_model_name} "
        "learnt from them, or from people of the same names."
    )
    advice = (
        "That leaves nothing to test on, so this model has no scores. If only the names are the "
        "same, set sources.1.population to any name."
    )
    return Table(title, (), [], [] if has_scores else [advice])
