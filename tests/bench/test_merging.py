"""Merging results directories, and results that a narrower study hides."""

import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from fsmeta import FsmetaWarning, InputError, load_results
from fsmeta.data import sources
from fsmeta.report import Benchmark, write_report
from fsmeta.results.options import StorageOptions
from fsmeta.results.writer import ResultWriter
from tests.bench.helpers import PLUGINS, load_untimed_results

ORIGIN = {"server": "http://localhost/api", "task_id": 7}


@pytest.fixture
def merge_studies(run_bench, tmp_path):
    """A function that runs each study in its own directory, and returns the merged scores and the warnings."""

    def run_and_merge(*studies):
        directories = [tmp_path / name for name in "abc"[: len(studies)]]
        for directory, study in zip(directories, studies, strict=True):
            run_bench(directory, **study)
        with warnings.catch_warnings(record=True, action="always") as caught:
            scores = load_results(*directories)
        return scores, " ".join(str(each.message) for each in caught)

    return run_and_merge


@pytest.mark.parametrize(
    "studies",
    [
        [{"selectors": ["anova"]}, {"selectors": ["variance"]}],
        [{"datasets": ["small"]}, {"datasets": ["large"]}],
        [
            {"datasets": ["small"], "selectors": ["anova"]},
            {"datasets": ["large"], "selectors": ["anova"]},
            {"selectors": ["variance"]},
        ],
    ],
)
def test_merged_parts_equal_the_whole_study(merge_studies, run_bench, output_directory, studies):
    whole = {"datasets": ["small", "large"], "selectors": ["anova", "variance"]}
    run_bench(**whole)
    merged, message = merge_studies(*(whole | study for study in studies))
    expected, keys = load_untimed_results(output_directory), ["dataset", "fold", "selector"]
    assert not message
    assert (
        merged[expected.columns]
        .sort_values(keys, ignore_index=True)
        .equals(expected.sort_values(keys, ignore_index=True))
    )


def test_unpaired_repeats_are_left_out_and_unpaired_datasets_stay(merge_studies):
    first = {"datasets": ["small", "large"], "splits": {"folds": 3, "repeats": 3}}
    scores, message = merge_studies(first, {"selectors": ["variance"]})
    assert scores.groupby("dataset").size().to_dict() == {"large": 18, "small": 9}
    assert "later repeats, on which not every method ran, of small" in message


def test_times_of_different_machines_are_not_compared(run_bench, tmp_path, monkeypatch):
    run_bench(tmp_path / "a", selectors=["anova", "variance"])
    run_bench(tmp_path / "b", selectors=["mrmr"])
    monkeypatch.setattr("platform.node", lambda: "another host")
    run_bench(tmp_path / "c", selectors=["cmim"])
    benchmark = Benchmark.read([tmp_path / name for name in "abc"])
    assert set(benchmark.overall.get_timed_labels()) == {"anova", "variance", "mrmr"}
    assert "different machines" in benchmark.notes[0]


@pytest.mark.parametrize("change", [{"seed": 1}, {"prepare": {"max_rows": 60}}, {"prepare": {"drop": "c0"}}])
def test_other_data_or_splits_never_pair(merge_studies, change):
    with pytest.raises(InputError, match=r"no results on the same data and splits.*small \(b\)"):
        merge_studies({}, {"selectors": ["variance"], **change})


def test_same_table_pairs_under_another_name(merge_studies):
    scores, message = merge_studies({}, {"datasets": [{"source": "small", "name": "tiny"}], "selectors": ["variance"]})
    assert len(scores) == 9 and set(scores["dataset"]) == {"small"} and "tiny of b as small" in message


def test_format_1_pairs_with_format_2(run_bench, output_directory):
    run_bench(datasets=[{"source": "sklearn:iris", "name": "flowers"}], selectors=["variance"], splits={"folds": 2})
    with pytest.warns(FsmetaWarning, match="flowers of out as iris"):
        scores = load_results(Path(__file__).with_name("format1"), output_directory)
    assert scores.groupby("selector").size().to_dict() == {"anova": 2, "none": 2, "variance": 2}


def test_labels_follow_definitions(merge_studies):
    selectors = [{"name": "variance", "label": "anova"}, {"name": "anova", "label": "f"}]
    scores, message = merge_studies({}, {"selectors": selectors, "models": [{"name": "naive-bayes", "label": "nb"}]})
    assert scores.groupby("selector").size().to_dict() == {"anova": 3, "anova (b)": 3, "none": 3}
    assert set(scores["model"]) == {"naive-bayes"}
    assert "'f' of b is shown as 'anova'" in message and "Left out 3 results" in message


