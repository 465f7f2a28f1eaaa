"""One split of a corpus, as the examples, task and calibration of a network."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from faceexpr.arrays import Array, select_au_columns
from faceexpr.contracts import Examples, FaceModel, Generator, Recogniser, Task, TeacherOutputs
from faceexpr.data.corpus import Corpus
from faceexpr.data.splits import Split
from faceexpr.store.calibration import Calibration
from faceexpr.store.model_file import RecogniserModel
from faceexpr.store.recipes import Recipe
from faceexpr.store.scorer import Scorer
from faceexpr.support.backend import keras, predict_in_batches
from faceexpr.training.calibration import fit_platt_scaling, limit_false_positives
from faceexpr.training.trial import Specification


@dataclass(frozen=True)
class SplitData:
    recipe: Recipe
    corpus: Corpus
    split: Split
    present_from: int
    base_model: RecogniserModel | None = None
    # A saved teacher's outputs for each row and AU of `corpus`.
    teacher_outputs: TeacherOutputs | None = None

    def add_base_model_aus(self, aus: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted({*aus, *(self.base_model.card.aus if self.base_model else ())}))

    def select_intensity_aus(self, aus: tuple[int, ...]) -> tuple[int, ...]:
        """Return those of `aus` whose intensities the network learns."""
        plugin = self.recipe.plugin
        if not (isinstance(plugin, Recogniser) and plugin.learns_intensities):
            return ()
        inherited = self.base_model.card.graded if self.base_model else ()
        return tuple(au for au in aus if au in inherited or au in self._intensity_labelled_aus)

    def select_sided_aus(self, aus: tuple[int, ...]) -> tuple[int, ...]:
        """Return those of `aus` whose asymmetries the network learns."""
        plugin = self.recipe.plugin
        if not (isinstance(plugin, Recogniser) and plugin.learns_asymmetries):
            return ()
        inherited = self.base_model.card.sided_aus if self.base_model else ()
        return tuple(au for au in aus if au in inherited or self._has_asymmetric_examples(au))

    def _has_asymmetric_examples(self, au: int) -> bool:
        asymmetries = self.corpus.asymmetries
        return au in asymmetries and bool(np.nan_to_num(asymmetries[au][self.split.training]).any())

    @property
    def _intensity_labelled_aus(self) -> Array:
        """The AUs that have intensity labels in the training partition."""
        is_labelled = ~np.isnan(self.corpus.intensity_labels[self.split.training])
        return np.array(self.corpus.aus)[is_labelled.any(axis=0)]

    def create_task(self, aus: tuple[int, ...]) -> Task:
        geometry = self.recipe.crop.geometry
        identities = self.corpus.identities if isinstance(self.recipe.plugin, Generator) else ()
        is_graded, sided_aus = bool(self.select_intensity_aus(aus)), self.select_sided_aus(aus)
        return Task(geometry.height, geometry.width, aus, identities, is_graded, sided_aus)

    def create_specification(self, title: str, aus: tuple[int, ...]) -> Specification:
        assert isinstance(self.recipe.plugin, FaceModel)
        return Specification(title, self.recipe.plugin, self.create_task(aus), self.split.seed)

    def create_examples(self, aus: tuple[int, ...]) -> tuple[Examples, Examples]:
        """Return the training and the validation examples."""
        corpus, rows = self.corpus.with_aus(aus), self.split.training
        rows = rows[corpus.has_face[rows]]
        training = corpus.to_examples(rows)
        if not isinstance(self.recipe.plugin, Generator):
            unknown = np.full(len(corpus), np.nan)
            asymmetries = {
                au: corpus.asymmetries.get(au, unknown)[rows] for au in self.select_sided_aus(aus)
            }
            training = replace(
                training, intensities=corpus.intensity_labels[rows], asymmetries=asymmetries
            )
        if self.teacher_outputs:
            outputs = (
                select_au_columns(aus, values[rows], self.corpus.aus)
                for values in self.teacher_outputs
            )
            training = replace(training, teacher_outputs=TeacherOutputs(*outputs))
        training = training.keeping_labels(self.recipe.labels.keep_labelled, self.split.seed)
        if self.base_model:
            self._add_pseudo_labels(self.base_model, training, aus)
        return training, corpus.to_examples(self.select_validation_rows(aus))

    def prepare_fit(self, title: str) -> tuple[Specification, Examples, Examples]:
        """Return the arguments of `fit_network` for all AUs of the corpus and the base model."""
        aus = self.add_base_model_aus(self.corpus.aus)
        return self.create_specification(title, aus), *self.create_examples(aus)

    def _add_pseudo_labels(
        self, base_model: RecogniserModel, training: Examples, aus: tuple[int, ...]
    ) -> None:
        """Fill missing labels with the base model's outputs, which prevents forgetting."""
        card = base_model.card

        @cache
        def predict_heads() -> dict[str, Array]:
            return card.heads.split(predict_in_batches(base_model.network, training.crops))

        for column, au in enumerate(card.aus):
            if au not in self.corpus.aus:
                training.labels[:, aus.index(au)] = predict_heads()["scores"][:, column]
            if au in card.graded and au not in self._intensity_labelled_aus:
                training.intensities[:, aus.index(au)] = predict_heads()["intensities"][:, column]
        for column, au in enumerate(card.sided_aus):
            if not self._has_asymmetric_examples(au):
                training.asymmetries[au][:] = predict_heads()["asymmetries"][:, column]

    def select_validation_rows(self, aus: tuple[int, ...]) -> Array:
        """Return the validation rows with a face. Only a generator keeps unlabelled ones."""
        rows = self.split.validation
        has_labels = ~np.isnan(self.corpus.with_aus(aus).labels[rows]).all(axis=1)
        is_usable = self.corpus.has_face[rows] & (
            has_labels | isinstance(self.recipe.plugin, Generator)
        )
        return np.asarray(rows[is_usable])

    def fit_calibration(self, network: keras.Model, aus: tuple[int, ...]) -> Calibration:
        """Fit on the validation partition. AUs without labels keep the base model's."""
        validation = self.corpus.with_aus(aus).to_examples(self.select_validation_rows(aus))
        outputs = self.create_task(aus).heads.split(predict_in_batches(network, validation.crops))[
            "scores"
        ]
        lines = {
            au: fit_platt_scaling(validation.labels[:, column], outputs[:, column])
            for column, au in enumerate(aus)
        }
        if (limit := self.recipe.labels.max_false_positive_rate) is not None:
            lines = limit_false_positives(lines, validation, outputs, limit)
        if self.base_model:
            base_parameters = self.base_model.calibration.lines
            lines |= {au: line for au, line in base_parameters.items() if au not in self.corpus.aus}
        return Calibration(
            lines=lines, graded=self.select_intensity_aus(aus), present_from=self.present_from
        )

    def create_scorer(self, network: keras.Model, calibration: Calibration) -> Scorer:
        heads = self.create_task(tuple(calibration.lines)).heads
        return Scorer(
            self.recipe.crop.geometry, partial(predict_in_batches, network), heads, calibration
        )
