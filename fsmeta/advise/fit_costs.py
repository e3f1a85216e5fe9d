"""The work of one fit and prediction of each named model, estimated from the shape of the data alone."""

from dataclasses import dataclass, replace
from math import comb, inf, sqrt

_BASE_ROWS = 400  # From this row count on, the cost of a cell grows.
_PAIRWISE_BASE_ROWS, _MIN_PAIRWISE_ROWS = 1000, 100  # A pairwise model has its stated cost at the first.
_CELLS_PER_SPARSE_COLUMN = 10  # The dense cells that cost as much as an empty column.


@dataclass(frozen=True)
class FitCost:
    """Costs are in microseconds of a fast machine. Only their ratios to each other and to `WorkLimits` matter."""

    fixed: float
    per_cell: float
    per_column: float = 0.0  # Of work that is independent of the rows, as for histograms or weights.
    per_class_pair: float = 0.0  # Of a prediction from one model for each pair.
    is_pairwise: bool = False  # The cost is quadratic in the row count.
    row_exponent: float = 0.0  # The cost of a cell grows with this power of the row count.
    max_linear_columns: float = inf  # Beyond it, the cost of a dense table's cells grows with the root of its width.
    cells_per_stored_value: float = 10.0  # The dense cells that cost as much as one value of a sparse matrix.
    classes_per_fit: float = 6.0  # So many classes of a multiclass target cost as much as one binary fit.

    def estimate_seconds(self, row_count: int, column_count: int, class_count: int, density: float | None) -> float:
        """`density` is the fraction of stored values of a sparse matrix, or None for a dense one."""
        if density is None:
            width, tried_fraction = float(column_count), sqrt(min(self.max_linear_columns / max(column_count, 1), 1))
        else:
            cell_fraction = self.cells_per_stored_value * density + _CELLS_PER_SPARSE_COLUMN / row_count
            width, tried_fraction = column_count * min(cell_fraction, 1), 1.0
        row_factor = row_count * max(row_count / _BASE_ROWS, 1) ** self.row_exponent
        row_factor *= max(row_count, _MIN_PAIRWISE_ROWS) / _PAIRWISE_BASE_ROWS if self.is_pairwise else 1
        class_factor = max(class_count / self.classes_per_fit, 1) if class_count > 2 else 1
        binary_cost = self.fixed + max(self.per_cell * row_factor * tried_fraction, self.per_column) * width
        return (binary_cost * class_factor + self.per_class_pair * comb(class_count, 2)) / 1e6


_FOREST_COST = FitCost(80_000, 4.0, row_exponent=0.6)  # Its trees try every column, and split until a leaf is pure.
_COSTS = {
    "knn": FitCost(1500, 0.2, is_pairwise=True, cells_per_stored_value=1.0, classes_per_fit=40),
    "naive-bayes": FitCost(1000, 0.02),
    "lightgbm": FitCost(8000, 0.6, per_column=170, classes_per_fit=1),
    "forest": _FOREST_COST,
    "tree": FitCost(1000, 0.4, row_exponent=0.25, classes_per_fit=20),
    "logistic": FitCost(3000, 0.1, cells_per_stored_value=1.5),
    "linear": FitCost(1000, 0.02, cells_per_stored_value=5.0),
    "cox": FitCost(3000, 0.05),
    "svm": FitCost(2000, 1.0, per_class_pair=200, is_pairwise=True),
    "mlp": FitCost(15_000, 1.0, per_column=350),
}
_COSTS_BY_TASK = {
    ("forest", "classification"): replace(_FOREST_COST, row_exponent=0.4, max_linear_columns=12),
    ("forest", "survival"): FitCost(25_000, 5.0, per_column=100, max_linear_columns=16),
}


def get_fit_cost(model_name: str, task_name: str) -> FitCost:
    """An unknown model gets the highest cost."""
    return _COSTS_BY_TASK.get((model_name, task_name)) or _COSTS.get(model_name, _FOREST_COST)
