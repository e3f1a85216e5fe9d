"""Compare either thesis study with the thesis's Table F1, and list the selectors that beat the controls.

    python studies/thesis-as-published/compare.py studies/thesis-as-published/results thesis-results.csv

The table needs the columns selector, accuracy_mean, accuracy_rank, f_measure_rank and runtime_rank.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from fsmeta.report import Benchmark, findings
from fsmeta.report.comparison import Comparison, Ranking
from fsmeta.report.stats import ALPHA, compute_ranks

MEASURES = ["accuracy_mean", "accuracy_rank", "f_measure_rank", "runtime_rank"]


def build_comparison_table(accuracy: Comparison, f_measure: Comparison, thesis: pd.DataFrame) -> pd.DataFrame:
    """Tabulate both studies. As in the thesis, ranks exclude the random control and failed pairs."""
    methods = list(thesis.index)
    reproduced = {
        "accuracy_mean": accuracy.scores[methods].mean(),
        "accuracy_rank": Ranking(accuracy.scores[methods]).average_where_run,
        "f_measure_rank": Ranking(f_measure.scores[methods]).average_where_run,
        "runtime_rank": accuracy.time_ranking.average_where_run,
    }
    pairs = {name: pd.DataFrame({"ours": reproduced[name], "thesis": thesis[name]}) for name in MEASURES}
    return pd.concat(pairs, axis=1).sort_values(("accuracy_rank", "ours"))


def compute_correlations(table: pd.DataFrame) -> pd.Series:
    """Return Spearman's correlation between this study and the thesis, for each measure."""
    return pd.Series({name: spearmanr(table[name].dropna()).statistic for name in MEASURES})


def compute_correlation_interval(accuracy: Comparison, thesis: pd.DataFrame) -> np.ndarray:
    """Return a 95% interval for the correlation of the accuracy ranks, from a bootstrap of the datasets."""
    ranked = compute_ranks(accuracy.scores[thesis.index], missing_last=False)
    resamples = np.random.default_rng(0).integers(len(ranked), size=(1000, len(ranked)))
    correlations = [spearmanr(ranked.iloc[rows].mean(), thesis["accuracy_rank"]).statistic for rows in resamples]
    return np.percentile(correlations, [2.5, 97.5])


def find_significant_winners(versus: pd.DataFrame) -> list[str]:
    return list(versus.index[(versus["p_holm"] < ALPHA) & (versus["rank_biserial"] > 0)])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("thesis", type=Path)
    options = parser.parse_args(arguments)

    benchmark = Benchmark.read(options.results, "accuracy", columns=False)
    accuracy = benchmark.require_scores()
    f_measure = Benchmark.read(options.results, "f1_macro", columns=False).require_scores()
    thesis = pd.read_csv(options.thesis, index_col="selector")
    if missing := set(thesis.index) - set(accuracy.scores):
        parser.error(f"{options.results} has no scores for {', '.join(sorted(missing))}")

    table = build_comparison_table(accuracy, f_measure, thesis)
    print(
        f"Datasets: {len(accuracy.scores)}", *benchmark.notes, *[findings.OPTIMISTIC] * benchmark.optimistic, sep="\n"
    )
    print(f"\n{table.round(3).to_string()}")
    print(f"\nRank correlation with the thesis\n{compute_correlations(table).round(2).to_string()}")
    low, high = compute_correlation_interval(accuracy, thesis)
    without_wrappers = compute_correlations(table[~table.index.str.endswith(("-sfs", "-sbs"))])["accuracy_rank"]
    print(f"For the accuracy ranks: 95% interval {low:.2f} to {high:.2f}; {without_wrappers:.2f} without the wrappers")
    print("\nBetter in accuracy, by Wilcoxon's test with Holm's correction")
    print("than no selection:", ", ".join(find_significant_winners(accuracy.versus("none"))) or "no selector")
    print("than random columns:", ", ".join(find_significant_winners(accuracy.versus("random"))) or "no selector")


if __name__ == "__main__":
    main()
