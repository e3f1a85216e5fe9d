"""Regression scores are comparable across datasets, and no fold can decide a mean."""

import numpy as np
import pytest

from fsmeta.report import Benchmark, write_report


@pytest.fixture
def results(make_results):
    frame = make_results(models=["linear"])
    rmse = np.sqrt(1 - frame["auc"])
    return frame.assign(r2=frame["auc"], rmse=rmse, mae=0.8 * rmse).drop(columns=["auc", "accuracy", "log_loss"])


def test_r2_is_the_default_and_is_unchanged_above_zero(results):
    benchmark = Benchmark(results)
    assert benchmark.metric_name == "R²" and not benchmark.notes
    assert benchmark.overall.scores.mean().to_dict() == pytest.approx(
        results.groupby("selector")["r2"].mean().to_dict()
    )


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_errors_do_not_depend_on_the_unit_of_a_target(results, metric):
    results = results[results[metric] > 0]
    units = 10.0 ** (3 * results["dataset"].str[1:].astype(int) - 18)
    expected, actual = (
        Benchmark(each, metric=metric) for each in (results, results.assign(**{metric: results[metric] * units}))
    )
    assert actual.metric_name.startswith("relative")
    for column in ("gain", "low", "p_holm"):
        assert actual.overall.versus()[column].tolist() == pytest.approx(expected.overall.versus()[column].tolist())
    assert actual.overall.versus().at["anova", "gain"] > 0


@pytest.mark.parametrize(("metric", "catastrophic", "max_change"), [("r2", -1e12, 2), ("rmse", 1e6, 3)])
def test_catastrophic_fold_has_bounded_influence(results, tmp_path, metric, catastrophic, max_change):
    before = Benchmark(results, metric=metric).overall.versus().at["anova", "gain"]
    results.loc[results.index[results["selector"] == "anova"][0], metric] = catastrophic
    benchmark = Benchmark(results, metric=metric)
    assert 0 < before - benchmark.overall.versus().at["anova", "gain"] < max_change / 60
    assert benchmark.overall.ranking.average.index[0] == "anova"
    assert "no single fold decides" in write_report(benchmark, tmp_path).read_text(encoding="utf-8")


def test_bounding_preserves_the_order_of_poor_scores(results):
    poor = Benchmark(results.assign(r2=results["r2"] - 5))
    assert poor.overall.folds.rank(axis=1).equals(Benchmark(results).overall.folds.rank(axis=1))
    assert poor.overall.folds.min(axis=None) > -1


def test_single_dataset_keeps_the_unit_of_its_target(results):
    single = results.query("dataset == 'd0'").assign(rmse=lambda frame: frame["rmse"] * 1000)
    expected = single.groupby("selector")["rmse"].mean().to_dict()
    assert Benchmark(single, metric="rmse").overall.scores.mean().to_dict() == pytest.approx(expected)


def test_perfect_fit_is_not_undefined(results):
    results["rmse"] = np.where(results["selector"] == "random", 5.0, 0.0)
    assert Benchmark(results, metric="rmse").overall.scores.mean().to_dict() == {
        "none": 1,
        "random": 3,
        "anova": 1,
        "cfs": 1,
    }
