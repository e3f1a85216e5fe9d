import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor

from fsmeta import InputError, load_results
from fsmeta.bench import Plan, read_study, run_study
from fsmeta.data.tasks import REGRESSION
from fsmeta.meta.build import build_meta_dataset
from fsmeta.meta.dataset import GAIN_STEP, MetaDataset, get_shipped_directory
from fsmeta.meta.decision import make_decision
from fsmeta.meta.features.extractor import MetaFeatureExtractor
from fsmeta.meta.landmarkers import list_landmarker_names
from fsmeta.meta.model import load_model
from fsmeta.meta.portfolio import Portfolio
from fsmeta.meta.scores import MIN_SCORE
from fsmeta.meta.training import train_meta_model
from fsmeta.models import make
from fsmeta.selectors.base import make_training_set
from fsmeta.validation.grid_search_baseline import run_grid_search

FORMAT_1, FORMAT_2 = Path(__file__).parents[1] / "advise" / "format1", Path(__file__).with_name("format2")


def make_frame(seed, row_count=80, column_count=10):
    """Generate columns, of which c1 and c4 determine the target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("c")
    return X.assign(target=X["c1"] + X["c4"] + rng.normal(0, 0.3, row_count))


def decide_with_shipped_model(X, y):
    """Return each model's decision, and the subsets of its candidates."""
    predictors, results = load_model(task="regression").predictors, {}
    candidates = dict.fromkeys(each for predictor in predictors.values() for each in predictor.candidates)
    training_set = make_training_set(X, y, task="regression")
    extractor = MetaFeatureExtractor(training_set, [Portfolio(candidates, list_landmarker_names(REGRESSION))], seed=0)
    all_features = extractor.run_landmarkers().build_meta_features()
    subsets = dict(zip(extractor.candidates, extractor.subsets, strict=True))
    for name, predictor in predictors.items():
        meta_features = all_features.select_candidates(predictor.candidates)
        decision = make_decision(predictor, meta_features, predictor.make_forecast(meta_features), "score")
        results[name] = decision, [subsets[each] for each in predictor.candidates]
    return results


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Benchmark three regression tables, two augmented ones and one for classification, and build a meta-dataset."""
    root = tmp_path_factory.mktemp("regression")
    (root / "data").mkdir()
    frames = {f"table{seed}": make_frame(seed) for seed in range(3)}
    frames["table2"].loc[0, "c7"] = 1e5  # Ridge regression extrapolates when this row is in the test fold.
    frames["classes"] = make_frame(3).assign(target=lambda frame: np.where(frame["target"] > 0, "yes", "no"))
    for name, frame in frames.items():
        frame.to_csv(root / "data" / f"{name}.csv", index=False)
    augmented = [
        {"source": "table0", "name": "padded", "family": "table0", "shuffled_copies": 1},
        {"source": "table1", "name": "subsampled", "family": "table1", "max_rows": 50},
    ]
    options = {"datasets": [".", *augmented], "selectors": ["anova"], "sizes": [2, 0.5], "models": ["linear", "knn"]}
    options["prepare"] = {"encoding_method": "plain"}  # The default encoding bounds the outlier.
    run_study(Plan(read_study(None, options), root, root / "data"), root / "results", jobs=1)
    build_meta_dataset([root / "results"], root / "data", root / "dataset", 1, print, "regression")
    return root


def test_gains_are_differences_of_r2_with_a_floor(root):
    dataset = MetaDataset.load(root / "dataset")
    scores = load_results(root / "results").query("dataset == 'table2' and model == 'linear'")
    r2 = scores.pivot(index="fold", columns="size", values="r2")
    assert r2["all"].min() < -100
    expected = (r2["2"] - r2["all"].clip(lower=MIN_SCORE)).to_numpy()
    index = [each.size for each in dataset.meta_features.candidates].index("2")
    assert dataset.gains["linear"][dataset.folds["dataset"] == "table2", index] == pytest.approx(
        expected, abs=GAIN_STEP
    )


def test_augmented_tables_stay_in_their_family_and_out_of_the_headline(root, cli):
    folds = MetaDataset.load(root / "dataset").folds
    assert set(map(tuple, folds.query("augmented")[["dataset", "family"]].values)) == {
        ("padded", "table0"),
        ("subsampled", "table1"),
    }
    output = cli("meta", "evaluate", root / "dataset", "--alone").out
    assert "3 datasets of 3 families held out; linear, knn" in output
    assert "Padded or subsampled datasets (2)" in output
    assert "points of R²" in output


def test_trained_model_is_for_regression_only(root, cli, tmp_path):
    assert cli("meta", "train", root / "dataset", "--alone", "--out", tmp_path).status == 0
    model = load_model(tmp_path, "regression")
    assert is_regressor(model.predictors["knn"].make_estimator(0))
    assert model.training_index.names == ["table0", "table1", "table2"]
    with pytest.raises(InputError, match="is for regression, but the task is classification"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="is for classification, but the task is regression"):
        load_model(FORMAT_1, "regression")


def test_tasks_are_not_mixed(root, cli, tmp_path):
    assert "pass --task" in cli("meta", "build", root / "results", "--data", root / "data", "--out", tmp_path).err
    assert "is for classification" in cli("meta", "train", root / "dataset", FORMAT_1, "--out", tmp_path).err


def test_format_2_files_reproduce_forecasts():
    dataset, predictor = MetaDataset.load(FORMAT_2), load_model(FORMAT_2, "regression").predictors["knn"]
    forecast = predictor.make_forecast(dataset.select_model("knn").meta_features)
    assert json.loads((FORMAT_2 / "meta-dataset.json").read_text())["format"] == 2
    assert (forecast.gain.mean(), forecast.spread.mean()) == pytest.approx((0.025280, 0.101570), abs=1e-5)


def test_grid_search_finds_informative_columns():
    frame = make_frame(0, row_count=100)
    training_set = make_training_set(frame.drop(columns="target"), frame["target"])
    assert run_grid_search(training_set, {"knn": make("knn", "regression")}, seed=0)["knn"].subset.tolist() == [1, 4]


def test_shipped_model_finds_informative_columns():
    frame = make_frame(0, row_count=200, column_count=30)
    decision, subsets = decide_with_shipped_model(frame.drop(columns="target"), frame["target"])["knn"]
    assert decision.verdict[0] == "helps"
    assert {1, 4} <= set(subsets[decision.chosen[0]].tolist())


@pytest.mark.parametrize("shape", [(40, 200), (120, 30), (300, 8)])
@pytest.mark.parametrize("seed", range(2))
def test_shuffled_target_never_helps(shape, seed):
    frame = make_frame(seed, *shape)
    y = np.exp(seed * frame.pop("target")) + frame["c0"]  # The second seed gives a heavy tail.
    for decision, _ in decide_with_shipped_model(frame, np.random.default_rng(seed).permutation(y)).values():
        assert decision.verdict[0] != "helps"
        assert not decision.has_signal[0]


def test_shipped_meta_dataset_reproduces_shipped_model():
    dataset, shipped = MetaDataset.load(get_shipped_directory(REGRESSION)), load_model(task="regression")
    rebuilt = train_meta_model(replace(dataset, models={"mlp": dataset.models["mlp"]}))
    meta_features = dataset.select_model("mlp").meta_features
    actual, expected = (model.predictors["mlp"].predict_gains(meta_features) for model in (rebuilt, shipped))
    assert np.nanmean(abs(actual - expected)) < 1e-3
    assert list(shipped.predictors) == ["linear", "knn", "tree", "lightgbm", "svm", "mlp", "forest"]
