"""The columns of a selector that the user names, measured like advice."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fsmeta import selectors
from fsmeta.advise.fold_results import Subsets
from fsmeta.advise.problem import SelectionProblem
from fsmeta.advise.schema import RecommendationData
from fsmeta.advise.search.paths import select_columns
from fsmeta.advise.strategies.base import Outcome, Selection, Strategy, build_advice
from fsmeta.data.training_set import TrainingSet


@dataclass(frozen=True)
class NamedSelectorStrategy(Strategy):
    selector: str

    def iter_outcomes(self, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        subset = self._select_subset(train, problem)
        arguments = None, problem, subset, self.selector, str(len(subset))
        yield Outcome({model.name: Selection(build_advice(model.name, *arguments)) for model in problem.models})

    def select_in_fold(self, train: TrainingSet, problem: SelectionProblem) -> dict[str, Subsets]:
        return dict.fromkeys(problem.selected or (), Subsets(self._select_subset(train, problem)))

    def format_headline(self, recommendation: RecommendationData) -> str:
        count, width = len(recommendation.advice[0].columns), len(recommendation.space.names)
        return f"{self.selector} keeps {count:,} of the {width:,} columns."

    def _select_subset(self, train: TrainingSet, problem: SelectionProblem) -> np.ndarray:
        selector, space = selectors.make(self.selector, random_state=problem.seed), problem.space
        selector.check_support(train.task.name, train.sample_weight is not None)
        count = train.width if self.selector == "none" else selector.resolve_count(space.max_count, train.width)
        return select_columns(self.selector, str(count), {}, train, None, space, problem.seed)
