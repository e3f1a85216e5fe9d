"""Build a scikit-learn pipeline from a recommendation."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from fsmeta.advise.advised_selector import AdvisedSelector
from fsmeta.advise.compact import OWN_IMPORTANCE
from fsmeta.advise.schema import Advice, RecommendationData
from fsmeta.data.build import to_series
from fsmeta.data.encoding import Encoder
from fsmeta.data.feature_matrix import as_pandas
from fsmeta.data.parsing.features import parse_kept_dates
from fsmeta.data.parsing.labels import parse_labels
from fsmeta.data.parsing.row_values import encode_groups, parse_times, parse_weights
from fsmeta.evaluation.subset_model import find_weight_parameter, is_given_raw_columns
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import deduplicate_names
from fsmeta.selectors.sizes import AUTO

_PARAMETERS_BY_ROLE = {"weight": "sample_weight", "group": "groups", "time": "times"}


class AdvicePipeline(Pipeline):
    """A Pipeline that reads its input as `recommend` does.

    It omits rows with no target, no time or a weight of zero, and merges variants of a label. `row_columns` maps
    "sample_weight", "groups" and "times" to the columns of `X` that `fit` reads if it is not given these arguments.
    """

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        row_columns: Mapping[str, str] | None = None,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.row_columns = row_columns

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, times: Any = None, **params: Any
    ) -> Self:
        """Fit all steps. `sample_weight`, `groups` and `times` go to those that take them."""
        X, given = as_pandas(X), {"sample_weight": sample_weight, "groups": groups, "times": times}
        present = deduplicate_names(X.columns.tolist()) if isinstance(X, pd.DataFrame) else []
        values = {
            key: X.iloc[:, present.index(name)] for key, name in (self.row_columns or {}).items() if name in present
        }
        X, y, row_values = self._prepare_rows(
            X, y, values | {key: each for key, each in given.items() if each is not None}
        )
        for name, step in self.steps:
            keywords = {key: key for key in row_values if has_fit_parameter(step, key)}
            if "sample_weight" in row_values and (keyword := find_weight_parameter(step)):
                keywords["sample_weight"] = keyword
            params |= {f"{name}__{keyword}": row_values[key] for key, keyword in keywords.items()}
        with config_context(enable_metadata_routing=False):
            return super().fit(X, y, **params)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        values = {} if sample_weight is None else {"sample_weight": sample_weight}
        X, y, row_values = self._prepare_rows(as_pandas(X), y, values)
        with config_context(enable_metadata_routing=False):
            return super().score(X, y, **row_values, **params)

    def _prepare_rows(self, X: Any, y: Any, values: Mapping[str, Any]) -> tuple[Any, np.ndarray, dict[str, np.ndarray]]:
        """Return the usable rows of `X`, of the target, and of the parsed `values`, which are keyed by parameter."""
        row_count = X.shape[0] if hasattr(X, "shape") else len(X)
        target = to_series(X[y] if isinstance(y, str) else y, "y", row_count).astype(object)
        if is_regressor(self):
            target = pd.to_numeric(target).replace([np.inf, -np.inf], np.nan)
        else:
            target = _clean_labels(target)
        series = {key: to_series(each, key, row_count) for key, each in values.items()}
        parsed, is_used = {}, target.notna().to_numpy()
        if "sample_weight" in series:
            parsed["sample_weight"] = parse_weights(series["sample_weight"])
            is_used = is_used & (parsed["sample_weight"] > 0)
        if "times" in series:
            parsed["times"] = parse_times(series["times"], None)
            is_used = is_used & ~np.isnan(parsed["times"])
        rows = np.flatnonzero(is_used)
        parsed = {key: each[rows] for key, each in parsed.items()}
        if "groups" in series and (groups := series["groups"].iloc[rows]).nunique() > 1:
            parsed["groups"] = encode_groups(groups, notes=[])
        if len(rows) < row_count:
            X = X.tocsr()[rows] if hasattr(X, "tocsr") else pd.DataFrame(X).iloc[rows]
        return X, np.array(target.iloc[rows].tolist()), parsed


def build_pipeline(recommendation: RecommendationData, advice: Advice, fixed: bool) -> Pipeline:
    dataset, estimator = recommendation.dataset, recommendation.estimators[advice.model]
    names = advice.columns if fixed or not advice.columns else list(dataset.columns.names)
    arguments: dict[str, Any] = {"names": names}
    if not recommendation.has_column_names and dataset.source_columns is not None:
        positions = dict(zip(dataset.columns.names, dataset.source_columns.tolist(), strict=True))
        arguments["positions"] = [positions[name] for name in names]
    nominal = {dataset.columns.names[column] for column in dataset.columns.levels}
    if categorical := [name for name in names if name in nominal]:
        arguments["categorical"] = categorical
    if dates := [name for name in dataset.kept if name in names and name not in nominal]:
        arguments["dates"] = dates
    steps = [("columns", FunctionTransformer(take_columns, kw_args=arguments, feature_names_out=_get_output_names))]
    if not names:  # Without columns, only the distribution of the target can be learned.
        estimator = DummyRegressor() if dataset.task.is_regression else DummyClassifier()
    elif advice.selector != "none" and not fixed:
        steps.append(("select", _build_selector(recommendation, advice).set_output(transform="pandas")))
    if names and not is_given_raw_columns(estimator):
        steps.append(("encode", Encoder(task=recommendation.task)))
    row_columns = {
        _PARAMETERS_BY_ROLE[role.kind]: name for name, role in dataset.roles.items() if role.kind in _PARAMETERS_BY_ROLE
    }
    return AdvicePipeline([*steps, ("model", clone(estimator))], row_columns=row_columns or None)


def count_selected_columns(recommendation: RecommendationData, advice: Advice) -> int:
    """Return the number of columns that the advised selector picked, which excludes the suspects."""
    return len(advice.columns) - len(recommendation.retained_suspects)


def _build_selector(recommendation: RecommendationData, advice: Advice) -> AdvisedSelector:
    names = list(recommendation.dataset.columns.names)
    return AdvisedSelector(
        advice.selector,
        AUTO if advice.size == AUTO else count_selected_columns(recommendation, advice),
        task=recommendation.task,
        settings=dict(advice.settings) or None,
        estimator=clone(recommendation.estimators[advice.model]) if advice.selector == OWN_IMPORTANCE else None,
        retained=tuple(map(names.index, recommendation.retained_suspects)),
        random_state=recommendation.seed,
    )


def _clean_labels(labels: pd.Series) -> pd.Series:
    """Give each class one of its original values if scikit-learn accepts those, and otherwise its name."""
    codes, classes = parse_labels(labels, is_declared=False, keep_singletons=True, notes=[])
    values = [labels[codes == code].value_counts().index[0] for code in range(len(classes))]
    kind = pd.api.types.infer_dtype(values)
    is_accepted = kind in ("string", "integer", "boolean") or (
        kind == "floating" and all(map(float.is_integer, values))
    )
    return pd.Series(np.array([*(values if is_accepted else classes), None], dtype=object)[codes])


def take_columns(
    X: Any,
    names: list[str],
    positions: list[int] | None = None,
    categorical: list[str] | None = None,
    dates: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the columns of `X` at `positions`, or else those called `names`, as a DataFrame.

    The columns `categorical` become categories, and those among `dates` that hold date strings become timestamps.
    """
    X = as_pandas(X)
    if hasattr(X, "tocsc"):
        frame = pd.DataFrame(X.tocsc()[:, positions].toarray())
    elif positions is not None:
        frame = pd.DataFrame(X).iloc[:, positions]
    elif not isinstance(X, pd.DataFrame):
        raise InputError("This pipeline finds its columns by name, so X must be a DataFrame.")
    else:
        X = X.set_axis(deduplicate_names(X.columns.tolist()), axis=1)
        if missing := [name for name in names if name not in X.columns]:
            raise InputError(f"X lacks these columns: {format_names(missing)}.")
        frame = X[names]
    frame = frame.set_axis(names, axis=1)
    if categorical:  # `astype` with a mapping would copy every column separately.
        frame = pd.concat([frame.drop(columns=categorical), frame[categorical].astype("category")], axis=1)[names]
    parse_kept_dates(frame, set(dates), date_order=None)
    return frame


def _get_output_names(step: FunctionTransformer, _: Any) -> np.ndarray:
    return np.array(step.kw_args["names"], dtype=object)
