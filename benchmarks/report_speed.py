"""Measure CPU time and page size of reports on synthetic results, against scikit-posthocs if it is installed."""

import io
import tempfile
import time
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats
from matplotlib.figure import Figure
lazy import scikit_posthocs

from fsmeta.report import Benchmark, print_summary, write_report
from fsmeta.report.comparison import Ranking
from fsmeta.report.rank_figures import critical_difference
from fsmeta.report.stats import compute_critical_distance
from fsmeta.report.svg import to_svg

FOLDS = 5


def generate_results(n_datasets, n_methods, n_models):
    rng = np.random.default_rng(0)
    dataset, fold, method, model = np.indices((n_datasets, FOLDS, n_methods, n_models)).reshape(4, -1)
    widths = (10 ** rng.uniform(1, 3, n_datasets)).astype(int)
    steps = np.arange(n_methods) - 1
    selectors = np.array(["none", *("random" if step < 4 else f"selector-{step // 4}" for step in steps[1:])])
    sizes = np.array(["all", *(f"0.{2 * (step % 4) + 1}" for step in steps[1:])])
    selected_counts = np.ceil(widths[dataset] * np.append(1, sizes[1:].astype(float))[method]).astype(int)
    names = np.array([f"column {index}" for index in range(1000)], dtype=object)
    subset_shapes = zip(widths[dataset[::n_models]], selected_counts[::n_models], strict=True)
    subsets = np.fromiter((tuple(names[rng.permutation(width)[:count]]) for width, count in subset_shapes), object)
    gains = rng.normal(0, 0.01, n_methods) + 0.01 * rng.standard_t(3, (n_datasets, n_methods))
    results = {
        "dataset": np.char.add("d", dataset.astype(str)),
        "repeat": 0,
        "fold": fold,
        "selector": selectors[method],
        "size": sizes[method],
        "model": np.char.add("model-", model.astype(str)),
        "status": "ok",
        "reason": "",
        "auc": rng.uniform(0.6, 0.9, n_datasets)[dataset] + gains[dataset, method] + rng.normal(0, 0.02, len(fold)),
        "n_selected": selected_counts,
        "columns": subsets.repeat(n_models),
        "select_seconds": rng.lognormal(method / 10, 1),
    }
    datasets = {"name": [f"d{index}" for index in range(n_datasets)], "rows": 1000, "columns": widths}
    return pd.DataFrame(results), pd.DataFrame(datasets)


def measure_cpu_seconds(function, *arguments, repeats=1):
    durations = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        durations.append(time.process_time() - start)
    return min(durations)


def plot_with_fsmeta(scores):
    compute_critical_distance.cache_clear()
    ranking = Ranking(scores)
    to_svg(critical_difference(ranking.average, ranking.distance))


def plot_with_posthocs(scores):
    scipy.stats.friedmanchisquare(*scores.to_numpy().T)
    p = scikit_posthocs.posthoc_nemenyi_friedman(scores)
    figure = Figure()
    ranks = scores.rank(axis=1, ascending=False).mean()
    scikit_posthocs.critical_difference_diagram(ranks, p, ax=figure.subplots())
    figure.savefig(io.StringIO(), format="svg", bbox_inches="tight")


def measure_shape(shape):
    results, datasets = generate_results(*shape)
    with redirect_stdout(io.StringIO()):
        summary = measure_cpu_seconds(lambda: print_summary(Benchmark(results, datasets)))
    with tempfile.TemporaryDirectory() as directory:
        report = measure_cpu_seconds(lambda: write_report(Benchmark(results, datasets), directory))
        megabytes = (Path(directory) / "index.html").stat().st_size / 1e6
    scores = Benchmark(results, datasets).overall.scores
    peer = measure_cpu_seconds(plot_with_posthocs, scores, repeats=3) if find_spec("scikit_posthocs") else np.nan
    ours = measure_cpu_seconds(plot_with_fsmeta, scores, repeats=3)
    print(
        f"{shape}: summary {summary:.2f} s, report {report:.1f} s, page {megabytes:.1f} MB; "
        f"tests and diagram {ours:.3f} s, scikit-posthocs {peer:.3f} s"
    )


if __name__ == "__main__":
    for datasets_methods_models in [(12, 3, 2), (50, 32, 3), (530, 45, 8)]:
        measure_shape(datasets_methods_models)
