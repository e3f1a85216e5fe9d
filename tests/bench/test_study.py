"""Study files, the command line, and dataset preparation."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fsmeta import InputError, load_results
from fsmeta.bench import Results
from fsmeta.data import sources
from tests.bench.helpers import PLUGINS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selectors = ['anvoa']", "Did you mean 'anova'"),
        ("models = ['kn']", "Did you mean 'knn'"),
        ("modles = ['knn']", "Did you mean 'models'"),
        ("[prepare]\nmax_row = 5", "prepare: There is no key 'max_row'. Did you mean 'max_rows'"),
        ("[prepare]\ntarget = 'clas'", "Did you mean 'class'"),
        ("datasets = ['smal']", "Did you mean 'small'"),
        ("sizes = [0]", "A size is a count"),
        ("[splits]\nfolds = 1", "splits.folds: Input should be greater than or equal to 2"),
        ("models = [{name='knn', settings={neighbors=3}}]", "Did you mean 'n_neighbors'"),
        ("models = [{name='knn', grid={n_neighbors=3}}]", "models[1].grid.n_neighbors: Input should be a valid list"),
        ("models = ['knn', 'knn']", "two models called 'knn'"),
        ("models = [{name='knn', selectors=['anva']}]", "Did you mean 'anova'"),
        ("selectors = [{name='anova', settings={k=3}}]", "as `sizes`"),
        ("models = [{name='knn', grid=true}]\n[tuning]\nprotocol='fixed'", "has a grid"),
        ("[limits]\nmemory = 4", "with its unit"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_invalid_study_reports_error(cli, tmp_path, data_directory, text, message):
    (tmp_path / "study.toml").write_text(text)
    status, _, error = cli("bench", tmp_path / "study.toml", "--data", data_directory, "--jobs", 1)
    assert status == 2 and message in error


def test_missing_file_creates_no_output_directory(cli, data_directory, output_directory):
    status, _, error = cli("bench", data_directory / "smal.parquet", "--out", output_directory)
    assert status == 2 and "small.parquet" in error and not output_directory.exists()


def test_command_prints_ranking(cli, data_directory, output_directory):
    arguments = "--selectors anova,random --sizes 0.25 --models knn --folds 3 --repeats 2 --drop c0 --jobs 1"
    status, printed, _ = cli("bench", data_directory, *arguments.split(), "--out", output_directory)
    assert status == 0 and "36 results computed" in printed and "anova" in printed
    results = load_results(output_directory)
    assert list(results.dataset.unique()) == ["large", "small"] and results.n_selected.max() == 7
    assert results.groupby("repeat").auc.mean().nunique() == 2


def test_dry_run_counts_fits_and_writes_nothing(cli, tmp_path, data_directory, signal_directory):
    (tmp_path / "study.toml").write_text(f"""
        datasets = ["small"]
        selectors = ["{PLUGINS}:FirstColumnsSelector"]
        sizes = [2, 0.25, 3, 99]
        models = [{{name = "{PLUGINS}:CountingClassifier", grid = {{var_smoothing = [1e-9, 1e-3]}}}}]
        splits = {{folds = 2}}
    """)
    command = "bench", tmp_path / "study.toml", "--data", data_directory, "--jobs", 1
    printed = cli(*command, "--dry-run").out
    assert "Estimated time" in printed and not (tmp_path / "results").exists()
    for note in signal_directory.iterdir():
        note.unlink()
    cli(*command)
    ranked, fitted = (len((signal_directory / name).read_text().split()) for name in ("ranked", "fitted"))
    assert f"{ranked} selector fits and {fitted} model fits" in printed
    assert "Nothing is left" in cli(*command, "--dry-run").out


def test_model_restrictions_keep_baseline(run_bench, output_directory):
    slow = {"name": "knn", "selectors": ["anova", "fcbf"], "sizes": [2]}
    run_bench(selectors=["anova", "random", "fcbf"], sizes=[2, 4], models=["naive-bayes", slow])
    pairs = load_results(output_directory).query("fold == 0").groupby("model")[["selector", "size"]]
    assert pairs.get_group("knn").values.tolist() == [["none", "all"], ["anova", "2"], ["fcbf", "auto"]]
    assert len(pairs.get_group("naive-bayes")) == 6


def test_preparation_options(run_bench, data_directory, output_directory):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 6))).add_prefix("c")
    frame["colour"] = random.choice(["red", "green", "blue"], 200)
    frame["class"] = np.repeat(list("abcd"), [20, 100, 50, 30])
    frame.loc[:9, "c0"] = np.nan
    frame.to_parquet(data_directory / "mixed.parquet")
    requested = {
        "capped": {"max_classes": 2, "max_rows": 60, "max_columns": 4},
        "binary": {"largest_against_rest": True},
        "thesis": {"drop_incomplete": True, "categories_as_integers": True},
    }
    run_bench(datasets=[{"source": "mixed", "name": name, **options} for name, options in requested.items()])
    capped, binary, thesis = (Results(output_directory).reopen(name, data_directory).table for name in requested)
    assert (capped.classes, np.bincount(capped.y).tolist(), capped.columns.width) == (["b", "c"], [40, 20], 4)
    assert np.array_equal(capped.columns.values[:, 1], frame[capped.columns.names[1]][capped.source_rows])
    assert (binary.classes, np.bincount(binary.y).tolist()) == (["b", "not b"], [100, 100])
    assert thesis.source_rows.tolist() == list(range(10, 200)) and binary.columns.levels and not thesis.columns.levels
    shapes = Results(output_directory).datasets[
        ["rows", "rows_used", "source_columns", "columns", "source_classes", "classes"]
    ]
    assert shapes.values.tolist() == [[200, 60, 7, 4, 4, 2], [200, 200, 7, 7, 4, 2], [200, 190, 7, 7, 4, 4]]


def test_results_open_without_data(run_bench, tmp_path, data_directory, output_directory):
    (data_directory / "broken.parquet").write_text("not Parquet")
    (tmp_path / "catalogue.csv").write_text("name,family\nsmall,synthetic\n")
    summary = run_bench(datasets=["small", "broken", "large"], catalogue="catalogue.csv")
    assert list(summary.unreadable) == ["broken"]
    assert {file.name for file in output_directory.glob("[!.]*")} == {
        "study.json",
        "datasets.parquet",
        "scores.parquet",
    }
    moved = shutil.move(data_directory, tmp_path / "elsewhere")
    results = Results(output_directory)
    assert results.datasets[["family", "status"]].values.tolist() == [
        ["synthetic", "ok"],
        ["broken", "unreadable"],
        ["large", "ok"],
    ]
    assert tmp_path.name not in (output_directory / "study.json").read_text() + results.datasets.to_csv()
    assert len(results.scores()) == 12 and len(results.reopen("small", moved).splits) == 3
    with pytest.raises(InputError, match="--data"):
        results.reopen("small")
    shutil.copy(moved / "large.parquet", moved / "small.parquet")
    with pytest.raises(InputError, match="checksum"):
        results.reopen("small", moved)


def test_duplicate_dataset_names_get_suffix(run_bench, tmp_path, data_directory, output_directory):
    shutil.copy(data_directory / "large.parquet", tmp_path / "small.parquet")
    run_bench(datasets=["small", str(tmp_path / "small.parquet")])
    assert load_results(output_directory).groupby("dataset").n_test.max().to_dict() == {"small": 30, "small-2": 80}


def test_format_1_opens_and_is_reused(cli, output_directory):
    shutil.copytree(Path(__file__).with_name("format1"), output_directory)
    results = Results(output_directory)
    assert results.scores()["columns"].iloc[-1] == ("petal length (cm)", "petal width (cm)")
    assert results.predictions("iris", "anova", "2", "naive-bayes")[0].confidences.shape == (75, 3)
    options = "--selectors anova --sizes 2 --models naive-bayes --folds 2 --predictions"
    assert "0 results computed" in cli("bench", "sklearn:iris", *options.split(), "--out", output_directory).out
    assert Results(output_directory).scores()["average_precision"].isna().all()
    assert len(results.reopen("iris").splits) == 2


def test_format_2_opens_and_is_reused(cli, output_directory):
    shutil.copytree(Path(__file__).with_name("format2"), output_directory)
    results = Results(output_directory)
    assert results.datasets["task"].tolist() == ["classification", "regression"]
    fold = results.predictions("diabetes", "variance", "2", "tree")[0]
    row = results.scores().query("dataset == 'diabetes' and selector == 'variance'").iloc[0]
    assert row["mae"] == pytest.approx(np.abs(fold.actual - fold.predicted).mean())
    assert results.reopen("diabetes").table.y[fold.rows].tolist() == fold.actual.tolist()
    options = "--selectors variance --sizes 2 --models tree --folds 2 --predictions"
    out = cli("bench", "sklearn:iris", "sklearn:diabetes", *options.split(), "--out", output_directory).out
    assert "0 results computed" in out


@pytest.fixture
def copied_rows(data_directory):
    """Noise rows that each occur four times, with one category in two spellings."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 5)), columns=list("abcde"))
    frame = frame.assign(color=rng.choice(["red", "Red", "blue"], 150), label=rng.choice(["x", "y"], 150))
    pd.concat([frame] * 4).sample(frac=1, random_state=0).to_csv(data_directory / "copies.csv", index=False)


