"""Build a scikit-learn pipeline from a recommendation."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from fsmeta.advise.advised_selector import AdvisedSelector, convert_columns
from fsmeta.advise.schema import Advice, RecommendationData
from fsmeta.advise.search.paths import OWN_IMPORTANCE
from fsmeta.advise.sparse_pipeline import list_sparse_model_steps, take_sparse_columns
from fsmeta.data.build import to_series
from fsmeta.data.caller_data import find_class_labels
from fsmeta.data.encoding import Encoder
from fsmeta.data.exposure import EXPOSURE_ROLE
from fsmeta.data.feature_matrix import as_pandas
from fsmeta.data.parsing.extreme_values import get_sentinels, is_sentinel_note
from fsmeta.data.parsing.labels import parse_labels
from fsmeta.data.parsing.row_values import encode_groups, parse_times, parse_weights
from fsmeta.data.sentinels import find_column_sentinels
from fsmeta.data.source_view import convert_container
from fsmeta.data.survival.parsing import is_structured, parse_survival_target, split_structured_target
from fsmeta.data.tasks import SURVIVAL
from fsmeta.evaluation.boosting_libraries import find_library
from fsmeta.evaluation.column_settings import has_column_settings, list_components
from fsmeta.evaluation.estimator_adaptation import AdaptedEstimator, clone_estimator
from fsmeta.evaluation.fit_metadata import find_fit_keyword
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import deduplicate_names
from fsmeta.selectors.sizes import AUTO

_PARAMETERS_BY_ROLE = {"weight": "sample_weight", "group": "groups", "time": "times"}


class AdvicePipeline(Pipeline):
    """A Pipeline that reads its input as `recommend` does.

    It omits rows with no target, no time or a weight of zero, and merges variants of a label. `row_columns` maps
    the keyword arguments of `fit` to the columns of `X` that it reads if it is not given them. With `has_exposure`, it
    divides the target by the exposure, and predicts that rate. With `has_sentinels`, a sentinel code is no target.
    """

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        row_columns: Mapping[str, str] | None = None,
        has_exposure: bool = False,
        has_sentinels: bool = False,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.row_columns = row_columns
        self.has_exposure = has_exposure
        self.has_sentinels = has_sentinels

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        exposure: Any = None,
        **params: Any,
    ) -> Self:
        """Fit all steps. `sample_weight`, `groups` and `times` go to those that take them."""
        given = {"sample_weight": sample_weight, "groups": groups, "times": times, "exposure": exposure}
        X, y, row_values = self._prepare_rows(X := as_pandas(X), y, self._read_row_values(X, given))
        for name, step in self.steps:
            keywords = {key: find_fit_keyword(step, key) for key in row_values}
            params |= {f"{name}__{keyword}": row_values[key] for key, keyword in keywords.items() if keyword}
        with config_context(enable_metadata_routing=False):
            return super().fit(X, y, **params)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None, **params: Any) -> float:
        values = self._read_row_values(X := as_pandas(X), {"exposure": exposure})
        X, y, row_values = self._prepare_rows(
            X, y, values | ({} if sample_weight is None else {"sample_weight": sample_weight})
        )
        with config_context(enable_metadata_routing=False):
            if is_structured(y):  # The last step may be tagged as a regressor, or have no `score`.
                return SURVIVAL.score_estimator(self, X, y, **row_values)
            return super().score(X, y, **row_values, **params)

    def _read_row_values(self, X: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return each value of `given` that is set, or else the column of `X` for that key, if there is one."""
        present = deduplicate_names(X.columns.tolist()) if isinstance(X, pd.DataFrame) else []
        columns = {key: name for key, name in (self.row_columns or {}).items() if key in given and name in present}
        values = {key: X.iloc[:, present.index(name)] for key, name in columns.items()}
        values |= {key: each for key, each in given.items() if each is not None}
        if self.has_exposure != ("exposure" in values):
            raise InputError(
                "The pipeline takes an exposure, as a column or argument, if and only if `recommend` had one."
            )
        return values

    def _prepare_rows(self, X: Any, y: Any, values: Mapping[str, Any]) -> tuple[Any, np.ndarray, dict[str, np.ndarray]]:
        """Return the usable rows of `X`, of the target, and of the parsed `values`, which are keyed by parameter."""
        row_count = X.shape[0] if hasattr(X, "shape") else len(X)
        target, is_used = self._parse_target(X[y] if isinstance(y, str) else y, row_count)
        series = {key: to_series(each, key, row_count) for key, each in values.items()}
        parsed = {}
        if "sample_weight" in series:
            parsed["sample_weight"] = parse_weights(series["sample_weight"])
            is_used = is_used & (parsed["sample_weight"] > 0)
        if "exposure" in series:
            exposure = parse_weights(series["exposure"])
            parsed["sample_weight"], is_used = parsed.get("sample_weight", 1) * exposure, is_used & (exposure > 0)
            target = target / np.where(exposure > 0, exposure, 1)
        if "times" in series:
            parsed["times"] = parse_times(series["times"], None)
            is_used = is_used & ~np.isnan(parsed["times"])
        rows = np.flatnonzero(is_used)
        parsed = {key: each[rows] for key, each in parsed.items()}
        if "groups" in series and (groups := series["groups"].iloc[rows]).nunique() > 1:
            parsed["groups"] = encode_groups(groups, notes=[])
        if len(rows) < row_count:
            X = X.tocsr()[rows] if hasattr(X, "tocsr") else pd.DataFrame(X).iloc[rows]
        return X, (y if is_structured(y) else target)[rows], parsed

    def _parse_target(self, y: Any, row_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the target, and the mask of the rows that have one."""
        if is_structured(y):
            target = to_series(parse_survival_target(*split_structured_target(y), (), []), "y", row_count)
            return target.to_numpy(), target.notna().to_numpy()
        target = to_series(y, "y", row_count)
        if not is_regressor(self):
            return _clean_labels(target)
        target = target if target.dtype.kind in "biuf" else pd.to_numeric(target.astype(object))
        values = target.to_numpy(np.float64, na_value=np.nan)
        values = np.where(np.isinf(values), np.nan, values)
        codes = find_column_sentinels(values) if self.has_sentinels else []
        return values, ~np.isnan(values) & ~np.isin(values, codes)


def build_pipeline(recommendation: RecommendationData, advice: Advice, fixed: bool) -> Pipeline:
    dataset, estimator = recommendation.dataset, clone_estimator(recommendation.estimators[advice.model])
    names = advice.columns if fixed or not advice.columns else list(recommendation.space.names)
    nominal = {dataset.columns.names[column] for column in dataset.columns.levels}
    conversions = {
        "categorical": [name for name in names if name in nominal],
        "dates": [name for name in dataset.kept if name in names and name not in nominal],
        "sentinels": {names[index]: codes for index, codes in get_sentinels(dataset.roles, names).items()},
    }
    is_adapted = isinstance(estimator, AdaptedEstimator)
    is_raw = is_adapted and estimator.input_kind == "raw"
    is_sparse, has_selector = dataset.columns.is_sparse, bool(names and advice.selector != "none" and not fixed)
    arguments: dict[str, Any] = {"names": names} | ({} if is_raw or is_sparse else conversions)
    if (is_sparse or not recommendation.has_column_names) and dataset.source_columns is not None:
        positions = dict(zip(dataset.columns.names, dataset.source_columns.tolist(), strict=True))
        arguments["positions"] = [positions[name] for name in names]
    take = take_sparse_columns if is_sparse else take_columns
    steps = [("columns", FunctionTransformer(take, kw_args=arguments, feature_names_out=_get_output_names))]
    if has_selector:
        selector = AdvisedSelector(
            advice.selector,
            advice.size if advice.size == AUTO or recommendation.space.is_constrained else str(len(advice.columns)),
            recommendation.space,
            task=recommendation.task,
            settings=dict(advice.settings) or None,
            estimator=clone_estimator(estimator) if advice.selector == OWN_IMPORTANCE else None,
            has_exposure=recommendation.has_exposure,
            random_state=recommendation.seed,
            conversions=conversions if is_raw else None,
        )
        steps.append(("select", selector.set_output(transform="default" if is_sparse else "pandas")))
    if not names:  # Without columns, only the distribution of the target can be learned.
        estimator = dataset.task.make_constant_estimator()
    elif is_sparse and is_raw and not _needs_adapter(estimator, dataset.rows.has_metadata):
        estimator = estimator.estimator
    elif is_sparse:
        *encoding_steps, (_, estimator) = list_sparse_model_steps(estimator, names, has_selector)
        steps += encoding_steps
    elif not (is_adapted and _needs_adapter(estimator, dataset.rows.has_metadata)):
        if is_raw and estimator.container != "pandas":
            steps.append(
                ("convert", FunctionTransformer(convert_container, kw_args={"container": estimator.container}))
            )
        estimator = estimator.estimator if is_adapted else estimator
        if not is_raw and (is_adapted or not isinstance(estimator, Pipeline)):
            steps.append(("encode", Encoder(task=recommendation.task, detect_sentinels=False)))
    row_columns = {
        "exposure" if role == EXPOSURE_ROLE else _PARAMETERS_BY_ROLE[role.kind]: name
        for name, role in dataset.roles.items()
        if role.kind in _PARAMETERS_BY_ROLE
    }
    return AdvicePipeline(
        [*steps, ("model", estimator)],
        row_columns=row_columns or None,
        has_exposure=recommendation.has_exposure,
        has_sentinels=any(map(is_sentinel_note, dataset.notes)),
    )


def _needs_adapter(adapted: AdaptedEstimator, has_metadata: bool) -> bool:
    components = list_components(adapted.estimator)
    return (has_metadata and len(components) > 1) or any(
        find_library(each) or has_column_settings(each) for each in components
    )


def _clean_labels(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's label, and the mask of the rows that have one.

    A class gets one of its original values if scikit-learn accepts those, and otherwise its name.
    """
    codes, classes = parse_labels(values, is_declared=False, keep_singletons=True, notes=[])
    has_label = codes >= 0
    labels = find_class_labels(values[has_label], codes[has_label], classes)
    return np.array(labels.tolist())[codes], has_label


def take_columns(
    X: Any,
    names: list[str],
    positions: list[int] | None = None,
    **conversions: Any,
) -> pd.DataFrame:
    """Return the columns of `X` at `positions`, or else those called `names`, as a DataFrame; see `convert_columns`."""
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
    return convert_columns(frame.set_axis(names, axis=1), **conversions)


def _get_output_names(step: FunctionTransformer, _: Any) -> np.ndarray:
    return np.array(step.kw_args["names"], dtype=object)
