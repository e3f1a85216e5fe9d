import numpy as np
import pandas as pd
import pytest
import scipy.stats

from fsmeta.exceptions import InputError
from fsmeta.report import Benchmark, findings, write_report
from fsmeta.report.stability import compute_stability


def match_rows(rows, **values):
    return (rows[list(values)] == pd.Series(values)).all(axis=1)


def test_ranks_and_wilcoxon_match_direct_computation(make_results):
    rows = make_results(noise=0.05)
    means = rows.pivot_table("auc", "dataset", "selector")
    overall = Benchmark(rows.sample(frac=1, random_state=0)).overall
    assert overall.ranking.average.to_dict() == pytest.approx(means.rank(axis=1, ascending=False).mean().to_dict())
    for control in ("none", "random"):
        actual = overall.versus(control).loc["anova"]
        assert actual["p"] == pytest.approx(scipy.stats.wilcoxon(means["anova"], means[control]).pvalue)
        assert actual["gain"] == pytest.approx((means["anova"] - means[control]).mean())


def test_missing_control_raises(make_results):
    rows = make_results()
    with pytest.raises(InputError, match="no control 'random'"):
        Benchmark(rows[rows["selector"] != "random"]).overall.versus("random")


def test_lower_log_loss_is_better(make_results):
    overall = Benchmark(make_results(), metric="log_loss").overall
    assert overall.ranking.average.index[0] == "anova"
    assert overall.versus().at["anova", "gain"] == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize(("recorded", "ratio"), [({}, 1 / 4), ({"n_test": 50, "n_train": 100}, 1 / 2)])
def test_t_tests_over_folds(make_results, recorded, ratio):
    rows = make_results(datasets=1, models=["knn"]).assign(**recorded)
    plain = scipy.stats.ttest_rel(*(rows["auc"][rows["selector"] == name] for name in ("anova", "none")))
    corrected = 2 * scipy.stats.t.sf(plain.statistic / np.sqrt(1 + 5 * ratio), 4)
    overall = Benchmark(rows).overall
    assert overall.outcomes.loc["anova", "d0"].tolist()[1:] == pytest.approx([plain.pvalue, corrected])
    assert overall.versus().at["anova", "p"] == pytest.approx(corrected)


def test_failed_fold_ranks_last_and_is_excluded_from_means(make_results):
    rows = make_results(datasets=4, noise=0.001)
    rows.loc[match_rows(rows, selector="anova", dataset="d0", fold=2, model="knn"), ["status", "reason"]] = (
        "timeout",
        "Slow",
    )
    benchmark = Benchmark(rows)
    for comparison in (benchmark.overall, benchmark.by_model["knn"]):
        actual = comparison.rank_table().loc["anova"]
        assert actual[["rank", "rank_where_run", "failed"]].tolist() == [(4 + 3) / 4, 1, 1]
        assert comparison.versus().at["anova", "pairs"] == 3
        assert comparison.wins().loc["anova", ["wins", "losses", "failed"]].tolist() == [3, 0, 1]
        assert np.isnan(comparison.seconds.at["d0", "anova"])
    assert benchmark.by_model["tree"].ranking.average["anova"] == 1
    assert "1 of 160 fits failed (timeout: 1)" in findings.list_caveats(benchmark)[0]


def test_fold_with_undefined_auc_is_excluded_for_all_methods(make_results):
    rows = make_results(datasets=2)
    undefined = match_rows(rows, dataset="d1", fold=3)
    benchmark = Benchmark(rows.assign(auc=rows["auc"].mask(undefined)))
    pd.testing.assert_frame_equal(benchmark.overall.scores, Benchmark(rows[~undefined]).overall.scores)
    assert benchmark.notes == ["Excluded for all methods: 1 fold in which AUC is undefined (knn, tree)."]


def test_method_without_the_metric_is_left_out_and_has_not_failed(make_results):
    rows = make_results(datasets=2, models=["knn"])
    benchmark = Benchmark(rows.assign(auc=rows["auc"].mask(rows["selector"].isin(["anova", "cfs"]))))
    assert benchmark.overall.ranking.average.to_dict() == {"none": 1, "random": 2}
    assert len(benchmark.overall.folds) == 10
    assert "no AUC: anova, cfs" in benchmark.notes[0]


def test_each_gain_uses_the_datasets_that_its_pair_shares(make_results):
    rows = make_results(datasets=2, models=["knn"], noise=0.05)
    before = Benchmark(rows[rows["selector"] != "cfs"]).overall
    after = Benchmark(rows[~match_rows(rows, selector="cfs", dataset="d1")]).overall
    pd.testing.assert_frame_equal(after.gains()[["anova", "random"]], before.gains()[["anova", "random"]])
    means = rows[rows["dataset"] == "d0"].groupby("selector")["auc"].mean()
    assert after.versus().loc["cfs", ["pairs", "gain"]].tolist() == pytest.approx([1, means["cfs"] - means["none"]])
    assert not after.rank_table()["failed"].any() and not after.wins()["failed"].any()


