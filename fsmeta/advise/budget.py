"""Run a recommendation in a process that is killed at the deadline, since a fit cannot be interrupted otherwise."""

import pickle
from collections.abc import Iterator
from contextlib import closing
from threading import Timer
from time import monotonic

import cloudpickle

from fsmeta.advise.engine import iter_recommendations
from fsmeta.advise.evidence import build_timeout_recommendation
from fsmeta.advise.preparation import Run
from fsmeta.advise.recommendation import Recommendation
from fsmeta.advise.sample_growth import describe_sample
from fsmeta.exceptions import InputError
from fsmeta.execution.job import send_output
from fsmeta.execution.worker import JobError, Limits, Worker, WorkerClosedError
lazy from fsmeta.execution.progress import StepLog


def recommend_before(deadline: float, run: Run, log: StepLog) -> Recommendation:
    """Return the last recommendation that is ready by `deadline`, a value of `time.monotonic`."""
    latest = None
    if (timeout := deadline - monotonic()) > 0:
        try:  # cloudpickle also takes estimators and scorers that are defined in a script or a notebook.
            payload = cloudpickle.dumps((run, deadline))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"With a budget, the model and the metric must be picklable: {error}") from error
        with closing(Worker()) as worker:
            (timer := Timer(timeout, worker.close)).start()
            try:
                for output in worker.run_job(_run_job, payload, Limits()):
                    if isinstance(output, InputError):
                        raise output
                    if isinstance(output, tuple):
                        log(*output)
                    else:
                        latest = output
            except WorkerClosedError:
                pass
            except JobError as error:
                raise InputError(f"The recommendation failed: {error}") from None
            finally:
                timer.cancel()
    return build_timeout_recommendation(describe_sample(run)) if latest is None else pickle.loads(latest)


def _run_job(payload: bytes) -> Iterator[InputError]:
    run, deadline = pickle.loads(payload)
    try:
        for recommendation in iter_recommendations(run, lambda *step: send_output(step), deadline):
            send_output(cloudpickle.dumps(recommendation))
    except InputError as error:
        yield error
