"""Forecast and verify the candidates for several models on one training set."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from time import monotonic

from fsmeta.advise.forecast.advisor import ModelAdvisor
from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_evaluator import SubsetEvaluator
from fsmeta.meta.features.extractor import MAX_SELECTION_CELLS, MetaFeatureExtractor, subsample_rows
from fsmeta.meta.portfolio import Portfolio
from fsmeta.meta.precompilation import compile_in_background


class Forecaster:
    """Runs on the whole table for the advice, and on each outer fold's training rows to measure that advice."""

    def __init__(self, training_set: TrainingSet, problem: SelectionProblem) -> None:
        self.training_set, self.problem, models = training_set, problem, problem.selected_models
        portfolios = [
            Portfolio(each.predictor.candidates, each.predictor.landmarkers) for each in models if each.predictor
        ]
        with nullcontext() if problem.mapper is map else compile_in_background(portfolios, training_set.task.name):
            self.extractor = MetaFeatureExtractor(training_set, portfolios, problem.seed, problem.limits.selection_rows)
            self.extractor.run_landmarkers(problem.mapper)
        self.meta_features = self.extractor.build_meta_features()
        self.advisors = {each.name: ModelAdvisor(each, self.extractor, self.meta_features, problem) for each in models}

    def verify_shortlists(self, names: Sequence[str], verifies_close_calls: bool) -> None:
        """Verify with the number of folds that the advisor of each model in `names` plans."""
        plans = {
            name: self.advisors[name].plan_verification(verifies_close_calls=verifies_close_calls) for name in names
        }
        folds = self._make_folds(0) if any(plans.values()) else []
        for name, count in plans.items():
            if count:
                self._score_folds(self.advisors[name], folds[-count:])

    def iter_verification_steps(self, deadline: float) -> Iterator[None]:
        """Verify one fold of one model at a time, while the next is likely to finish before `deadline`."""
        for advisor in self.advisors.values():
            advisor.plan_verification(has_budget=True)
        durations = {advisor: advisor.fold_cost for advisor in self.advisors.values() if advisor.verifier}
        repeat_count = self.problem.limits.verification_repeats
        for repeat in range(repeat_count if self.training_set.times is None else 1):  # Time splits are not shuffled.
            for fold in reversed(self._make_folds(repeat) if durations else []):
                for advisor in sorted(durations, key=durations.__getitem__):
                    start_time = monotonic()
                    if start_time + 2 * durations[advisor] > deadline:  # A slow model must not starve the others.
                        del durations[advisor]
                        continue
                    self._score_folds(advisor, [fold])
                    durations[advisor] = monotonic() - start_time
                    yield

    def _make_folds(self, repeat: int) -> list[SubsetEvaluator]:
        """Make folds that differ from the landmarkers'. Each `repeat` draws a new subsample of a large dataset."""
        problem, seed = self.problem, (self.problem.seed + 100 + repeat) % 2**31
        sample = subsample_rows(self.training_set, problem.limits.selection_rows, MAX_SELECTION_CELLS, seed)
        options = {"has_default_score": True, "has_importances": not all(each.is_known for each in problem.models)}
        return [
            SubsetEvaluator.from_split(sample, each, problem.scorer, **options)
            for each in sample.splits(FOLD_COUNT, seed)
        ]

    def _score_folds(self, advisor: ModelAdvisor, folds: list[SubsetEvaluator]) -> None:
        assert advisor.verifier
        self.problem.log(f"Verifying with {advisor.model.name}")
        advisor.verifier.fold_gains += self.problem.get_mapper(advisor.model)(advisor.verifier.score_fold, folds)
