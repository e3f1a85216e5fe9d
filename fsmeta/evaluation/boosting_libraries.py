"""What differs between the gradient boosting libraries. Estimators are recognized without importing their library."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fsmeta.data.row_data import RowData
from fsmeta.exceptions import InputError

VALIDATION_FRACTION = 0.2
_MONOTONE_KEYS = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")  # LightGBM's aliases.


class BoostingLibrary:
    """The methods take an estimator's `get_params()`, and return keyword arguments for `set_params` or `fit`."""

    per_column_defaults: ClassVar[Mapping[str, Any]]  # Settings with a value for each column, and the neutral value.
    column_lists: ClassVar[tuple[str, ...]] = ()  # Settings that list columns.
    categorical_keys: ClassVar[tuple[str, ...]]  # Settings that declare columns as categorical.
    takes_category_dtype: ClassVar[bool] = True  # Otherwise, categories are integer codes without missing values.
    needs_class_codes: ClassVar[bool] = False  # Whether the labels must be 0, 1, 2 and so on.

    def format_setting(self, key: str, value: list[Any]) -> Any:
        return value

    def needs_signed_durations(self, parameters: Mapping[str, Any]) -> bool:
        """Return whether a survival target must be one number, which is negative for a censored row."""
        return False

    def get_max_level_count(self, parameters: Mapping[str, Any]) -> float:
        """Return the most levels that a native category may have."""
        return np.inf

    def make_categorical_settings(self, parameters: Mapping[str, Any], positions: list[int]) -> dict[str, Any]:
        raise NotImplementedError

    def check_input(self, parameters: Mapping[str, Any], X: Any) -> None:
        """Raise InputError if a fit on `X` would abort the interpreter."""

    def make_run_settings(self, parameters: Mapping[str, Any], is_single_threaded: bool) -> dict[str, Any]:
        settings = self.make_single_thread_settings(parameters) if is_single_threaded else {}
        return settings | self.make_quiet_settings(parameters)

    def make_quiet_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def make_single_thread_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {}

    def get_validation_fraction(self, parameters: Mapping[str, Any]) -> float | None:
        """Return the fraction of the rows to pass as a validation set, or None if the estimator needs none."""
        return None

    def make_validation_arguments(self, X: Any, rows: RowData) -> dict[str, Any]:
        raise NotImplementedError

    def compute_gains(self, estimator: Any) -> np.ndarray | None:
        """Return each column's total gain in the fitted `estimator`, if the library publishes it."""
        return None


class _LightGBM(BoostingLibrary):
    per_column_defaults: ClassVar = {
        **dict.fromkeys(_MONOTONE_KEYS, 0),
        **dict.fromkeys(("feature_contri", "feature_contrib", "feature_penalty", "fc", "fp"), 1),
        **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0),
        "max_bin_by_feature": 255,
    }
    column_lists = categorical_keys = (
        "categorical_feature", "categorical_features", "categorical_column", "cat_feature", "cat_column",
    )  # fmt: skip

    def format_setting(self, key: str, value: list[Any]) -> Any:
        if key == "interaction_constraints" and value and not any(value):  # LightGBM would read it as no constraint.
            raise ValueError("None of the columns is in interaction_constraints, so LightGBM may use none of them.")
        return value

    def make_categorical_settings(self, parameters: Mapping[str, Any], positions: list[int]) -> dict[str, Any]:
        return {key: None for key in self.categorical_keys if key in parameters}

    def check_input(self, parameters: Mapping[str, Any], X: Any) -> None:
        constraints: Any = next((parameters[key] for key in _MONOTONE_KEYS if parameters.get(key) is not None), [])
        if not np.any(constraints):
            return
        dtypes = X.dtypes.tolist() if isinstance(X, pd.DataFrame) else []
        nominal = [index for index, dtype in enumerate(dtypes) if dtype == "category" and not dtype.ordered]
        declared = [
            index for key in self.categorical_keys if type(parameters.get(key)) is list for index in parameters[key]
        ]
        if indices := [index for index in nominal or declared if constraints[index]]:
            name = X.columns[indices[0]] if dtypes else indices[0]
            raise InputError(f"LightGBM takes no monotone constraint on {name!r}, an unordered category.")

    def make_quiet_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {"verbosity" if "verbosity" in parameters else "verbose": -1}

    def make_single_thread_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        settings = {
            key: 1 for key in ("n_jobs", "num_threads", "num_thread", "nthreads", "nthread") if key in parameters
        }
        # Without either setting, LightGBM chooses a histogram layout by timing both, which changes rounding.
        return settings if parameters.get("force_col_wise") else settings | {"force_row_wise": True}

    def get_validation_fraction(self, parameters: Mapping[str, Any]) -> float | None:
        keys = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
        return VALIDATION_FRACTION if any((parameters.get(key) or 0) > 0 for key in keys) else None

    def make_validation_arguments(self, X: Any, rows: RowData) -> dict[str, Any]:
        weights = None if rows.sample_weight is None else [rows.sample_weight]
        return {"eval_X": X, "eval_y": rows.y, "eval_sample_weight": weights}

    def compute_gains(self, estimator: Any) -> np.ndarray:
        return estimator.booster_.feature_importance("gain")


