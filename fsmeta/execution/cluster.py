"""A `map` on a Dask cluster, which sends each feature matrix to a worker once."""

import io
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import cloudpickle
lazy from distributed import Future

from fsmeta.data.feature_matrix import FeatureMatrix
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.execution.dask import connect_client, count_threads, run_driver, submit_task
from fsmeta.execution.job import start_step
from fsmeta.execution.worker import JobError, Limits, Worker
from fsmeta.versions import get_library_versions

_MAX_ATTEMPTS = 3  # Of a call whose process is killed from outside.


class Cluster:
    def __init__(self, scheduler: str) -> None:
        self._client, self._pool_id = connect_client(scheduler), uuid.uuid4().hex
        # By `id`. Holding the matrix keeps that unique.
        self._uploads: dict[int, tuple[FeatureMatrix, Future]] = {}

    def map_calls[Result](self, function: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Yield `function(item)` for each of `items`, in order. Dask repeats the calls of a worker that is lost."""
        futures = [self._submit_call(partial(function, item)) for item in items]
        for future in futures:
            try:
                (result,) = future.result()
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"The cluster failed ({type(error).__name__}: {error}).") from error
            yield pickle.loads(result)

    def count_workers(self) -> int:
        return count_threads(self._client)

    def close(self) -> None:
        self._client.close()

    def _submit_call(self, call: Callable[[], Any]) -> Future:
        pickler = _CallPickler(buffer := io.BytesIO())
        try:
            pickler.dump(call)
            uploads = [self._upload_matrix(matrix) for matrix in pickler.matrices]
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"With a scheduler, the model and the metric must be picklable: {error}") from error
        task = partial(_run_call, buffer.getvalue(), self._pool_id, get_library_versions())
        return submit_task(self._client, task, *uploads)

    def _upload_matrix(self, matrix: FeatureMatrix) -> Future:
        """Return a task whose result is the pickled `matrix`, which a worker keeps for all calls that need it."""
        if id(matrix) not in self._uploads:
            self._uploads[id(matrix)] = matrix, submit_task(self._client, partial(bytes, cloudpickle.dumps(matrix)))
        return self._uploads[id(matrix)][1]


class _CallPickler(cloudpickle.Pickler):
    """It leaves out the feature matrices, which it lists in `matrices`, and the cache of a training set."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.matrices: list[FeatureMatrix] = []

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, FeatureMatrix):
            return None
        if value not in self.matrices:
            self.matrices.append(value)
        return self.matrices.index(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, TrainingSet):
            return TrainingSet, (value.columns, value.rows._replace(groups=value.groups), value.task)
        return super().reducer_override(value)


def _run_call(call: bytes, pool_id: str, expected_versions: dict[str, str], *matrices: bytes) -> list[bytes]:
    return run_driver(_drive_call, (call, matrices), pool_id, expected_versions)


def _drive_call(worker: Worker, payload: tuple[bytes, tuple[bytes, ...]]) -> Iterator[bytes]:
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        try:
            (output,) = worker.run_job(_execute_call, payload, Limits())
        except JobError as error:
            if error.retryable and attempt < _MAX_ATTEMPTS:
                continue
            raise InputError(f"A fit on the cluster failed: {error}") from None
        if isinstance(output, InputError):
            raise output
        yield output
        return


def _execute_call(payload: tuple[bytes, tuple[bytes, ...]]) -> Iterator[bytes | InputError]:
    matrices = list(map(pickle.loads, payload[1]))

    class CallUnpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> FeatureMatrix:
            return matrices[index]

    start_step("call")  # It also enables the garbage collector.
    try:
        with warnings.catch_warnings(action="ignore"):  # As on one machine.
            yield cloudpickle.dumps(CallUnpickler(io.BytesIO(payload[0])).load()())
    except InputError as error:
        yield error
