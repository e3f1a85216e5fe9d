"""Where the selections of a recommendation run, in threads or on a cluster, and the time that they have left."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic

from joblib import effective_n_jobs

from fsmeta.advise.problem import FOLD_COUNT, SelectionProblem, ignore_step
from fsmeta.advise.request import Request
from fsmeta.advise.strategies.base import Outcome, Strategy
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_model import get_threadpool_controller
lazy from fsmeta.execution.cluster import Cluster
lazy from fsmeta.execution.progress import StepLog


@contextmanager
def use_threads(problem: SelectionProblem, n_jobs: int | None) -> Iterator[SelectionProblem]:
    """Yield `problem` with a mapper of `n_jobs` threads."""
    with ExitStack() as stack:
        # Single-threaded fits make floating-point sums independent of the core count.
        stack.enter_context(get_threadpool_controller().limit(limits=1))
        if (job_count := effective_n_jobs(n_jobs or 1)) > 1:
            pool = ThreadPoolExecutor(job_count)
            stack.callback(pool.shutdown, cancel_futures=True)
            problem = replace(problem, mapper=pool.map)
        yield problem


def detach_problem(problem: SelectionProblem) -> SelectionProblem:
    """Return `problem` without what belongs to this process, which makes it picklable."""
    return replace(problem, deadline=None, mapper=map, log=ignore_step)


class Executor:
    def __init__(self, request: Request, log: StepLog) -> None:
        self._request, self._log = request, log
        self._cluster = Cluster(request.scheduler) if request.scheduler else None
        self._selection_seconds = 0.0  # Of the latest selection.
        self._seconds_per_cost = 1.0

    def iter_outcomes(self, strategy: Strategy, train: TrainingSet, problem: SelectionProblem) -> Iterator[Outcome]:
        """Select on all rows of `train`. With a deadline that happens here, since a cluster returns only at the end."""
        start_time, cost = monotonic(), strategy.estimate_cost(train, problem)
        fold_count = min(problem.limits.count_outer_folds(cost), FOLD_COUNT) * self._request.measure
        rounds = 1 + math.ceil(fold_count / self._count_workers(problem))
        self._log(f"Selecting on {train.n_rows:,} rows", rounds * cost * self._seconds_per_cost)
        if self._cluster and problem.deadline is None:
            select = partial(_select_columns, strategy, detach_problem(problem), self._request.n_jobs)
            yield from self._cluster.map_calls(select, [train])
        else:
            yield from strategy.iter_outcomes(train, problem)
        self._selection_seconds = monotonic() - start_time
        self._seconds_per_cost = self._selection_seconds / cost if cost else 1.0

    def map_folds[Result](
        self, function: Callable[[Split], Result], splits: Sequence[Split], problem: SelectionProblem
    ) -> Iterator[Result]:
        """Yield `function` of each of `splits` in order. It must be picklable."""
        start_time, worker_count = monotonic(), self._count_workers(problem)
        round_count = math.ceil(len(splits) / worker_count)
        self._log(f"Measuring on fold 1 of {len(splits)}", round_count * self._selection_seconds)
        mapper = self._cluster.map_calls if self._cluster else problem.mapper if worker_count > 1 else map
        for count, result in enumerate(mapper(function, splits), 1):
            finished_rounds = math.ceil(count / worker_count)
            seconds_left = (monotonic() - start_time) * (round_count / finished_rounds - 1)
            self._log(f"Measuring on fold {min(count + 1, len(splits))} of {len(splits)}", seconds_left)
            yield result

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()

    def _count_workers(self, problem: SelectionProblem) -> int:
        if self._cluster:
            return self._cluster.count_workers()
        is_thread_safe = all(model.is_known for model in problem.models)
        return effective_n_jobs(self._request.n_jobs or 1) if is_thread_safe else 1


def _select_columns(strategy: Strategy, problem: SelectionProblem, n_jobs: int | None, train: TrainingSet) -> Outcome:
    with use_threads(problem, n_jobs) as threaded:
        *_, outcome = strategy.iter_outcomes(train, threaded)
    return outcome
