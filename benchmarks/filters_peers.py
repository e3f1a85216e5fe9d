"""The Python peers of filters.py, which run in an environment of their own."""

import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import pandas as pd

SECONDS = 0.3  # Repeat a job until it has taken this long.
SLOW_SECONDS = 5  # A first run that is slower than this is not worth repeating.


def measure_min_ms(job: Callable[[], Any], compiles: bool = True) -> tuple[float, Any]:
    """Return the minimum CPU milliseconds over the runs, and the job's result."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < SECONDS:
        start = process_time()
        answer = job()
        times.append(process_time() - start)
        if times[0] > SLOW_SECONDS and not compiles:
            break
    return 1000 * min(times), answer


def main(job: str, directory: str) -> None:
    X = pd.read_csv(Path(directory, "codes.csv" if job == "fcbf" else "raw.csv"))
    y = X.pop("y")
    if job == "fcbf":
        from fcbf import fcbf

        ms, (kept, *_) = measure_min_ms(lambda: fcbf(X, y, su_threshold=1e-9), compiles=False)
        print(job, ms, *X.columns.get_indexer(kept))
    elif job == "mrmr":
        import polars as pl
        from mrmrs import mrmr

        frame, target = pl.from_pandas(X), pl.from_pandas(y)
        ms, picks = measure_min_ms(lambda: mrmr(frame, target, 20, "regression"))
        print(job, ms, *X.columns.get_indexer([pick.name for pick in picks]))
    else:
        from fast_select import ReliefF

        relief = ReliefF(n_features_to_select=20, n_neighbors=10, discrete_limit=1, backend="cpu", n_jobs=1)
        values, labels = X.to_numpy().copy(order="C"), y.to_numpy()
        ms, fitted = measure_min_ms(lambda: relief.fit(values, labels))
        print(job, ms, *fitted.feature_importances_)


if __name__ == "__main__":
    main(*sys.argv[1:])