class _XGBoost(BoostingLibrary):
    per_column_defaults: ClassVar = {"monotone_constraints": 0, "feature_weights": 1, "feature_types": "q"}
    categorical_keys = ("feature_types",)
    needs_class_codes = True

    def format_setting(self, key: str, value: list[Any]) -> Any:
        if key == "monotone_constraints":
            return tuple(map(int, value))
        return json.dumps(value) if key == "interaction_constraints" else value  # Only the text form takes positions.

    def needs_signed_durations(self, parameters: Mapping[str, Any]) -> bool:
        return parameters["objective"] == "survival:cox"

    def get_max_level_count(self, parameters: Mapping[str, Any]) -> float:
        return 0 if parameters["booster"] == "gblinear" or parameters["tree_method"] == "exact" else np.inf

    def make_categorical_settings(self, parameters: Mapping[str, Any], positions: list[int]) -> dict[str, Any]:
        return {"feature_types": None, "enable_categorical": bool(positions)}

    def make_quiet_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {"verbosity": 0}

    def make_single_thread_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {key: 1 for key in ("n_jobs", "nthread") if key in parameters}

    def get_validation_fraction(self, parameters: Mapping[str, Any]) -> float | None:
        has_callback = any(type(callback).__name__ == "EarlyStopping" for callback in parameters["callbacks"] or ())
        return VALIDATION_FRACTION if parameters["early_stopping_rounds"] or has_callback else None

    def make_validation_arguments(self, X: Any, rows: RowData) -> dict[str, Any]:
        weights = None if rows.sample_weight is None else [rows.sample_weight]
        return {"eval_set": [(X, rows.y)], "sample_weight_eval_set": weights, "verbose": False}

    def compute_gains(self, estimator: Any) -> np.ndarray | None:
        if estimator.booster == "gblinear":
            return None
        booster = estimator.get_booster()
        gains = booster.get_score(importance_type="total_gain")
        names = booster.feature_names or [f"f{index}" for index in range(estimator.n_features_in_)]
        return np.array([gains.get(name, 0.0) for name in names])


class _CatBoost(BoostingLibrary):
    per_column_defaults: ClassVar = {
        "monotone_constraints": 0,
        "feature_weights": 1,
        "first_feature_use_penalties": 0,
        "per_object_feature_penalties": 0,
    }
    column_lists = ("cat_features", "ignored_features", "text_features", "embedding_features")
    categorical_keys = ("cat_features",)
    takes_category_dtype = False

    def make_categorical_settings(self, parameters: Mapping[str, Any], positions: list[int]) -> dict[str, Any]:
        return {"cat_features": positions}

    def make_quiet_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        quiet = {"logging_level": "Silent", "silent": True, "verbose": False}  # CatBoost accepts only one of them.
        key = next((key for key in quiet if key in parameters), "verbose")
        return {key: quiet[key], "allow_writing_files": False}

    def make_single_thread_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {"thread_count": 1}

    def get_validation_fraction(self, parameters: Mapping[str, Any]) -> float | None:
        keys = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model")
        return VALIDATION_FRACTION if any(map(parameters.get, keys)) else None

    def make_validation_arguments(self, X: Any, rows: RowData) -> dict[str, Any]:
        return {"eval_set": (X, rows.y)}

    def compute_gains(self, estimator: Any) -> np.ndarray:
        return estimator.get_feature_importance(thread_count=1)


class _HistGradientBoosting(BoostingLibrary):
    per_column_defaults: ClassVar = {"monotonic_cst": 0}
    column_lists = categorical_keys = ("categorical_features",)

    def get_max_level_count(self, parameters: Mapping[str, Any]) -> float:
        return parameters["max_bins"]

    def make_categorical_settings(self, parameters: Mapping[str, Any], positions: list[int]) -> dict[str, Any]:
        return {"categorical_features": "from_dtype"}

    def make_quiet_settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {"verbose": 0}


_LIBRARIES_BY_BASE_CLASS: dict[str, BoostingLibrary] = {
    "LGBMModel": _LightGBM(),
    "XGBModel": _XGBoost(),
    "CatBoost": _CatBoost(),
    **dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _HistGradientBoosting()),
}


def find_library(estimator: Any) -> BoostingLibrary | None:
    return next(filter(None, (_LIBRARIES_BY_BASE_CLASS.get(cls.__name__) for cls in type(estimator).__mro__)), None)
