import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fsmeta import InputError, load_results
from fsmeta.bench import Plan, Results, read_study, run_study
from fsmeta.data.tasks import CLASSIFICATION
from fsmeta.meta.build import build_meta_dataset
from fsmeta.meta.dataset import GAIN_STEP, MetaDataset, combine_meta_datasets, get_shipped_directory
from fsmeta.meta.decision import make_decision
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.features.post2016 import compute_post2016_features
from fsmeta.meta.landmarkers import list_landmarker_names
from fsmeta.meta.model import FILENAME, load_model
from fsmeta.meta.portfolio import Portfolio
from fsmeta.meta.training import fit_calibrated_predictor, fit_predictor, train_meta_model
from fsmeta.models import make
from fsmeta.selectors.base import make_training_set
from fsmeta.validation import grid_search_baseline, protocol
from fsmeta.validation.estimates import IntervalEstimate, OutcomeEstimator
from fsmeta.validation.grid_search_baseline import run_grid_search
from fsmeta.validation.holdout import Validation
from fsmeta.validation.scorecard import POINTS, ScorecardCell, format_scorecard

MODELS = ["naive-bayes", "knn", "tree", "logistic", "lightgbm"]


def make_frame(seed, row_count=90):
    """Generate ten columns, of which c1 and c4 determine the label."""
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(row_count, 10))).add_prefix("c")
    return X.assign(label=np.where(X["c1"] + X["c4"] > 0, "yes", "no"))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Create a directory with four datasets, their benchmark results and their meta-dataset."""
    root = tmp_path_factory.mktemp("meta")
    (root / "data").mkdir()
    for seed in range(4):
        make_frame(seed).to_csv(root / "data" / f"table{seed}.csv", index=False)
    study = read_study(None, {"selectors": ["anova", "cfs"], "sizes": [2, 0.5], "models": MODELS})
    run_study(Plan(study, root, root / "data"), root / "results", jobs=1)
    build_meta_dataset([root / "results"], root / "data", root / "dataset", 1, print)
    return root


def test_row_joins_training_set_meta_features_with_test_set_gain(root):
    dataset = MetaDataset.load(root / "dataset")
    row, candidates = (
        dataset.folds.query("dataset == 'table2' and fold == 3").index[0],
        dataset.meta_features.candidates,
    )

    scores = load_results(root / "results").query("dataset == 'table2' and fold == 3 and model == 'knn'")
    auc = scores.set_index(["selector", "size"])["auc"]
    expected_gains = [auc[candidate[:2]] - auc["none", "all"] for candidate in candidates]
    assert dataset.gains["knn"][row] == pytest.approx(expected_gains, abs=GAIN_STEP)

    prepared = Results(root / "results").reopen("table2", root / "data")
    training_set = prepared.table.to_training_set().take_rows(prepared.splits[0, 3].train)
    extractor = MetaFeatureExtractor(
        training_set, [Portfolio(candidates, list_landmarker_names(training_set.task))], seed=0
    )
    expected = extractor.run_landmarkers().build_meta_features().candidate_features["bayes_gain"][0]
    assert dataset.meta_features.measures["rows"][row] == 72
    assert dataset.meta_features.candidate_features["bayes_gain"][row] == pytest.approx(expected, abs=GAIN_STEP)

    expected = compute_post2016_features(training_set, seed=0)
    assert dataset.folds.loc[row, list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)


def test_recommend_uses_custom_meta_model(root, cli, tmp_path):
    assert cli("meta", "train", root / "dataset", "--alone", "--out", tmp_path).status == 0
    output = json.loads(cli("recommend", root / "data" / "table0.csv", "--meta-model", tmp_path, "--json").out)
    assert [advice["model"] for advice in output["advice"]] == MODELS
    assert {advice["selector"] for advice in output["advice"]} <= {"anova", "cfs", "none"}
    assert set(output["similar_datasets"]) <= {f"table{seed}" for seed in range(4)}


def test_evaluate_compares_meta_model_with_baselines_on_padded_datasets(root, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(protocol.MODELS, "classification", ("naive-bayes",))
    monkeypatch.setattr(grid_search_baseline, "TREE_COUNT", 5)
    arguments = ("--data", root / "data", "--count", 1, "--cache", tmp_path, "--jobs", 1, "--ablate", "--json")
    padding = ("--max-columns", 9, "--shuffled-copies", 1, "--outcomes", path := tmp_path / "outcomes.parquet")
    scorecard = json.loads(cli("meta", "evaluate", root / "dataset", "--alone", *arguments, *padding).out)
    stored, live = (rows for title, rows in scorecard.items() if "Ways of choosing" in title)
    assert stored["Never select"]["Mean gain"] == {"value": 0, "low": 0, "high": 0}
    assert stored["Best fixed choice for each model"]["Mean gain"]["value"] > 0.02
    assert stored["fsmeta"]["Mean gain"]["value"] > 0.02
    assert live["Grid search (the rival)"]["Mean gain"]["value"] > 0.01
    assert "honest landmarkers" in scorecard["With one group of inputs left out"]
    outcomes = pd.read_parquet(path)
    assert sorted(zip(outcomes["fold"], outcomes["model"], strict=True)) == sorted(product(range(5), ["naive-bayes"]))
    assert set(outcomes["columns"]) == {18}
    assert outcomes["gain"].mean() == pytest.approx(live["fsmeta"]["Mean gain"]["value"], abs=1e-4)


def test_terminal_titles_are_technical():
    row = {"Rival": ScorecardCell(IntervalEstimate(0, 0, 0), POINTS)}
    text = format_scorecard({"Table": {"Grid search (the rival)": row, "honest landmarkers": row}}, CLASSIFICATION)
    assert "Grid search (baseline)" in text
    assert not re.search("rival|honest", text, re.IGNORECASE)


def test_held_out_family_does_not_leak_into_its_forecasts(root):
    dataset = MetaDataset.load(root / "dataset")
    signs = np.where(dataset.folds["family"] == "table1", -1, 1)[:, None]
    perturbed = replace(dataset, gains={label: signs * gains for label, gains in dataset.gains.items()})
    before, after = (Validation(each).outcomes.set_index("family")["expected"] for each in (dataset, perturbed))
    assert before["table1"].tolist() == after["table1"].tolist()
    assert before["table0"].tolist() != after["table0"].tolist()


def test_validation_rejects_single_family(root):
    dataset = MetaDataset.load(root / "dataset")
    with pytest.raises(InputError, match=r"too few families \(1\)"):
        Validation(dataset.take_folds((dataset.folds["family"] == "table1").to_numpy()))


def test_custom_results_extend_shipped_candidates(root):
    shipped, custom = MetaDataset.load(get_shipped_directory()), MetaDataset.load(root / "dataset")
    combined = combine_meta_datasets([shipped.take_folds(shipped.folds.index < 150), custom])
    predictor = train_meta_model(replace(combined, models={"knn": combined.models["knn"]})).predictors["knn"]
    assert {"anova", "knn-forward"} <= {candidate.selector for candidate in predictor.candidates}


def test_landmarker_is_used_only_if_all_results_of_the_model_have_it(root):
    shipped, custom = MetaDataset.load(get_shipped_directory()), MetaDataset.load(root / "dataset")
    features = {name: values for name, values in custom.meta_features.candidate_features.items() if "boost" not in name}
    older = replace(custom, meta_features=replace(custom.meta_features, candidate_features=features))
    for dataset, label, has_boosting in [(custom, "lightgbm", True), (older, "lightgbm", False), (older, "knn", True)]:
        combined = combine_meta_datasets([dataset.select_model(label), shipped.take_folds(shipped.folds.index < 20)])
        landmarkers = fit_predictor(combined.select_model("lightgbm"), "lightgbm").landmarkers
        assert landmarkers == ["boosting"] * has_boosting + ["tree", "kernel", "linear"]


def test_model_from_six_families_has_wider_intervals_that_still_cover():
    dataset, shipped = MetaDataset.load(get_shipped_directory()).select_model("knn"), load_model().predictors["knn"]
    families = dataset.folds["family"]
    is_train = families.isin(np.random.default_rng(0).choice(families.unique(), 6, replace=False)).to_numpy()
    small, test = fit_calibrated_predictor(dataset.take_folds(is_train), "knn"), dataset.take_folds(~is_train)
    forecast = small.make_forecast(test.meta_features)
    best = np.arange(len(test.folds)), make_decision(small, test.meta_features, forecast, "score").best
    low, high = (bound[best] for bound in small.calibration.compute_interval(*forecast))
    shipped_low, shipped_high = shipped.calibration.compute_interval(*shipped.make_forecast(test.meta_features))
    actual = test.average_by_dataset(test.gains["knn"][best])
    assert np.median((high - low) / (shipped_high - shipped_low)[best]) > 1.1
    assert np.mean((low <= actual) & (actual <= high)) > 0.88


def test_shipped_meta_dataset_reproduces_shipped_model():
    dataset, shipped = MetaDataset.load(get_shipped_directory()), load_model()
    rebuilt = train_meta_model(replace(dataset, models={"mlp": dataset.models["mlp"]}))
    meta_features = dataset.select_model("mlp").meta_features
    actual, expected = (model.predictors["mlp"].predict_gains(meta_features) for model in (rebuilt, shipped))
    assert np.nanmean(abs(actual - expected)) < 1e-3
    assert rebuilt.training_index.names == shipped.training_index.names
    assert rebuilt.training_index.radius == pytest.approx(shipped.training_index.radius, rel=1e-3)


def test_invalid_directories_are_rejected(root, cli, tmp_path):
    assert "--data" in cli("meta", "build", root / "results", "--out", tmp_path).err
    assert "holds no meta-dataset" in cli("meta", "train", tmp_path).err
    assert "holds no meta-model" in cli("recommend", "sklearn:iris", "--meta-model", tmp_path).err
    (tmp_path / FILENAME).write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        load_model(tmp_path)


def test_grid_search_finds_informative_columns():
    frame = make_frame(0, row_count=150)
    training_set = make_training_set(frame.drop(columns="label"), frame["label"])
    assert run_grid_search(training_set, {"knn": make("knn")}, seed=0)["knn"].subset.tolist() == [1, 4]


def test_estimates_use_fold_means_and_family_bootstrap():
    outcomes = pd.DataFrame(
        {
            "key": list("aabbccdd"),
            "family": list("xxxxyyzz"),
            "model": "knn",
            "gain": [0.05, -0.03, -0.02, -0.02, 0.0, 0.0, 0.04, 0.02],
            "probability": [0.95, 0.95, 0.95, 0.95, 0.05, 0.05, 0.95, 0.95],
            "kept_fraction": [0.5, 0.5, 0.5, 0.5, 1, 1, 0.5, 0.5],
            "low": -0.01,
            "high": 0.02,
            "cfs_probability": [0.9, 0.1, 0.6, 0.6, 0.2, 0.2, 0.8, 0.8],
        }
    )
    estimator = OutcomeEstimator(outcomes.assign(best_gain=outcomes["gain"], cfs_gain=outcomes["gain"]))
    assert estimator.estimate_mean("gain") == pytest.approx((0.005, -0.005, 0.03))
    assert estimator.estimate_harm().value == 0.25
    assert estimator.estimate_coverage().value == pytest.approx(1 / 3)
    assert estimator.estimate_calibration_error().value == pytest.approx((3 * (0.95 - 2 / 3) + 0.05) / 4)
    assert estimator.estimate_cfs_auc(pooled=True).value == roc_auc_score([1, 0, 0, 1], [0.5, 0.6, 0.2, 0.8])
