"""Cross-validate the subsets along some paths, against all columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fsmeta.advise.intervals import Difference, estimate_difference, round_score
from fsmeta.advise.models import RequestedModel, get_final_step
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import Point
from fsmeta.advise.search.paths import Path, SelectorSpec, make_path
from fsmeta.advise.search.plan import SearchPlan
from fsmeta.advise.search.rare_effects import can_learn_rare_effects, find_rare_effects
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import FitError, SubsetEvaluator
from fsmeta.exceptions import InputError

LEAD_CONFIDENCE = 0.99  # That a model beats a constant. It is high, since every size is a chance to pass.
RARE_EFFECT_STEP = 0.05  # Of the size.


@dataclass(eq=False)
class Curve:
    """The results along one way of ordering the columns."""

    selector: str
    settings: Mapping[str, Any]
    points: dict[int, CurvePoint | None] = field(default_factory=dict)  # By size; None for a failure.


class CurvePoint(NamedTuple):
    curve: Curve
    size: int  # The number of columns beside the required ones, or a measure of their cost.
    gain: Difference  # Over all columns.
    differences: Sequence[np.ndarray] = ()  # From all columns, by fold, with the jackknife's replicates.


class SizeSearch:
    def __init__(self, train: TrainingSet, problem: SelectionProblem, model: RequestedModel, plan: SearchPlan) -> None:
        """Fit all columns in the initial folds of `plan`. Raise InputError if that fails."""
        self.train, self.problem, self.model, self.plan = train, problem, model, plan
        self.failures: list[str] = []
        self._paths: dict[Curve, list[Path]] = {}  # By fold. They hold rows, which a curve must not keep in memory.
        self.splits = plan.initial_splits
        self._options = {"fold_count": max(len(self.splits), 2), "seed": problem.seed, "has_importances": True}
        self._evaluators = list(map(self._make_evaluator, self.splits))
        self._final_evaluator = SubsetEvaluator(train, None, train.n_classes, problem.scorer, has_importances=True)
        self._mapper, all_columns = problem.get_mapper(model), np.arange(train.width)
        try:
            self._score_baseline()
        except FitError as error:
            raise make_unfittable_error(model.name, error) from None
        self.has_importances = self._evaluators[0].evaluate_subset(model.estimator, all_columns).importances is not None

    @property
    def tested_rows(self) -> np.ndarray:
        return np.concatenate([split.test for split in self.splits])

    @property
    def fit_count(self) -> int:
        return sum(evaluator.fit_count for evaluator in (*self._evaluators, self._final_evaluator))

    @property
    def lead(self) -> float:
        """The largest gain over a constant prediction of any subset so far; 0 unless one is beyond chance."""
        if not self._leads:  # The metric is undefined for a constant.
            return np.inf
        is_shown = any(lead.compute_lower_bound(LEAD_CONFIDENCE) > 0 for lead in self._leads)
        return max(lead.mean for lead in self._leads) if is_shown else 0.0

    def make_curves(self, selectors: Sequence[SelectorSpec], max_count: int) -> list[Curve]:
        """Make curves for the first `max_count` of `selectors`, each a name and settings, that take these rows."""
        curves: list[Curve] = []
        for name, settings in selectors:
            try:
                paths = [self._make_path(name, settings, each) for each in self._evaluators]
                curves.append(Curve(name, settings))
                self._paths[curves[-1]] = paths
            except InputError as error:
                self.failures.append(f"{name}: {error}")
            if len(curves) == max_count:
                break
        return curves

    def add_fold(self, curves: Sequence[Curve]) -> bool:
        """Add the next fold of the plan, and remove the points of `curves`. Return False if there is none to add."""
        if len(self.splits) == len(self.plan.splits):
            return False
        evaluator = self._make_evaluator(split := self.plan.splits[len(self.splits)])
        try:
            evaluator.evaluate_subset(self.model.estimator, np.arange(self.train.width))
            paths = [self._make_path(curve.selector, curve.settings, evaluator) for curve in curves]
        except (FitError, InputError) as error:
            self.failures.append(f"fold {len(self.splits) + 1}: {error}")
            return False
        self.splits, self._evaluators = [*self.splits, split], [*self._evaluators, evaluator]
        for curve, path in zip(curves, paths, strict=True):
            self._paths[curve], curve.points = [*self._paths[curve], path], {}
        self._score_baseline()
        return True

    def select_subsets(self, curve: Curve, size: int) -> list[np.ndarray]:
        """Return the subset of `size` in each fold."""

        def select_subset(path: Path, evaluator: SubsetEvaluator) -> np.ndarray:
            return self.problem.space.take_sized_prefix(path.rank_columns(size), size, evaluator.train)

        return list(self._mapper(select_subset, self._paths[curve], self._evaluators))

    def score_size(self, curve: Curve, size: int) -> CurvePoint | None:
        """Score the subsets of `size` in every fold. If any fails, record the failure and return None."""
        try:
            scores = self._score_subsets(self.select_subsets(curve, size))
            differences = list(map(np.subtract, scores, self._baseline, strict=True))
            curve.points[size] = CurvePoint(curve, size, self._estimate_gain(differences, None), differences)
        except (FitError, InputError) as error:
            subset = "a subset" if self.problem.space.is_sized_by_cost else f"{size:,} columns"
            self.failures.append(f"{subset} by {curve.selector}: {error}")
            curve.points[size] = None
        return curve.points[size]

    def select_final_subset(self, point: CurvePoint, tolerance: float | None) -> tuple[np.ndarray, int] | None:
        """Select from all rows as `point` did in each fold, and also return the size. A failure gives None.

        With a `tolerance`, the subset extends along the order to the last column with a rare effect that may exceed it.
        """
        curve, space = point.curve, self.problem.space
        try:  # Where one fold may be enough, ordering again would add up to as much as the search costs.
            path = self._paths[curve][0]
            if self.plan.is_multifold:
                path = self._make_path(curve.selector, curve.settings, self._final_evaluator)
            subset = space.take_sized_prefix(path.rank_columns(point.size), point.size, self.train)
            rare = self._find_rare_effects(subset, tolerance) if tolerance is not None else subset[:0]
            size = point.size
            while not np.isin(rare, subset).all() and size < space.get_search_size(self.train.n_rows):
                size += 1 + int(size * RARE_EFFECT_STEP)
                subset = space.take_sized_prefix(path.rank_columns(size), size, self.train)
            return subset, size
        except (FitError, InputError) as error:
            self.failures.append(f"{curve.selector} on all rows: {error}")
            return None

    def describe_curve(self, curve: Curve) -> list[Point]:
        """Return the gain over all columns at each size, with the mean column count and cost of the folds' subsets."""
        space, all_columns = self.problem.space, np.arange(self.train.width)
        points = {len(all_columns): Point("none", len(all_columns), 0.0, 0.0, 0.0, space.compute_cost(all_columns))}
        for point in (point for point in curve.points.values() if point and np.isfinite(point.gain.half_width)):
            subsets = self.select_subsets(curve, point.size)
            count, cost = (np.mean(list(map(measure, subsets))) for measure in (len, space.compute_cost))
            gain, interval = round_score(point.gain.mean), point.gain.get_interval(1)
            points.setdefault(round(count), Point(curve.selector, round(count), gain, *interval, round_score(cost)))
        return [points[count] for count in sorted(points)]

    def _find_rare_effects(self, subset: np.ndarray, tolerance: float) -> np.ndarray:
        """Omit those that the model cannot learn, or does not use."""
        if not can_learn_rare_effects(get_final_step(self.model.estimator)):
            return subset[:0]
        min_fraction = tolerance / self.problem.scorer.scale / (1 - self.train.task.chance_score)
        rare = find_rare_effects(self.train, subset, min_fraction, self.problem.seed)
        if len(rare) and self.has_importances:
            extended = np.union1d(subset, rare)
            importances = self._final_evaluator.evaluate_subset(self.model.estimator, extended).importances
            return rare if importances is None else np.intersect1d(rare, extended[importances > 0])
        return rare

    def _make_evaluator(self, split: Split) -> SubsetEvaluator:
        return SubsetEvaluator.from_split(self.train, split, self.problem.scorer, **self._options)

    def _make_path(self, name: str, settings: Mapping[str, Any], evaluator: SubsetEvaluator) -> Path:
        return make_path(name, settings, evaluator, self.model.estimator, self.problem.space, self.problem.seed)

    def _score_baseline(self) -> None:
        self._leads: list[Difference] = []
        self._baseline = self._score_subsets([np.arange(self.train.width)] * len(self.splits))

    def _score_subsets(self, subsets: Sequence[np.ndarray]) -> list[np.ndarray]:
        def score_subset(evaluator: SubsetEvaluator, subset: np.ndarray) -> np.ndarray:
            return evaluator.evaluate_subset(self.model.estimator, subset).scores

        scores = list(self._mapper(score_subset, self._evaluators, subsets))
        lead = self._estimate_gain(scores, [evaluator.constant_scores for evaluator in self._evaluators])
        self._leads += [lead] if np.isfinite(lead.mean) else []
        return scores

    def _estimate_gain(self, scores: Sequence[np.ndarray], references: Sequence[np.ndarray] | None) -> Difference:
        return estimate_difference(scores, references, self.problem.scorer, self.train, self.tested_rows)


def make_unfittable_error(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be fitted and scored on this table: {error}")
