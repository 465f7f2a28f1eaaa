"""Build derived data sets and train models on demand, in a working directory."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import faceexpr
from faceexpr.store.model_file import bundled_models
from faceexpr.store.recipes import flatten_overrides
from faceexpr.support.errors import FaceExprError
from faceexpr.support.progress import log_info

type DatasetBuilder = Callable[[Workspace, Path], None]  # It fills the directory that it is given.

_COMPLETION_MARKER = ".complete"


@dataclass(frozen=True)
class ModelBuild:
    """How to train the model whose recipe in `pipelines/` has the same name."""

    # Each `--data` source: a path that starts with a derived data set's name, or else is relative
    # to the data directory.
    sources: tuple[str, ...]
    prerequisites: tuple[str, ...] = ()  # Models that the recipe names, and that are not bundled.
    base_model: str | None = None  # The model that is fine-tuned, which is not bundled.
    overrides: Mapping[str, Any] = field(default_factory=dict)  # Recipe keys, as for `--set`.


@dataclass(frozen=True)
class Workspace:
    """Reads from `data_directory`, and writes only to `work_directory`, which is also a project."""

    data_directory: Path
    work_directory: Path
    dataset_builders: Mapping[str, DatasetBuilder]
    model_builds: Mapping[str, ModelBuild]
    max_subjects: int | None = None  # Limits rendered data sets, for a quick trial.

    def limit_subject_count(self, subject_count: int) -> int:
        return min(subject_count, self.max_subjects or subject_count)

    def get_source(self, name: str) -> Path:
        """Return the path of a source. A derived data set is built unless it is complete."""
        dataset_name = Path(name).parts[0]
        if dataset_name not in self.dataset_builders:
            if not (path := self.data_directory / name).exists():
                raise FaceExprError(f"--data must contain {name}, and {path} does not exist.")
            return path
        suffix = f"-{self.max_subjects}-subjects" if self.max_subjects else ""
        root = self.work_directory / f"datasets{suffix}"
        directory = root / dataset_name
        if not (directory / _COMPLETION_MARKER).exists():
            log_info(f"Building {directory}.")
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            self.dataset_builders[dataset_name](self, directory)
            (directory / _COMPLETION_MARKER).touch()
        return root / name

    def get_model(self, name: str) -> Path:
        """Return the file of a model that is not bundled, after training it if it is missing."""
        path = self.get_model_path(name)
        return path if path.exists() else self.train_model(name)

    def get_model_path(self, name: str) -> Path:
        return self.work_directory / f"{name}.keras"

    def train_model(self, name: str, settings: Sequence[str] = ()) -> Path:
        """Train the model `name` with `settings` of the form KEY=VALUE, and return its file."""
        build = self.model_builds[name]
        sources = list(map(self.get_source, build.sources))
        for prerequisite in build.prerequisites:
            self.get_model(prerequisite)
        self.work_directory.mkdir(parents=True, exist_ok=True)
        result = faceexpr.train(
            sources,
            recipe=name,
            from_model=self.get_model(build.base_model) if build.base_model else None,
            set={**build.overrides, **flatten_overrides(settings)},
            name=f"rebuilt-{name}" if name in bundled_models() else name,
            output=self.get_model_path(name),
            force=True,
            project=self.work_directory,
        )
        print(result)
        return self.get_model_path(name)
