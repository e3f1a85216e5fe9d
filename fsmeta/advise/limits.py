"""The limits on the work of a recommendation. They count estimated work, so they do not depend on the machine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fsmeta.data.encoding import MAX_DUMMIES
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.meta.features.extractor import MAX_SELECTION_ROWS


@dataclass(frozen=True)
class WorkLimits:
    """A cost is in the unit of `RequestedModel.estimate_fit_seconds`."""

    # Forecasting. Above `preview_cells`, a run with a budget first forecasts from a small sample.
    selection_rows: int = MAX_SELECTION_ROWS
    preview_cells: int = 100_000
    # Verifying a forecast: where that is optional, where it is required, and with a budget.
    verification_cost: float = 0.3
    verification_cost_per_row: float = 6e-5
    required_verification_cost: float = 5.0
    verification_repeats: int = 10
    # Searching over sizes. One fold on all its rows may exceed the cost, since a sample supports no bound.
    search_cost: float = 60.0
    initial_search_cost: float = 2.5  # Folds beyond it are added only while they may change the answer.
    single_fold_cost_factor: float = 3.0
    search_cells: int = 30_000_000  # Each fold holds a copy of the table.
    ranking_rows: int = 20_000
    resampled_cells: int = 20_000_000  # In all resamples, for the selection frequencies of the goal "relevant".
    # Measuring: selecting again in the outer folds, and fitting the subsets.
    reselection_cost: float = 60.0
    measurement_cost: float = 24.0
    excess_cost_factor: float = 3.0  # On `min_rows`, since fewer rows would measure another problem.
    encoded_cells: int = 8_000_000
    test_rows: int = 10_000
    sufficient_test_rows: int = 18_000  # For the goals "score" and "compact", further folds are omitted.
    # Fitting without each kept column, and for a report also at each size.
    column_loss_cost: float = 2.0
    report_cost: float = 15.0
    min_rows: int = 400
    min_rows_per_class: int = 5
    max_sharing_models: int = 8  # Each further model adds its own share of a cost.

    def bind_class_count(self, class_count: int) -> WorkLimits:
        return replace(self, min_rows=max(self.min_rows, self.min_rows_per_class * class_count))

    def share_cost(self, cost: float, model_count: int) -> float:
        return cost / min(model_count, self.max_sharing_models)

    def count_outer_folds(self, selection_cost: float) -> int:
        """Return the highest number of folds in which to repeat a selection of this cost."""
        return max(int(self.reselection_cost / max(selection_cost, 1)), 1)

    def limit_rows(self, row_count: int, estimate_cost: Callable[[int], float], max_cost: float) -> int:
        """Return the row count, from `row_count` down to `min_rows`, at which `estimate_cost` is within `max_cost`."""
        while row_count > self.min_rows and estimate_cost(row_count) > max_cost:
            row_count = max(row_count * 3 // 4, self.min_rows)
        return row_count

    def get_max_rows(self, training_set: TrainingSet) -> int:
        """Return the number of rows that `encoded_cells` allows."""
        if training_set.is_sparse:
            return training_set.n_rows
        encoded_width = training_set.columns.n_levels.clip(1, MAX_DUMMIES).sum()
        return max(int(self.encoded_cells // encoded_width), self.min_rows)


def subsample_split(training_set: TrainingSet, split: Split, max_train: int, max_test: int, seed: int) -> Split:
    def subsample_indices(indices: np.ndarray, max_rows: int) -> np.ndarray:
        return indices[training_set.task.subsample_indices(training_set.y[indices], max_rows, seed)]

    return Split(subsample_indices(split.train, max_train), subsample_indices(split.test, max_test))
