"""Forecast and verify the candidates for several models on one training set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from time import monotonic

from fsmeta.advise.forecast.advisor import ModelAdvisor
from fsmeta.advise.forecast.posterior import FOLD_COUNT
from fsmeta.advise.model_context import ModelContext
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.scoring import Scorer
from fsmeta.meta.features.extractor import (
    MAX_SELECTION_CELLS,
    MAX_SELECTION_ROWS,
    MetaFeatureExtractor,
    subsample_rows,
)
from fsmeta.meta.portfolio import Portfolio
from fsmeta.meta.precompilation import compile_in_background

MAX_REPEATS = 10  # Of cross-validation. Further repeats would only reuse the same rows.


class Forecaster:
    """Runs on the whole table for the advice, and on each outer fold's training rows to measure that advice."""

    def __init__(
        self,
        training_set: TrainingSet,
        contexts: Sequence[ModelContext],
        scorer: Scorer,
        seed: int,
        mapper: Callable = map,
        max_rows: int = MAX_SELECTION_ROWS,
    ) -> None:
        self.training_set, self.seed, self.mapper = training_set, seed, mapper
        portfolios = [Portfolio(context.predictor.candidates, context.predictor.landmarkers) for context in contexts]
        with nullcontext() if mapper is map else compile_in_background(portfolios, training_set.task.name):
            self.extractor = MetaFeatureExtractor(training_set, portfolios, seed, max_rows)
            self.extractor.run_landmarkers(mapper)
        self.meta_features = self.extractor.build_meta_features()
        self.advisors = {
            context.name: ModelAdvisor(context, self.extractor, self.meta_features, scorer) for context in contexts
        }

    def verify_shortlists(
        self,
        advisors: Sequence[ModelAdvisor],
        verifies_close_calls: bool,
        log: Callable[[str], None] = lambda step: None,
    ) -> None:
        """Verify with the number of folds that each of `advisors` plans."""
        plans = {advisor: advisor.plan_verification(verifies_close_calls=verifies_close_calls) for advisor in advisors}
        fold_counts = {advisor: count for advisor, count in plans.items() if count}
        folds = self._make_folds(0) if fold_counts else []
        for advisor, count in fold_counts.items():
            self._score_folds(advisor, folds[-count:], log)

    def iter_verification_steps(self, deadline: float, log: Callable[[str], None]) -> Iterator[None]:
        """Verify one fold of one model at a time, while the next is likely to finish before `deadline`."""
        for advisor in self.advisors.values():
            advisor.plan_verification(has_budget=True)
        durations = {advisor: advisor.fold_cost for advisor in self.advisors.values() if advisor.verifier}
        for repeat in range(MAX_REPEATS if self.training_set.times is None else 1):  # Time splits are not shuffled.
            for fold in reversed(self._make_folds(repeat) if durations else []):
                for advisor in sorted(durations, key=durations.__getitem__):
                    start_time = monotonic()
                    if start_time + 2 * durations[advisor] > deadline:  # A slow model must not starve the others.
                        del durations[advisor]
                        continue
                    self._score_folds(advisor, [fold], log)
                    durations[advisor] = monotonic() - start_time
                    yield

    def _make_folds(self, repeat: int) -> list[Fold]:
        """Make folds that differ from the landmarkers'. Each `repeat` draws a new subsample of a large dataset."""
        seed = (self.seed + 100 + repeat) % 2**31
        subsample = subsample_rows(self.training_set, MAX_SELECTION_ROWS, MAX_SELECTION_CELLS, seed)
        return [Fold(subsample, split) for split in subsample.splits(FOLD_COUNT, seed)]

    def _score_folds(self, advisor: ModelAdvisor, folds: list[Fold], log: Callable[[str], None]) -> None:
        assert advisor.verifier
        log(f"Verifying with {advisor.context.name}")
        mapper = self.mapper if advisor.context.is_known else map  # Other estimators may not be thread-safe.
        advisor.verifier.fold_gains += mapper(advisor.verifier.score_fold, folds)