def test_success_replaces_failed_duplicate(run_bench, tmp_path, signal_directory):
    study = {"models": [f"{PLUGINS}:FailingClassifier"], "sizes": [1]}
    assert run_bench(tmp_path / "a", **study).failed == 3
    (signal_directory / "fixed").touch()
    run_bench(tmp_path / "b", **study)
    with pytest.warns(FsmetaWarning, match="first that succeeded"):
        assert load_results(tmp_path / "a", tmp_path / "b")["status"].tolist() == ["ok"] * 6


def write_pulled_results(directory, origin):
    """Write what is known of runs on a server without their data: one score, and no count or time."""
    entries = {"selectors": [{"label": name, "name": name} for name in ("none", "theirs", "others")]}
    entries["models"] = [{"label": "naive-bayes", "name": "naive-bayes"}]
    study = {"name": "pulled", "seed": 0, "tuning": {"protocol": "fixed"}, **entries}
    methods = {
        name: [name, "all" if name == "none" else "auto", "naive-bayes"] for name in ("none", "theirs", "others")
    }
    writer = ResultWriter(directory, {"study": study, "datasets": {"r": {}}, "methods": methods}, {"versions": {}})
    writer.start_run()
    record = {
        "name": "task-7",
        "status": "ok",
        "task": "classification",
        "own_splits": True,
        "altered": "",
        "repeats": 1,
    }
    writer.add_dataset(record | {"recipe_key": "r", "data_key": "d", "origin": json.dumps(origin)})
    for fold in range(3):
        for key, (selector, size, model) in methods.items():
            row = {"dataset": "task-7", "repeat": 0, "fold": fold, "selector": selector, "size": size, "model": model}
            writer.add_row(row | {"status": "ok", "accuracy": 0.7 + fold / 100, "data_key": "d", "method_key": key})
    writer.finalize_run(StorageOptions())
    return directory


def test_openml_tasks_pair_by_server_and_id(run_bench, data_directory, output_directory, tmp_path, monkeypatch):
    table = sources.load(str(data_directory / "small.parquet"))
    splits = {(0, fold): split for fold, split in enumerate(table.task.make_splits(table.rows, 3, 5))}
    monkeypatch.setattr(sources, "load", lambda *arguments: replace(table, own_splits=splits, origin=ORIGIN))
    run_bench(datasets=[], tasks=[7])
    pulled = write_pulled_results(tmp_path / "pulled", ORIGIN)
    benchmark = Benchmark.read([output_directory, pulled], "accuracy")
    assert set(benchmark.overall.scores.columns) == {"none", "anova", "theirs", "others"}
    assert benchmark.overall.get_timed_labels() == ["anova"]
    assert Benchmark.read([pulled, output_directory], "accuracy").metadata.datasets["columns"].tolist() == [8]
    page = write_report(benchmark, tmp_path / "report").read_text(encoding="utf-8")
    assert "theirs" in page and "Pareto" not in page
    assert "Pareto" not in write_report(Benchmark.read(pulled), tmp_path / "alone").read_text(encoding="utf-8")

    with pytest.raises(InputError, match="same data and splits"):
        load_results(
            output_directory, write_pulled_results(tmp_path / "other", ORIGIN | {"server": "http://localhost:1"})
        )
    run_bench(tmp_path / "altered", datasets=[], tasks=[7], prepare={"max_columns": 4})
    with pytest.raises(InputError, match="same data and splits"):
        load_results(tmp_path / "altered", pulled)


def test_narrowed_study_reports_hidden_results(run_bench, output_directory, cli):
    run_bench(datasets=["small", "large"], selectors=["anova", "variance"])
    run_bench()
    with pytest.warns(FsmetaWarning, match=r"12 results outside.*selector variance; dataset large"):
        load_results(output_directory)
    assert "12 results outside" in cli("report", output_directory, "--summary-only").out


@pytest.mark.filterwarnings("error::fsmeta.FsmetaWarning")
def test_superseded_results_are_not_reported_as_hidden(run_bench, output_directory):
    run_bench(seed=1)
    run_bench()
    assert len(load_results(output_directory)) == 6


def test_command_line_plugin_is_found_in_current_directory(
    cli, tmp_path, data_directory, signal_directory, monkeypatch
):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "study.toml").write_text('datasets = ["small"]\nmodels = ["naive-bayes"]\nsizes = [2]')
    shutil.copy(PLUGINS, tmp_path / "mine.py")
    monkeypatch.chdir(tmp_path)
    options = ["--selectors", "mine.py:FirstColumnsSelector", "--data", "data", "--jobs", "1"]
    assert "10 results computed (0 failed)" in cli("bench", "study/study.toml", *options).out


def test_results_under_different_encodings_do_not_pair(merge_studies, data_directory):
    frame = pd.read_parquet(data_directory / "small.parquet")
    frame.assign(c2=frame["c2"].mask(frame["c2"] > 0.3)).to_parquet(data_directory / "small.parquet")
    with pytest.raises(InputError, match="splits or encoding: small"):
        merge_studies({}, {"selectors": ["variance"], "prepare": {"encoding_method": "plain"}})
