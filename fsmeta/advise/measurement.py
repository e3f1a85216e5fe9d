"""Measure the advice: repeat the whole selection inside outer folds, and score it on their test rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from fsmeta.advise.intervals import choose_best_model, compute_half_width, compute_min_error, round_score
from fsmeta.advise.model_context import ModelContext
from fsmeta.advise.schema import BestModel, Measurement
from fsmeta.data.encoding import MAX_DUMMIES
from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.row_data import RowData
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.jackknife import FoldJackknife, estimate_mean
from fsmeta.evaluation.scoring import Scorer
from fsmeta.evaluation.subset_model import SubsetModel
from fsmeta.exceptions import InputError
from fsmeta.failure import Failure

# The work allowed for measuring, in the units of `ModelContext.estimate_fit_seconds`, shared among the models.
TOTAL_COST_LIMIT, MIN_COST_LIMIT_PER_MODEL = 24.0, 3.0
MIN_TRAINING_ROWS, MAX_TEST_ROWS, MAX_ENCODED_CELLS = 400, 10_000, 8_000_000


class Subsets(NamedTuple):
    """One model's subsets for one training set, as indices among the columns that selection sees."""

    advised: np.ndarray
    # The subset that would be advised if columns had to be dropped. It sets the interval's width, which folds that
    # keep all columns would otherwise shrink to zero.
    forced: np.ndarray | None = None
    smallest: np.ndarray | None = None  # The smallest subset that is forecast to be within the tolerance.


class FoldResult(NamedTuple):
    """One model's `FoldJackknife` scores, by "baseline", "constant" or field of `Subsets`, and by use of suspects."""

    scores: dict[tuple[str, bool], np.ndarray]
    row_count: int
    subsets: Subsets


