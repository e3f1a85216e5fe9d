"""The entry points of a recommendation."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from fsmeta.advise.budget import get_last_result_before
from fsmeta.advise.engine import RecommendationEngine, TestSet
from fsmeta.advise.model_context import infer_model_task
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.request import Request
from fsmeta.advise.text.formatting import list_warnings
from fsmeta.compiled import watch_compilation
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.dataset import Dataset
from fsmeta.data.test_set import build_test_set
from fsmeta.exceptions import FsmetaWarning, InputError
from fsmeta.io.options import ReadOptions

_get_threadpool_controller = cache(ThreadpoolController)  # Its library scan takes longer than a small dataset's advice.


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
    measure: bool = Request.measure,
    test: tuple[Any, ...] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    cv: Any = None,
    budget: float | str | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    meta_model: str | os.PathLike[str] | None = None,
    n_jobs: int | None = Request.n_jobs,
    random_state: int = Request.random_state,
) -> Recommendation:
    """Find out whether feature selection helps a model, with which selector, and keeping which columns.

    Parameters
    ----------
    X : DataFrame, array, sparse matrix, or polars or Arrow table
        The features. Strings and missing values are accepted.
    y : array-like or str
        The target, or the name of a column of `X`.
    model : str, estimator, or list of them, optional
        A model's name, or any scikit-learn estimator or Pipeline. By default, every model that the meta-model knows.
    task : {"auto", "classification", "regression"}
        By default it is inferred from `y` and, in doubt, from the type of `model`.
    goal : {"score", "compact", "relevant"}
        The highest score; the fewest columns whose loss is within `tolerance`; or every column that carries signal.
    metric : str or callable, optional
        A metric's name, a scikit-learn scorer's name, or a scorer. The default is AUC or R².
    tolerance : float, optional
        The acceptable loss, in `metric`. The default is 0.005, or its equivalent for a metric in the target's unit.
    fdr : float
        The false discovery rate of the goal "relevant".
    measure : bool
        Whether to cross-validate the whole procedure, and so report scores and the best model.
    test : tuple, optional
        `(X_test, y_test)` or `(X_test, y_test, weights)` to score the advice on. It affects no choice.
    sample_weight, times : array-like or str, optional
        One value per row, or the name of a column of `X`. With `times`, every split tests on later rows.
    groups : array-like, str or False, optional
        Likewise; no split divides a group. By default a repeating key and copied rows are detected; False prevents it.
    cv : int, splitter or iterable, optional
        The outer folds, as in scikit-learn. Inner folds follow their blocks or their order.
    budget : float or str, optional
        Seconds, or a duration such as "5m". The latest result by then is returned.
    keep, drop, categorical : sequence of str
        Columns whose role is given instead of inferred.
    meta_model : path, optional
        A directory written by `fsmeta meta train`, to use instead of the shipped meta-model.
    n_jobs : int
        The number of threads. It does not affect the result.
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
    request = Request(
        model=model,
        goal=goal,
        tolerance=tolerance,
        metric=metric,
        fdr=fdr,
        measure=measure,
        cv=cv,
        budget=budget,
        random_state=random_state,
        n_jobs=n_jobs,
        meta_model=meta_model,
    )
    if test is not None and not (isinstance(test, tuple | list) and len(test) in (2, 3)):
        raise InputError("test must be (X_test, y_test) or (X_test, y_test, weights).")
    options = ReadOptions(keep=keep, drop=drop, categorical=categorical, task=task, no_group=groups is False)
    dataset = build_dataset_from_arrays(
        X,
        y,
        None if groups is False else groups,
        times,
        options,
        sample_weight=sample_weight,
        model_task=infer_model_task(model),
    )
    test_notes: list[str] = []
    test_set = None if test is None else build_test_set(dataset, *test, notes=test_notes)
    recommendation = recommend_for_dataset(
        replace(dataset, warnings=[*dataset.warnings, *test_notes]),
        request,
        start_time,
        test_set=test_set,
        has_column_names=getattr(X, "column_names", getattr(X, "columns", None)) is not None,
    )
    for message in list_warnings(recommendation):
        warnings.warn(message, FsmetaWarning, skip_file_prefixes=(os.path.dirname(__file__),))
    return recommendation


def recommend_for_dataset(
    dataset: Dataset,
    request: Request,
    start_time: float,
    *,
    test_set: TestSet | None = None,
    has_column_names: bool = True,
    log: Callable[[str], None] = lambda step: None,
) -> Recommendation:
    """Recommend columns of `dataset`. The budget counts from `start_time`, and `log` receives each step's name."""
    with ExitStack() as stack:
        # Single-threaded fits make floating-point sums independent of the core count.
        stack.enter_context(_get_threadpool_controller().limit(limits=1))
        stack.enter_context(watch_compilation(lambda: log("Compiling, which happens once")))
        mapper: Callable[..., Iterator[Any]] = map
        if (job_count := effective_n_jobs(request.n_jobs or 1)) > 1:
            pool = ThreadPoolExecutor(job_count)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            mapper = pool.map
        engine = RecommendationEngine(dataset, request, test_set, has_column_names, mapper, log)
        if request.budget_seconds is None:
            with warnings.catch_warnings(action="ignore"):  # Warnings from inner folds are not actionable.
                return engine.compute_result()
        deadline = start_time + request.budget_seconds
        return get_last_result_before(deadline, engine.build_timeout_result(), engine.iter_results(deadline))
