"""The entry points of a recommendation."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from scipy import sparse

from fsmeta.advise.engine import iter_recommendations
from fsmeta.advise.estimator_input import find_transformed_columns
from fsmeta.advise.models import infer_model_task, list_models
from fsmeta.advise.preparation import Run, prepare_run
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.request import Request
from fsmeta.advise.text.sentences import list_warnings
from fsmeta.data.build import build_dataset_from_arrays, to_series
from fsmeta.data.caller_data import make_source_view, make_test_set
from fsmeta.exceptions import FsmetaWarning, InputError
from fsmeta.io.constraints import Constraints
from fsmeta.io.options import ReadOptions
from fsmeta.io.sparse_table import find_sparse_table
lazy from fsmeta.advise.budget import recommend_before
lazy from fsmeta.execution.progress import StepLog


def recommend(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    task: str = ReadOptions.task,
    goal: str = Request.goal,
    metric: Any = None,
    tolerance: float | None = None,
    fdr: float = Request.fdr,
    k: int | float | None = None,
    require: Sequence[str] = (),
    feature_groups: Mapping[str, Sequence[str]] | None = None,
    costs: Mapping[str, float] | None = None,
    max_cost: float | None = None,
    max_correlation: float | None = None,
    adjust: Sequence[str] = (),
    exposure: Any = None,
    measure: bool = Request.measure,
    test: tuple[Any, ...] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    gap: int | str | None = None,
    cv: Any = None,
    budget: float | str | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    meta_model: str | os.PathLike[str] | None = None,
    n_jobs: int | None = Request.n_jobs,
    scheduler: str | None = None,
    random_state: int = Request.random_state,
) -> Recommendation:
    """Find out whether feature selection helps a model, with which selector, and keeping which columns.

    Parameters
    ----------
    X : DataFrame, array, sparse matrix, or polars or Arrow table
        The features. Strings and missing values are accepted.
    y : array-like or str
        The target, or the name of a column of `X`. For survival, a structured array of events and durations.
    model : str, estimator, or list of them, optional
        A model's name, or any scikit-learn estimator or Pipeline. By default, every model that the meta-model knows.
    task : {"auto", "classification", "regression", "survival"}
        By default it is inferred from `y` and, in doubt, from the type of `model`.
    goal : {"score", "compact", "relevant"}
        The highest score; the fewest columns whose loss is within `tolerance`; or every column that carries signal.
    metric : str or callable, optional
        A metric's name, a scikit-learn scorer's name, or a scorer. The default is AUC, R² or concordance.
    tolerance : float, optional
        The acceptable loss, in `metric`. The default is 0.005, and at most 5% of the model's lead over a constant.
    fdr : float
        The false discovery rate of the goal "relevant".
    k : int or float, optional
        The most columns to keep, required ones included; or that fraction of the columns.
    require : sequence of str
        Columns or feature groups that are always in the model. The others are chosen given these.
    feature_groups : dict, optional
        By name, lists of columns that are kept or dropped together.
    costs : dict, optional
        By column or feature group; any other costs 0. The goal "compact" then minimizes the cost.
    max_cost, max_correlation : float, optional
        The highest total cost, and the strongest association between two kept columns.
    adjust : sequence of str
        Covariates, given which the goal "relevant" tests each column. The other goals require them.
    exposure : array-like or str, optional
        The exposure over which `y` is a count or amount. Models then predict the rate.
    measure : bool
        Whether to cross-validate the whole procedure, and so report scores and the best model.
    test : tuple, optional
        `(X_test, y_test)` or `(X_test, y_test, weights)` to score the advice on. It affects no choice.
    sample_weight : array-like or str, optional
        One value per row, or the name of a column of `X`.
    times : array-like, str or False, optional
        Likewise; every split tests on later rows. By default a time order is detected; False prevents it.
    groups : array-like, str or False, optional
        Likewise; no split divides a group. By default a repeating key and copied rows are detected; False prevents it.
    gap : int or str, optional
        The rows, or a duration such as "7d", between the training and the test rows of a split in time.
    cv : int, splitter or iterable, optional
        The outer folds, as in scikit-learn. Inner folds follow their blocks, or their order and gap.
    budget : float or str, optional
        Seconds, or a duration such as "5m". The latest result by then is returned.
    keep, drop, categorical : sequence of str
        Columns whose role is given instead of inferred.
    meta_model : path, optional
        A directory written by `fsmeta meta train`, to use instead of the shipped meta-model.
    n_jobs : int
        The number of threads. It does not affect the result.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the fits. It does not affect the result.
    random_state : int
        The seed of every split, selector and model.

    Returns
    -------
    Recommendation
        One `Advice` for each model.

    Warns
    -----
    FsmetaWarning
        For anything that changes the meaning of the answer, such as an inferred group or possible target leakage.

    References
    ----------
    Post, M. J., van der Putten, P. and van Rijn, J. N. (2016). Does feature selection improve classification? A large
    scale experiment in OpenML. Advances in Intelligent Data Analysis XV.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from fsmeta import recommend
    >>> X, y = make_classification(300, 30, n_informative=2, n_redundant=0, shuffle=False, random_state=0)
    >>> advice = recommend(X, y, model="knn")["knn"]
    >>> advice.verdict, advice.measured.score > advice.measured.baseline_score
    ('helps', True)
    """
    start_time = monotonic()
    text_columns, has_exposure_values = find_transformed_columns(model, X), not isinstance(exposure, str | None)
    constraints = Constraints.from_arguments(
        hasattr(X, "columns"),
        k=k,
        require=require,
        feature_groups=feature_groups,
        costs=costs,
        max_cost=max_cost,
        max_correlation=max_correlation,
        adjust=adjust,
        exposure=None if has_exposure_values else exposure,
    )
    options = ReadOptions(keep=keep, drop=drop, categorical=categorical, gap=gap, no_group=groups is False)
    options = replace(
        options,
        task="regression" if has_exposure_values else task,
        no_time=times is False or not isinstance(cv, int | None),
    )
    # No selector can judge text that only the user's own transformer can read.
    constraints.require = [*constraints.require, *(name for name in text_columns if name not in options.drop)]
    request = Request(
        model=model,
        goal=goal,
        tolerance=tolerance,
        metric=metric,
        fdr=fdr,
        measure=measure,
        constraints=constraints,
        cv=cv,
        budget=budget,
        random_state=random_state,
        n_jobs=n_jobs,
        scheduler=scheduler,
        meta_model=meta_model,
    )
    if test is not None and not (isinstance(test, tuple | list) and len(test) in (2, 3)):
        raise InputError("test must be (X_test, y_test) or (X_test, y_test, weights).")
    groups, times = (None if values is False else values for values in (groups, times))
    options, model_task = constraints.update_options(options), infer_model_task(model)
    non_features = [each for each in (y, groups, times, *options.drop) if isinstance(each, str)]
    # Even an empty column can change the fit of the user's estimator, which gets sparse input unchanged.
    protects_columns = sparse.issparse(X) and any(hasattr(each, "fit") for each in list_models(model))
    X = find_sparse_table(X, non_features) or X
    dataset = build_dataset_from_arrays(
        X,
        y,
        groups,
        times,
        options,
        sample_weight=sample_weight,
        model_task=model_task,
        protects_columns=protects_columns,
    )
    source, test_notes = make_source_view(dataset, X, y, groups), list[str]()
    test_set = None if test is None else make_test_set(dataset, source, test_notes, *test)
    exposures = (
        to_series(exposure, "exposure", source.X.shape[0]).iloc[dataset.source_rows] if has_exposure_values else None
    )
    dataset = replace(dataset, warnings=[*dataset.warnings, *test_notes])
    recommendation = complete_run(prepare_run(dataset, request, test_set, source, exposures), start_time)
    for message in list_warnings(recommendation):
        warnings.warn(message, FsmetaWarning, skip_file_prefixes=(os.path.dirname(__file__),))
    return recommendation


def complete_run(run: Run, start_time: float, log: StepLog = lambda *_: None) -> Recommendation:
    """Any budget counts from `start_time`, and `log` receives each step's name."""
    if run.request.budget_seconds is not None:
        return recommend_before(start_time + run.request.budget_seconds, run, log)
    (recommendation,) = iter_recommendations(run, log)
    return recommendation