def test_copied_rows_give_chance_and_a_warning(run_bench, copied_rows, output_directory, cli):
    run_bench(datasets=["copies"], models=["1nn"])
    results = Results(output_directory)
    assert results.scores()["auc"].mean() == pytest.approx(0.5, abs=0.1)
    assert results.datasets.loc[0, "copied_rows"] == 450
    assert (
        "Warning: copies: Found 450 copied rows" in cli("report", output_directory, "--summary-only").out.split("\n")[1]
    )


def convert_to_format_1(output_directory):
    """Rewrite a study of one dataset as format 1 stored it without any reading options."""
    manifest = json.loads((output_directory / "study.json").read_text())
    del next(iter(manifest["datasets"].values()))["read"]
    (output_directory / "study.json").write_text(json.dumps(manifest | {"format": 1}))
    path = output_directory / "datasets.parquet"
    pd.read_parquet(path).loc[:, :"recipe_key"].to_parquet(path)


def test_format_1_reopens_with_its_own_column_types(run_bench, data_directory, output_directory):
    rng = np.random.default_rng(0)
    columns = {"mass": ["1 kg", "2 kg", "5 kg"], "region": ["NA", "EU", "APAC"], "label": ["x", "y"]}
    frame = pd.DataFrame({name: rng.choice(levels, 60) for name, levels in columns.items()})
    frame.to_csv(data_directory / "typed.csv", index=False)
    run_bench(datasets=["typed"], prepare={"categorical": "mass", "missing": "NA", "encoding_method": "plain"})
    convert_to_format_1(output_directory)
    levels = Results(output_directory).reopen("typed", data_directory).table.columns.levels
    assert levels == {0: columns["mass"], 1: ["APAC", "EU"]}


def test_results_stored_without_a_time_order_reopen(run_bench, data_directory, output_directory):
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=0), columns=[*"abc", "target"])
    walks.assign(date=pd.date_range("2020", periods=300)).to_parquet(data_directory / "walks.parquet")
    assert sources.load(data_directory / "walks.parquet").rows.times is not None
    run_bench(datasets=["walks"], models=["linear"], prepare={"no_time": True, "encoding_method": "plain"})
    manifest = json.loads((output_directory / "study.json").read_text())
    del next(iter(manifest["datasets"].values()))["read"]
    (output_directory / "study.json").write_text(json.dumps(manifest))
    assert Results(output_directory).reopen("walks", data_directory).table.rows.times is None


def test_format_1_reopens_without_newer_inferences(run_bench, copied_rows, data_directory, output_directory):
    run_bench(datasets=["copies"], prepare={"no_group": True, "categorical": "color"})
    convert_to_format_1(output_directory)
    table = Results(output_directory).reopen("copies", data_directory).table
    assert table.rows.groups is None and sorted(table.columns.levels[5]) == ["Red", "blue", "red"]
