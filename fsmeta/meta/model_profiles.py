"""Prior knowledge about each model, for training a meta-model and for making recommendations."""

from dataclasses import dataclass

lazy from fsmeta.data.tasks import Task


@dataclass(frozen=True)
class ModelProfile:
    # Those that improve the forecast, for each task. The first, the primary one, is the most similar to the model.
    # Training uses those that the meta-dataset has, and a stored meta-model keeps its own list.
    landmarkers: tuple[str, ...]
    regression_landmarkers: tuple[str, ...]
    class_name_patterns: tuple[str, ...]  # Substrings of the class names of similar estimators.
    has_exact_landmarker: bool = False  # The primary landmarker equals the model at its default settings.
    # Beyond the sampled rows, gains decay with this power of the row count, as studies/meta/row_decay.py estimates.
    gain_decay_exponent: float = 0.0

    def get_landmarkers(self, task: Task) -> tuple[str, ...]:
        """Return the landmarkers for `task`; none if the model does not support it."""
        return {"classification": self.landmarkers, "regression": self.regression_landmarkers}.get(task.name, ())


# By registry name. `class_name_patterns` are matched in this order, among the models of the task.
MODEL_PROFILES = {
    "knn": ModelProfile(
        ("neighbours", "kernel"),
        ("kernel", "neighbours", "linear"),
        ("Neighbors", "NearestCentroid"),
        has_exact_landmarker=True,
        gain_decay_exponent=0.2,
    ),
    "naive-bayes": ModelProfile(
        ("bayes",), (), ("NB", "QuadraticDiscriminant"), has_exact_landmarker=True, gain_decay_exponent=0.3
    ),
    "lightgbm": ModelProfile(
        ("boosting", "tree", "kernel", "linear"),
        ("boosting", "kernel", "linear"),
        ("Boost", "LGBM", "XGB"),
        gain_decay_exponent=1.0,
    ),
    "forest": ModelProfile(
        ("forest", "kernel", "tree"), ("forest", "kernel", "linear"), ("Forest", "Bagging"), gain_decay_exponent=1.0
    ),
    "tree": ModelProfile(
        ("resampled", "kernel", "linear"),
        ("resampled", "forest", "linear"),
        ("Tree",),
        has_exact_landmarker=True,
        gain_decay_exponent=0.2,
    ),
    "logistic": ModelProfile(
        ("linear",), (), ("Linear", "Logistic"), has_exact_landmarker=True, gain_decay_exponent=1.0
    ),
    "linear": ModelProfile((), ("linear",), ("Linear", "Ridge"), has_exact_landmarker=True, gain_decay_exponent=1.0),
    "cox": ModelProfile((), (), ("Cox",)),
    "svm": ModelProfile(
        ("kernel", "neighbours", "linear"),
        ("kernel", "neighbours", "linear"),
        ("SVC", "SVR", "GaussianProcess"),
        gain_decay_exponent=0.8,
    ),
    "mlp": ModelProfile(("kernel", "linear"), ("kernel", "linear"), ("MLP", "Net"), gain_decay_exponent=0.5),
}
_DEFAULT_PROFILE = ModelProfile(
    ("kernel", "bayes", "neighbours", "tree", "linear", "resampled", "forest", "boosting"),
    ("kernel", "neighbours", "tree", "linear", "resampled", "forest", "boosting"),
    (),
)


def get_model_profile(name: str) -> ModelProfile:
    """Return the profile for a registry name. An unknown model gets every landmarker."""
    return MODEL_PROFILES.get(name, _DEFAULT_PROFILE)
