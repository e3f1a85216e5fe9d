"""Tests of compare.py, on synthetic scores and on a small real study."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fsmeta.bench import Plan, Study, load_results, run_study
from fsmeta.report import Benchmark

compare = import_module("studies.thesis-as-published.compare")

ACCURACY = {"random": 0.9, "forest": 0.8, "none": 0.7, "anova": 0.6, "variance": 0.5}


def make_thesis_table(*best_first):
    ranks = np.arange(1.0, len(best_first) + 1)
    table = pd.DataFrame(dict.fromkeys(compare.MEASURES, ranks), index=pd.Index(best_first, name="selector"))
    return table.assign(accuracy_mean=-ranks, runtime_rank=np.where(table.index == "none", np.nan, ranks))


@pytest.fixture(scope="module")
def comparison():
    """Build twelve datasets with the same ranking, in which better selectors are slower. `anova` fails on one."""
    rows = [
        {"dataset": f"d{dataset}", "repeat": 0, "fold": fold, "selector": selector, "model": "knn", "n_selected": 2}
        | {"size": "all" if selector == "none" else "0.5", "accuracy": score, "select_seconds": score, "reason": ""}
        | {"status": "error" if (dataset, fold, selector) == (0, 0, "anova") else "ok"}
        for dataset in range(12)
        for fold in range(2)
        for selector, score in ACCURACY.items()
    ]
    return Benchmark(pd.DataFrame(rows), metric="accuracy").overall


def test_ranks_exclude_control_and_failed_pairs(comparison):
    table = compare.build_comparison_table(
        comparison, comparison, make_thesis_table("forest", "none", "anova", "variance")
    )
    assert table["accuracy_rank", "ours"].tolist() == pytest.approx([1, 2, 3, (11 * 4 + 3) / 12])
    assert compare.compute_correlations(table).tolist() == pytest.approx([1, 1, 1, -1])


def test_reversed_ranking_has_negative_correlation(comparison):
    table = compare.build_comparison_table(
        comparison, comparison, make_thesis_table("variance", "anova", "none", "forest")
    )
    assert compare.compute_correlations(table).tolist() == pytest.approx([-1, -1, -1, 1])
    assert compare.compute_correlation_interval(
        comparison, make_thesis_table("variance", "anova", "none", "forest")
    ) == pytest.approx([-1, -1])


def test_only_significant_gains_count_as_wins(comparison):
    assert compare.find_significant_winners(comparison.versus("none")) == ["random", "forest"]
    assert compare.find_significant_winners(comparison.versus("random")) == []


@pytest.mark.parametrize("name", ["thesis-as-published", "thesis-nested"])
def test_results_are_complete_and_match_readme(name):
    directory = Path(__file__).parents[2] / "studies" / name
    rows, readme = load_results(directory / "results"), (directory / "README.md").read_text(encoding="utf-8")
    assert len(rows) == 50 * 5 * 33 * 3 and (rows["status"] == "ok").all()
    for selector, accuracy in rows.groupby("selector")["accuracy"].mean().items():
        assert re.search(rf"^\| `{selector}` \|.* {accuracy:.3f} ", readme, re.MULTILINE)


def test_main_reads_results_directory(tmp_path, capsys):
    study = Study(
        datasets=["sklearn:wine"],
        selectors=["random", "anova", "variance"],
        sizes=[0.5],
        models=[{"name": "knn", "grid": True}],
        tuning={"protocol": "best-on-test-fold", "metric": "accuracy"},
    )
    run_study(Plan(study), tmp_path / "results", jobs=1)
    arguments = [str(tmp_path / "results"), str(tmp_path / "thesis.csv")]
    make_thesis_table("anova", "none", "variance").to_csv(arguments[1])
    compare.main(arguments)
    output = capsys.readouterr().out
    assert "Optimistic" in output and "Rank correlation" in output and "than no selection: no selector" in output

    make_thesis_table("anova", "none", "forest").to_csv(arguments[1])
    with pytest.raises(SystemExit):
        compare.main(arguments)
    assert "no scores for forest" in capsys.readouterr().err