class Measurer:
    """Scores subsets of the `selectable` columns of `full_set`, without and with the other columns, the suspects."""

    def __init__(
        self, full_set: TrainingSet, selectable: np.ndarray, contexts: Sequence[ModelContext], scorer: Scorer, seed: int
    ) -> None:
        self.full_set, self.selectable, self.scorer, self.seed = full_set, selectable, scorer, seed
        self.suspects = np.setdiff1d(np.arange(full_set.width), selectable)
        self.contexts = {context.name: context for context in contexts}
        self.fold_results: dict[str, dict[int, FoldResult]] = {name: {} for name in self.contexts}
        self.test_results: dict[str, FoldResult] = {}
        self.failures: dict[str, str] = {}  # Why a model is not measured.
        self.test_failures: dict[str, str] = {}  # Apart from `failures`, so that the test set affects no choice.
        self.row_limits: dict[str, int] = {}  # For the models that are measured on fewer training rows.
        self.test_row_limits: dict[str, int] = {}
        self.test_overlap = 1.0
        encoded_width = full_set.columns.n_levels.clip(1, MAX_DUMMIES).sum()
        self._max_rows = max(int(MAX_ENCODED_CELLS // encoded_width), MIN_TRAINING_ROWS)

    def plan_folds(self, splits: Sequence[Split], names: Sequence[str]) -> None:
        """Limit the training rows of the models `names` to what their work allows. The others are not measured."""
        tested = np.concatenate([split.test for split in splits])
        self.test_overlap = len(tested) / len(np.unique(tested))
        row_count = max(len(split.train) for split in splits)
        fit_count = len(splits) * (4 if len(self.suspects) else 2)
        for name in self.contexts:
            if name not in names or (limit := self._find_row_limit(name, row_count, fit_count)) is None:
                self.failures[name] = "its fits would exceed the work limit"
            elif limit < row_count:
                self.row_limits[name] = limit

    def score_split(
        self, split: Split, fold_count: int, select: Callable[[TrainingSet], Mapping[str, Subsets]]
    ) -> dict[str, FoldResult]:
        """Call `select` on the split's training rows, and score its subsets on the test rows. Thread-safe."""
        test_indices = self._subsample_indices(split.test, min(MAX_TEST_ROWS, self._max_rows))
        test_rows = self.full_set.rows._replace(y=self.full_set.y).take_rows(test_indices)
        get_train = cache(lambda limit: self.full_set.take_rows(self._subsample_indices(split.train, limit)))
        train = get_train(self._max_rows)
        if train.has_constant_target:
            return {}
        try:
            subsets = select(train.take_columns(self.selectable) if len(self.suspects) else train)
        except InputError as error:  # Such as training rows that are too few to split again.
            self.failures |= dict.fromkeys(self.contexts, f"selection failed in a fold: {error}".rstrip("."))
            return {}
        trains = {name: get_train(self.row_limits.get(name, self._max_rows)) for name in subsets}
        features = self.full_set.columns.take_rows(test_indices)
        return self._score_models(subsets, trains, features, test_rows, fold_count, self.failures)

    def score_test_set(self, features: FeatureMatrix, rows: RowData, subsets: Mapping[str, Subsets]) -> None:
        """Fit the final `subsets` on all the training rows that the work limit allows, and score the test set."""
        indices = np.arange(self.full_set.n_rows)
        get_train = cache(lambda limit: self.full_set.take_rows(self._subsample_indices(indices, limit)))
        limits = {name: self._find_row_limit(name, len(indices), fit_count=2) for name in subsets}
        trains = {name: get_train(limit or MIN_TRAINING_ROWS) for name, limit in limits.items()}
        self.test_row_limits = {name: train.n_rows for name, train in trains.items() if train.n_rows < len(indices)}
        self.test_results = self._score_models(subsets, trains, features, rows, 1, self.test_failures)

    def has_all_rows(self, name: str) -> bool:
        return name not in self.row_limits

    def count_dropped_columns(self, name: str, role: str) -> int:
        """Return the mean number of columns that the subsets `role` dropped in the folds, rounded down."""
        sizes = [len(getattr(result.subsets, role)) for result in self.fold_results[name].values()]
        return int(len(self.selectable) - np.mean(sizes))

    def is_above_constant(self, name: str) -> bool:
        """Return whether the advice to drop columns scored higher than a prediction that uses no column."""
        scores = [result.scores for result in self.fold_results[name].values()]
        return estimate_mean([each["advised", False] - each["constant", False] for each in scores]).mean > 0

    def summarize_folds(self, name: str, role: str) -> Measurement | None:
        """Compare the subsets `role` with all columns over the folds. The role "baseline" means keeping all."""
        results = [] if name in self.failures else list(self.fold_results[name].values())
        return self._summarize_results(results, role, self.test_overlap)

    def summarize_test_set(self, name: str, role: str) -> Measurement | None:
        measurement = self._summarize_results([self.test_results[name]] if name in self.test_results else [], role, 1.0)
        without_suspects = measurement and measurement.without_suspects
        return measurement and replace(
            measurement, source="test", without_suspects=without_suspects and replace(without_suspects, source="test")
        )

    def choose_best_model(self, roles: Mapping[str, str]) -> BestModel | None:
        """Choose among the models in `roles` by their scores, without suspects, on the folds that they share."""
        if not (roles and (folds := set.intersection(*(set(self.fold_results[name]) for name in roles)))):
            return None
        scores = {
            name: [self.fold_results[name][fold].scores[role, False] for fold in sorted(folds)]
            for name, role in roles.items()
        }
        row_count = min(self.fold_results[name][max(folds)].row_count for name in roles)
        min_error = compute_min_error(self.scorer, row_count)
        best = choose_best_model(scores, self.scorer.sign, self.seed, self.scorer.max_score, min_error)
        return best if np.isfinite([best.score, *best.interval]).all() else None

    def _find_row_limit(self, name: str, row_count: int, fit_count: int) -> int | None:
        cost_limit = max(TOTAL_COST_LIMIT / len(self.contexts), MIN_COST_LIMIT_PER_MODEL)
        context, limit = self.contexts[name], min(row_count, self._max_rows)
        while (
            cost := fit_count * context.estimate_fit_seconds(self.full_set, limit, self.full_set.width)
        ) > cost_limit:
            if limit <= MIN_TRAINING_ROWS:  # Fewer rows would measure another problem, so some excess is accepted.
                return limit if cost <= 3 * cost_limit else None
            limit = max(limit * 3 // 4, MIN_TRAINING_ROWS)
        return limit

    def _subsample_indices(self, indices: np.ndarray, limit: int) -> np.ndarray:
        return indices[self.full_set.task.subsample_indices(self.full_set.y[indices], limit, self.seed)]

    def _score_models(
        self,
        subsets: Mapping[str, Subsets],
        trains: Mapping[str, TrainingSet],
        features: FeatureMatrix,
        rows: RowData,
        fold_count: int,
        failures: dict[str, str],  # Receives the reason for each model that fails.
    ) -> dict[str, FoldResult]:
        jackknife, results = FoldJackknife(rows, self.full_set.task, self.scorer, fold_count, self.seed), {}
        for name, train in trains.items():
            try:
                scores = self._score_subsets(self.contexts[name], subsets[name], train, features, jackknife)
                results[name] = FoldResult(scores, len(rows.y) + (train.n_rows if fold_count > 1 else 0), subsets[name])
            except Exception as error:
                failures[name] = Failure.from_exception(error).reason
        return results

    def _score_subsets(
        self, context: ModelContext, subsets: Subsets, train: TrainingSet, test: FeatureMatrix, jackknife: FoldJackknife
    ) -> dict[tuple[str, bool], np.ndarray]:
        @cache
        def score_columns(columns: tuple[int, ...]) -> np.ndarray:
            model = SubsetModel(clone(context.estimator), train, np.array(columns, int), self.full_set.n_classes)
            return jackknife.score_predictions(model.predict_rows(test))

        roles = {"baseline": np.arange(len(self.selectable))} | subsets._asdict()
        indices = {(role, False): self.selectable[subset] for role, subset in roles.items() if subset is not None}
        if len(self.suspects):
            indices |= {(role, True): np.union1d(columns, self.suspects) for (role, _), columns in indices.items()}
        if subsets.forced is not None:
            indices["constant", False] = np.arange(0)
        return {key: score_columns(tuple(columns.tolist())) for key, columns in indices.items()}

    def _summarize_results(self, results: list[FoldResult], role: str, test_overlap: float) -> Measurement | None:
        if not results or (role, False) not in results[0].scores:
            return None
        without_suspects = self._compare_scores(results, role, False, test_overlap)
        if not (without_suspects and len(self.suspects)):
            return without_suspects
        with_suspects = self._compare_scores(results, role, True, test_overlap)
        return with_suspects and replace(with_suspects, without_suspects=without_suspects)

    def _compare_scores(
        self, results: list[FoldResult], role: str, has_suspects: bool, test_overlap: float
    ) -> Measurement | None:
        width_role = "forced" if role == "advised" and ("forced", has_suspects) in results[0].scores else role
        baselines, scores, width_scores = (
            [result.scores[key, has_suspects] for result in results] for key in ("baseline", role, width_role)
        )
        baseline, difference = estimate_mean(baselines), estimate_mean(_subtract_scores(scores, baselines)).mean
        row_count = max(result.row_count for result in results)
        min_error = 0.0 if role == "baseline" else compute_min_error(self.scorer, row_count)
        half_width = compute_half_width(_subtract_scores(width_scores, baselines), test_overlap, min_error)
        if not np.isfinite([baseline.mean, difference, half_width]).all():
            return None
        baseline_score, difference = self.scorer.sign * baseline.mean, self.scorer.sign * difference
        return Measurement(
            self.scorer.name,
            round_score(baseline_score),
            round_score(baseline_score + difference),
            round_score(difference),
            (round_score(difference - half_width), round_score(difference + half_width)),
            row_count,
            len(baseline.fold_values),
        )


def _subtract_scores(scores: list[np.ndarray], baselines: list[np.ndarray]) -> list[np.ndarray]:
    return [score - baseline for score, baseline in zip(scores, baselines, strict=True)]
