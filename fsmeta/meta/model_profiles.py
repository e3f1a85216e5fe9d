"""Prior knowledge about each model, for training a meta-model and for making recommendations."""

from dataclasses import dataclass, field, replace

lazy from fsmeta.data.tasks import Task


@dataclass(frozen=True)
class ModelProfile:
    # Those that improve the forecast, for each task. The first, the primary one, is the most similar to the model.
    # Training uses those that the meta-dataset has, and a stored meta-model keeps its own list.
    landmarkers: tuple[str, ...]
    regression_landmarkers: tuple[str, ...]
    class_name_patterns: tuple[str, ...]  # Substrings of the class names of similar estimators.
    fixed_cost: float  # Microseconds for one fit and prediction. Only the ratios between models matter.
    cost_per_cell: float
    cost_per_column: float = 0.0  # Of work that is independent of the rows, as for histograms or weights.
    is_pairwise: bool = False  # The cost is quadratic in the row count.
    # By task name: the cost of a cell grows with this power of the row count, from 400 rows on.
    row_exponents: dict[str, float] = field(default_factory=dict, hash=False)
    cells_per_stored_value: float = 10.0  # The dense cells that cost as much as one value of a sparse matrix.
    fits_each_class: bool = False  # A multiclass fit costs one binary fit per class.
    has_exact_landmarker: bool = False  # The primary landmarker equals the model at its default settings.
    # Beyond the sampled rows, gains decay with this power of the row count, as studies/meta/row_decay.py estimates.
    gain_decay_exponent: float = 0.0

    def get_landmarkers(self, task: Task) -> tuple[str, ...]:
        """Return the landmarkers for `task`; none if the model does not support it."""
        return {"classification": self.landmarkers, "regression": self.regression_landmarkers}.get(task.name, ())

    def estimate_fit_seconds(self, task: Task, row_count: int, column_count: float, class_count: int) -> float:
        """Estimate the duration of one fit from the data's shape, so that it does not depend on the machine."""
        row_factor = max(row_count / 1000, 1) if self.is_pairwise else 1
        row_factor *= max(row_count / 400, 1) ** self.row_exponents.get(task.name, 0.0)
        class_factor = class_count if self.fits_each_class and class_count > 2 else max(class_count / 6, 1)
        column_cost = max(self.cost_per_cell * row_count * row_factor, self.cost_per_column)
        return (self.fixed_cost + column_cost * column_count) * class_factor / 1e6


# By registry name. `class_name_patterns` are matched in this order, among the models of the task.
MODEL_PROFILES = {
    "knn": ModelProfile(
        ("neighbours", "kernel"),
        ("kernel", "neighbours", "linear"),
        ("Neighbors", "NearestCentroid"),
        1500,
        0.2,
        is_pairwise=True,
        cells_per_stored_value=1.0,
        has_exact_landmarker=True,
        gain_decay_exponent=0.2,
    ),
    "naive-bayes": ModelProfile(
        ("bayes",), (), ("NB", "QuadraticDiscriminant"), 1000, 0.02, has_exact_landmarker=True, gain_decay_exponent=0.3
    ),
    "lightgbm": ModelProfile(
        ("boosting", "tree", "kernel", "linear"),
        ("boosting", "kernel", "linear"),
        ("Boost", "LGBM", "XGB"),
        8000,
        0.6,
        cost_per_column=170,
        fits_each_class=True,
        gain_decay_exponent=1.0,
    ),
    "forest": ModelProfile(
        ("forest", "kernel", "tree"),
        ("forest", "kernel", "linear"),
        ("Forest", "Bagging"),
        60000,
        4.0,
        row_exponents={"regression": 0.6},  # Its trees try every column, and split until each leaf has one row.
        gain_decay_exponent=1.0,
    ),
    "tree": ModelProfile(
        ("resampled", "kernel", "linear"),
        ("resampled", "forest", "linear"),
        ("Tree",),
        1000,
        0.4,
        row_exponents={"classification": 0.25, "regression": 0.25},  # It splits until the leaves are pure.
        has_exact_landmarker=True,
        gain_decay_exponent=0.2,
    ),
    "logistic": ModelProfile(
        ("linear",),
        (),
        ("Linear", "Logistic"),
        3000,
        0.1,
        cells_per_stored_value=1.5,
        has_exact_landmarker=True,
        gain_decay_exponent=1.0,
    ),
    "linear": ModelProfile(
        (),
        ("linear",),
        ("Linear", "Ridge"),
        1000,
        0.02,
        cells_per_stored_value=5.0,
        has_exact_landmarker=True,
        gain_decay_exponent=1.0,
    ),
    "cox": ModelProfile((), (), ("Cox",), 3000, 0.05),
    "svm": ModelProfile(
        ("kernel", "neighbours", "linear"),
        ("kernel", "neighbours", "linear"),
        ("SVC", "SVR", "GaussianProcess"),
        2000,
        1.0,
        is_pairwise=True,
        gain_decay_exponent=0.8,
    ),
    "mlp": ModelProfile(
        ("kernel", "linear"),
        ("kernel", "linear"),
        ("MLP", "Net"),
        15000,
        1.0,
        cost_per_column=350,
        gain_decay_exponent=0.5,
    ),
}
_DEFAULT_PROFILE = replace(
    MODEL_PROFILES["forest"],
    landmarkers=("kernel", "bayes", "neighbours", "tree", "linear", "resampled", "forest", "boosting"),
    regression_landmarkers=("kernel", "neighbours", "tree", "linear", "resampled", "forest", "boosting"),
    class_name_patterns=(),
    gain_decay_exponent=0.0,
)


def get_model_profile(name: str) -> ModelProfile:
    """Return the profile for a registry name. An unknown model gets every landmarker and the highest cost."""
    return MODEL_PROFILES.get(name, _DEFAULT_PROFILE)