def test_methods_with_differing_models_are_ranked_on_the_models_that_they_share(make_results, tmp_path):
    rows = make_results(methods={("none", "all"): 0, ("good", "0.5"): 0.05, ("poor", "0.5"): -0.05}, noise=0.001)
    rows["auc"] -= 0.3 * (rows["model"] == "tree")  # The good selector ran only with the weak model.
    is_missing = match_rows(rows, selector="good", model="knn") | match_rows(rows, selector="poor", model="tree")
    benchmark = Benchmark(rows[~is_missing])
    assert list(benchmark.overall.ranking.average.index) == ["good", "none", "poor"]
    assert benchmark.overall.versus()["gain"].tolist() == pytest.approx([0.05, -0.05], abs=0.001)
    assert "Mean AUC" not in write_report(benchmark, tmp_path).read_text(encoding="utf-8").partition("Model: ")[0]


def test_unfinished_study_uses_only_the_common_folds_of_a_dataset(make_results):
    rows = make_results(datasets=2, models=["knn"])
    fold_counts = rows["selector"].map({"cfs": 4, "random": 1}).fillna(5)
    overall = Benchmark(rows[(rows["dataset"] == "d0") | (rows["fold"] < fold_counts)]).overall
    assert overall.folds.loc["d1"].count().to_dict() == {"none": 4, "random": 0, "anova": 4, "cfs": 4}
    assert overall.folds.loc["d0"].notna().all(axis=None)


def test_random_control_is_matched_by_size_or_column_count(make_results):
    methods = {("control", "0.1"): -0.2, ("control", "0.5"): -0.1, ("anova", "0.5"): 0, ("cfs", "auto"): 0}
    gains = Benchmark(make_results(methods=methods, noise=0), selectors={"control": "random"}).overall.versus("random")[
        "gain"
    ]
    assert gains.to_dict() == pytest.approx({"anova @ 0.5": 0.1, "cfs": 0.2})


def test_wins_by_shape(make_results):
    datasets = pd.DataFrame({"name": ["d0", "d1", "d2"], "rows": [10_000, 50, 50], "columns": [10, 200, 300]})
    comparison = Benchmark(make_results(datasets=3), datasets).by_model["knn"]
    assert comparison.count_wins_by("width").loc["anova", "wins"].to_dict() == {"1-10": 1, "101-1k": 2}
    assert comparison.count_wins_by("dimensionality").loc["random", "losses"].to_dict() == {"to 0.01": 1, "over 1": 2}


def test_best_group_and_pareto_front(make_results):
    methods = {("fast-poor", "0.5"): 0, ("fast-good", "0.5"): 0.1, ("slow-poor", "0.5"): -0.1, ("slow", "0.5"): 0.2}
    table = Benchmark(make_results(methods=methods)).overall.build_time_table()
    assert list(table.index[table["best_on_time"] & table["best_on_score"]]) == ["fast-good"]
    assert list(table.index[~table["pareto"]]) == ["slow-poor"]


def test_equal_methods_do_not_differ(make_results):
    overall = Benchmark(
        make_results(methods={("none", "all"): 0, ("anova", "0.5"): 0, ("mrmr", "0.5"): 0}, noise=0)
    ).overall
    assert overall.ranking.average.tolist() == [2, 2, 2]
    assert findings.format_control_test(overall, "none").startswith("No method differs")


def test_stability(make_results):
    rows = make_results()
    means = compute_stability(Benchmark(rows)).groupby("method").mean()
    assert means.loc["anova"].tolist() == [1, 1]
    assert means.at["random", "nogueira"] == pytest.approx(0, abs=0.08)
    assert np.isnan(means.at["cfs", "kuncheva"])
    assert compute_stability(Benchmark(rows.drop(columns="columns"))).empty


def test_require_scores_reports_the_cause(make_results):
    with pytest.raises(InputError, match="Singular matrix"):
        Benchmark(make_results(datasets=1).assign(status="error", reason="Singular matrix")).require_scores()
    with pytest.raises(InputError, match="log loss is undefined"):
        Benchmark(make_results(datasets=1).assign(log_loss=np.nan), metric="log_loss").require_scores()


def test_comparator_is_paired_by_size_and_tests_are_corrected(make_results):
    methods = {(name, size): gain * float(size) for name, gain in (("a", 0), ("b", 0.1)) for size in ("0.1", "0.5")}
    rows = make_results(methods=methods | {("none", "all"): 0}, noise=0.03)
    means, table = rows.pivot_table("auc", "dataset", ["selector", "size"]), Benchmark(rows).overall.versus("a")
    pairs = {"b @ 0.1": (("b", "0.1"), "0.1"), "b @ 0.5": (("b", "0.5"), "0.5"), "none": (("none", "all"), "0.5")}
    p_values = [scipy.stats.wilcoxon(means[own], means["a", size]).pvalue for own, size in pairs.values()]
    assert table.loc[list(pairs), "p"].tolist() == pytest.approx(p_values)
    assert table["p_holm"].min() == pytest.approx(3 * min(p_values))


def test_one_timed_selector_among_untimed_ones_gives_no_claim_about_time(make_results):
    rows = make_results(methods={("none", "all"): 0, ("mine", "0.1"): 0, ("mine", "0.5"): 0, ("theirs", "0.5"): 0})
    assert "Pareto" in findings.list_findings(Benchmark(rows).overall)[-1]
    rows.loc[rows["selector"] == "theirs", "select_seconds"] = np.nan
    assert "Pareto" not in " ".join(findings.list_findings(Benchmark(rows).overall))
