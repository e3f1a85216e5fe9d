"""Compute how often and how much CFS helps each classifier: the paper's win rates and its Figures 1 to 3."""

import argparse
from pathlib import Path

import pandas as pd

from fsmeta.report import Benchmark, gain_figures
from fsmeta.report.stats import ALPHA, compute_mean_interval
from fsmeta.report.svg import to_svg

STUDY_DIRECTORY = Path(__file__).parent

FEATURED = ["1nn", "naive-bayes", "sigmoid-mlp", "j48", "forest"]


def wins(benchmark: Benchmark) -> pd.DataFrame:
    """Count the datasets on which CFS won, tied and lost, for each classifier."""
    rows = {model: comparison.wins().loc["cfs"] for model, comparison in benchmark.by_model.items()}
    return pd.DataFrame(rows).T.sort_values("wins", ascending=False, kind="stable").rename_axis("model")


def gains(benchmark: Benchmark) -> pd.DataFrame:
    """Return AUC with CFS minus AUC without: datasets by classifiers."""
    return pd.DataFrame({model: comparison.gains()["cfs"] for model, comparison in benchmark.by_model.items()})


def shares(benchmark: Benchmark) -> pd.DataFrame:
    """Return the fractions of pairs in which CFS helps, with intervals from a bootstrap of families."""
    outcomes = pd.concat([comparison.outcomes.loc["cfs"] for comparison in benchmark.by_model.values()]).dropna()
    better = outcomes["gain"] > 0
    events = pd.DataFrame(
        {
            "better": better,
            "better, plain t-test": better & (outcomes["p_plain"] < ALPHA),
            "better, corrected t-test": better & (outcomes["p_corrected"] < ALPHA),
        },
        dtype=float,
    )
    by_dataset = events.groupby(level="dataset").mean()
    return (
        events.mean().to_frame("share").join(compute_mean_interval(by_dataset, benchmark.metadata.datasets["family"]))
    )


def count_wins_by(benchmark: Benchmark, property_name: str) -> pd.DataFrame:
    counts = {
        model: comparison.count_wins_by(property_name).loc["cfs"] for model, comparison in benchmark.by_model.items()
    }
    return pd.concat(counts)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=STUDY_DIRECTORY / "results")
    parser.add_argument("--out", type=Path, default=STUDY_DIRECTORY / "analysis")
    options = parser.parse_args(arguments)

    benchmark = Benchmark.read(options.results, "auc", columns=False)
    counts, differences = wins(benchmark), gains(benchmark)
    shapes = {"Columns": count_wins_by(benchmark, "width"), "Columns a row": count_wins_by(benchmark, "dimensionality")}
    figures = {
        "wins": gain_figures.wins(counts),
        "gains": gain_figures.gain_curves(differences, FEATURED, "AUC with CFS less AUC without"),
        "wins-by-shape": gain_figures.plot_wins_by_shape(shapes, FEATURED),
    }
    options.out.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        (options.out / f"{name}.svg").write_text(to_svg(figure), encoding="utf-8")
    print(*benchmark.notes, sep="\n")
    for table in (shares(benchmark), counts.assign(mean_gain=differences.mean())):
        print(f"\n{table.round(4).to_string()}")
    for title, table in shapes.items():
        pooled = table.groupby(level="range", observed=True).sum()
        print(f"\n{title}\n{pooled.filter(like='wins').div(pooled['datasets'], axis=0).round(3).to_string()}")


if __name__ == "__main__":
    main()
