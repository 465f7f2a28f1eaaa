"""`train` and `tune`: from labelled images to a scored and registered model."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from faceexpr.api.model_loading import ModelName, load_recogniser, validate_model_name
from faceexpr.api.trainers import TRAINERS, validate_for_kind
from faceexpr.coding.annotations import CodeChoice
from faceexpr.contracts import Recogniser
from faceexpr.evaluation.comparisons import BeforeAfterTable, create_comparison_table
from faceexpr.faces.region import PersonSpec
from faceexpr.facs.action_units import SMILE, AUSpec, format_aus
from faceexpr.outputs.writing import Outputs
from faceexpr.registry import installed
from faceexpr.runs.project import Project
from faceexpr.store.model_card import ModelKind
from faceexpr.store.model_file import RecogniserModel
from faceexpr.store.recipes import Overrides, flatten_overrides, load_recipe, reject_unused_keys
from faceexpr.support.arguments import AnyPath, as_list
from faceexpr.support.backend import get_device_name
from faceexpr.support.errors import FaceExprError
from faceexpr.support.workers import open_workers
from faceexpr.training.fine_tuning import create_fine_tuning_overrides, validate_fine_tuning_recipe
from faceexpr.training.model_registration import Publisher, TrainedModel
from faceexpr.training.recalibration import recalibrate
from faceexpr.training.request import TrainingRequest, create_training_request, get_model_kind
from faceexpr.training.search import create_search_plan
from faceexpr.training.train_recogniser import train_recogniser

_UNUSED_BY_CALIBRATION = (
    "model",
    "quantise",
    "split.folds",
    "split.repeats",
    "split.test",
    "split.validation",
)


class TrainingResult(TrainedModel):
    """The result of `train` and `tune`. Printing it gives the command line's report."""

    def __repr__(self) -> str:
        name, usage = self.model.name, TRAINERS[self.model.card.kind].usage
        lines = [f"Trained on the {get_device_name()}, and registered as {name}."]
        if all(table.has_improved for table in self.tables if isinstance(table, BeforeAfterTable)):
            lines.append(f"To use it:       faceexpr {usage} {shlex.quote(name)}")
        lines.append("To compare runs: faceexpr ui")
        return "\n\n".join([*map(str, self.tables), "\n".join(lines)])


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_inputs`: a `tune` result for each input region."""

    results: dict[str, TrainingResult]

    def __repr__(self) -> str:
        tests = {name: result.test for name, result in self.results.items() if result.test}
        table = create_comparison_table("The inputs on the same test data", tests)
        return "\n\n".join(map(str, [*self.results.values(), table]))


def tune(
    input: str | None = None,
    data: AnyPath | Iterable[AnyPath] | None = None,
    *,
    au: AUSpec = None,
    person: PersonSpec = None,
    code: CodeChoice = None,
    recipe: AnyPath | None = None,
    set: Overrides = None,
    name: str | None = None,
    output: AnyPath | None = None,
    objective: str | None = None,
    strategy: str | None = None,
    joint: bool = False,
    split: str | None = None,
    subject: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    project: AnyPath = ".",
) -> TrainingResult:
    """Search an architecture, train the best one, score it once and register it.

    Each AU gets its own search and network, unless `joint` asks for one that scores them all.
    """
    options = {
        "crop.region": input,
        "search.objective": objective,
        "search.strategy": strategy,
        "search.joint": joint or None,
        **_to_split_overrides(split, subject, folds, repeats, seed),
    }
    overrides = _merge_overrides(set, au, options)
    config = load_recipe(recipe or ("compact" if joint else "quick"), overrides)
    if (kind := get_model_kind(config.plugin)) is not ModelKind.RECOGNISER:
        raise FaceExprError(
            f"{config.model.name} is {kind.noun_phrase}. Use `faceexpr train` for it."
        )
    if not config.search.space:
        raise FaceExprError("This recipe has no search.space to tune. Use `faceexpr train`.")
    search_strategy = installed().load("searches", config.search.strategy)()
    trial_count = search_strategy.oracle(create_search_plan(config)).max_trials or 0
    if trial_count > config.search.max_trials:
        reason = f"the {config.search.strategy} search needs {trial_count} trials"
        reject_unused_keys(overrides, ["search.max_trials"], reason)
    aus = au or config.labels.aus or (None if config.search.joint else SMILE)
    request = create_training_request(config, data, aus, None, overrides, person, code)
    request = replace(request, teacher=_load_teacher(request, project))
    publisher = _create_publisher(request, name, config.crop.region, output, force, project)
    with open_workers(cluster) as workers:
        trained = train_recogniser(replace(request, workers=workers), publisher, is_search=True)
    return TrainingResult(**vars(trained))


def compare_inputs(
    inputs: Sequence[str] = ("mouth", "face"),
    data: AnyPath | Iterable[AnyPath] | None = None,
    *,
    au: AUSpec = None,
    person: PersonSpec = None,
    code: CodeChoice = None,
    recipe: AnyPath | None = None,
    set: Overrides = None,
    name: str | None = None,
    output: AnyPath | None = None,
    objective: str | None = None,
    strategy: str | None = None,
    joint: bool = False,
    split: str | None = None,
    subject: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    project: AnyPath = ".",
) -> Comparison:
    """Run `tune` with the same options and split for each input."""
    results = {}
    for region in inputs:
        results[region] = tune(
            region,
            data,
            au=au,
            person=person,
            code=code,
            recipe=recipe,
            set=set,
            name=name and f"{name}-{region}",
            output=output and Path(output).with_stem(f"{Path(output).stem}-{region}"),
            objective=objective,
            strategy=strategy,
            joint=joint,
            split=split,
            subject=subject,
            folds=folds,
            repeats=repeats,
            seed=seed,
            cluster=cluster,
            force=force,
            project=project,
        )
    return Comparison(results)


def train(
    data: AnyPath | Iterable[AnyPath] | None = None,
    *,
    input: str | None = None,
    au: AUSpec = None,
    person: PersonSpec = None,
    code: CodeChoice = None,
    recipe: AnyPath | None = None,
    set: Overrides = None,
    name: str | None = None,
    output: AnyPath | None = None,
    from_model: ModelName | None = None,
    calibrate_only: bool = False,
    split: str | None = None,
    subject: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    project: AnyPath = ".",
) -> TrainingResult:
    """Train a recipe's model as it stands, or fine-tune `from_model`, and register the result.

    Fine-tuning uses `recipe`, or else a shorter form of `from_model`'s own training.
    `input` is the part of the face to crop, as in the recipe key `crop.region`.
    `calibrate_only` keeps `from_model`'s network, and fits only where each AU starts to be present.
    """
    base_model = load_recogniser(from_model, project) if from_model else None
    inherited = create_fine_tuning_overrides(base_model) if base_model else None
    options = {"crop.region": input, **_to_split_overrides(split, subject, folds, repeats, seed)}
    overrides = _merge_overrides(set, au, options)
    config = load_recipe(recipe or "compact", None if recipe else inherited, overrides)
    reject_unused_keys(overrides, ["search"], "only `faceexpr tune` searches")
    if calibrate_only:
        if not base_model:
            raise FaceExprError("--calibrate-only needs --from MODEL.")
        if cluster or recipe:
            option = "--cluster" if cluster else "--recipe"
            raise FaceExprError(f"--calibrate-only trains no network, so it takes no {option}.")
        reject_unused_keys(overrides, _UNUSED_BY_CALIBRATION, "--calibrate-only trains no network")
    if base_model and config.crop.geometry != base_model.card.geometry:
        reject_unused_keys(overrides, ["crop"], "a fine-tuned model keeps its crop")
    if base_model and recipe:
        validate_fine_tuning_recipe(config, base_model)
    kind = get_model_kind(config.plugin)
    validate_for_kind(kind, config, [*overrides, "--au"] if as_list(au) else overrides, cluster)
    train_model, name_suffix = TRAINERS[kind].train, Path(recipe or "compact").stem
    if calibrate_only:
        train_model, name_suffix = recalibrate, "calibrated"
    elif base_model:
        name_suffix = "fine-tuned"
    request = create_training_request(config, data, au, base_model, overrides, person, code)
    request = replace(request, teacher=_load_teacher(request, project))
    publisher = _create_publisher(request, name, name_suffix, output, force, project)
    with open_workers(cluster) as workers:
        return TrainingResult(**vars(train_model(replace(request, workers=workers), publisher)))


def _load_teacher(request: TrainingRequest, project: AnyPath) -> RecogniserModel | None:
    """Return the saved recogniser that the recipe's `teacher` names, if it names one."""
    plugin = request.recipe.plugin
    if not (isinstance(plugin, Recogniser) and isinstance(plugin.teacher, str)):
        return None
    teacher = load_recogniser(plugin.teacher, project)
    if not set(teacher.card.aus) & set(request.aus):
        raise FaceExprError(
            f"The teacher must score one of {format_aus(request.aus)}, and {teacher.name} scores "
            f"{format_aus(teacher.card.aus)}."
        )
    return teacher


def _create_publisher(
    request: TrainingRequest,
    name: str | None,
    name_suffix: str,
    output: AnyPath | None,
    force: bool,
    project: AnyPath,
) -> Publisher:
    if name is not None:
        validate_model_name(name)
    name = name or re.sub(r"[^\w+-]+", "-", f"{request.datasets[0].name}-{name_suffix}").strip("+-")
    outputs = Outputs("model", [request.base_model.path] if request.base_model else [], force)
    return Publisher(
        Project(project), name, outputs, outputs.check(output, {".keras"}) if output else None
    )


def _to_split_overrides(
    split: str | None, subject: str | None, folds: int | None, repeats: int | None, seed: int | None
) -> dict[str, Any]:
    values = {"by": split, "subject": subject, "folds": folds, "repeats": repeats}
    return {f"split.{key}": value for key, value in values.items()} | {"seed": seed}


def _merge_overrides(set: Overrides, au: AUSpec, options: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe keys that `--set` and `options` change. None means an unset option."""
    overrides = flatten_overrides(set)
    for key, value in options.items():
        if value is not None and overrides.setdefault(key, value) != value:
            raise FaceExprError(f"{key} is given twice, as {value} and as {overrides[key]}.")
    if as_list(au):
        reject_unused_keys(overrides, ["labels.aus"], "--au chooses the AUs")
    return overrides
