"""Tests of the committed results, their README and the analysis scripts."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.ensemble import RandomForestClassifier

from fsmeta.bench import Plan, Results, Study, read_study, run_study
from fsmeta.meta.features.post2016 import GROUPS
from fsmeta.report import Benchmark
from studies.post2016 import effects, meta_features, meta_model

STUDY_DIRECTORY = effects.STUDY_DIRECTORY
README = (STUDY_DIRECTORY / "README.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def benchmark():
    return Benchmark.read(STUDY_DIRECTORY / "results", columns=False)


@pytest.fixture
def small_forest(monkeypatch):
    monkeypatch.setattr(meta_model, "FOREST", RandomForestClassifier(3, random_state=0))
    monkeypatch.setattr(meta_model, "FOLDS", 2)
    monkeypatch.setattr(meta_model, "BOOTSTRAP_COUNT", 30)


def test_results_cover_the_study_file(benchmark):
    study, results = read_study(STUDY_DIRECTORY / "study.toml"), benchmark.sources[0]
    assert results.finished
    assert study.prepare.encoding_method == results.study["prepare"].get("encoding_method", "plain")
    options = study.prepare.model_dump(exclude={"read", "encoding_method"}, exclude_defaults=True)
    assert options.items() <= results.study["prepare"].items()
    assert sorted(results.datasets["name"]) == sorted(dataset.source for dataset in study.datasets)
    assert len(benchmark.results) == 394 * 10 * 12 * 2 and (benchmark.results["status"] == "ok").all()


@pytest.mark.filterwarnings("ignore:Precision loss")  # In a few pairs every fold has the same gain.
def test_win_rates_match_scipy_and_readme(benchmark):
    folds = benchmark.results.pivot(index=["dataset", "model"], columns=["selector", "fold"], values="auc")
    better = (folds["cfs"] - folds["none"]).mean(axis=1).round(10) > 0
    p = np.ones(len(folds))
    p[better] = ttest_rel(folds["cfs"][better], folds["none"][better], axis=1, nan_policy="omit").pvalue
    shares = effects.shares(benchmark)
    assert shares["share"].iloc[:2].tolist() == pytest.approx([better.mean(), (p < 0.05).mean()])
    for fraction, low, high in 100 * shares.to_numpy():
        assert f"{fraction:.1f}% ({low:.1f} to {high:.1f})" in README


def test_readme_matches_table_3():
    table = pd.read_csv(STUDY_DIRECTORY / "analysis" / "table-3.csv")
    for scheme in meta_model.SCHEMES:
        layout = meta_model.by_partition(table, scheme)
        for row in (layout.loc["pooled"], layout.drop("pooled").mean()):
            assert " | ".join(f"{auc:.3f}" for auc in row) in README


def test_feature_set_sizes_match_paper():
    assert [len(set(names)) for names in meta_model.SETS.values()] == [13, 22, 31, 31, 40]


def test_holding_out_families_prevents_memorization(small_forest):
    """Use a random label per family and a feature that identifies the family, so that only row-wise folds leak."""
    rng, family = np.random.default_rng(0), np.arange(300).repeat(12)
    helps, feature = rng.random(300) < 0.5, rng.random(300)
    pairs = pd.DataFrame({"model": "knn", "family": family, "helps": helps[family], "x": feature[family]})
    by_family = meta_model.evaluate_forest(pairs, ["x"], "families")
    assert by_family["auc"] == pytest.approx(0.5, abs=0.1) and 0.015 < by_family["error"] < 0.05
    assert meta_model.evaluate_forest(pairs, ["x"], "rows")["auc"] > 0.95


def test_meta_features_are_also_computed_on_unscored_rows(tmp_path):
    study = Study(
        datasets=["sklearn:breast_cancer", "sklearn:iris"],
        selectors=[],
        models=["naive-bayes"],
        prepare={"max_rows": 100, "largest_against_rest": True},
    )
    run_study(Plan(study), tmp_path / "results", jobs=1)
    results = Results(tmp_path / "results")
    tables = dict(meta_features.iter_samples(results, results.datasets.iloc[0], None))
    assert len({*tables["scored"].source_rows, *tables["other"].source_rows}) == 200

    meta_features.main(["--results", str(tmp_path / "results"), "--out", str(tmp_path)])
    written = pd.read_csv(tmp_path / "meta-features.csv")
    assert written["measured_on"].tolist() == ["scored", "other", "scored"]
    assert written[["rows", "columns"]].to_numpy().tolist() == [[100, 30], [100, 30], [100, 4]]
    assert written[GROUPS["landmarkers"]].notna().all(axis=None)


def test_scripts_write_every_committed_file(tmp_path, small_forest):
    shutil.copy(STUDY_DIRECTORY / "analysis" / "meta-features.csv", tmp_path)
    for script in (effects, meta_model):
        script.main(["--out", str(tmp_path)])
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in (STUDY_DIRECTORY / "analysis").iterdir()
    }
