"""Incremental runs, invalidation of stored results, and recovery from interruptions."""

import errno
import itertools
from pathlib import Path

import pandas as pd
import pytest

from fsmeta import InputError, load_results
from fsmeta.bench import Results
from fsmeta.results import writer
from tests.bench.helpers import PLUGINS, assert_same_results


def test_additions_compute_only_what_is_new(run_bench, tmp_path, output_directory):
    study = {}
    assert run_bench().computed == 6
    before = {file.name: file.read_bytes() for file in output_directory.iterdir()}
    assert run_bench().computed == 0 and before == {file.name: file.read_bytes() for file in output_directory.iterdir()}
    for addition, new in (
        ({"selectors": ["random", "anova"]}, 3),
        ({"sizes": [2, 4]}, 6),
        ({"models": ["naive-bayes", {"name": "knn", "grid": {"n_neighbors": [1, 5]}}]}, 15),
        ({"splits": {"folds": 3, "repeats": 2}}, 30),
        ({"datasets": ["large", "small"]}, 60),
    ):
        study |= addition
        assert run_bench(**study).computed == new, addition
    run_bench(tmp_path / "at-once", **study)
    assert_same_results(output_directory, tmp_path / "at-once")


@pytest.mark.parametrize(
    ("change", "new"),
    [
        ({"seed": 1}, 6),
        ({"splits": {"folds": 2}}, 4),
        ({"prepare": {"max_rows": 50}}, 6),
        ({"prepare": {"drop": "c2"}}, 6),
        ({"models": [{"name": "naive-bayes", "settings": {"var_smoothing": 1.0}}]}, 6),
        ({"selectors": [{"name": "variance", "label": "anova"}]}, 3),
    ],
)
def test_changed_settings_recompute_and_keep_earlier_results(run_bench, tmp_path, output_directory, change, new):
    run_bench()
    assert run_bench(**change).computed == new
    run_bench(tmp_path / "fresh", **change)
    assert_same_results(output_directory, tmp_path / "fresh")
    assert run_bench().computed == 0


def test_changed_protocol_cell_or_plugin_invalidates_results(run_bench, tmp_path, data_directory):
    (tmp_path / "mine.py").write_text("from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n")
    study = {"models": ["mine.py:Mine", {"name": "knn", "grid": {"n_neighbors": [1, 5]}}]}
    run_bench(**study, tuning={"protocol": "best-on-test-fold"})
    assert run_bench(**study).computed == 6
    (tmp_path / "mine.py").write_text("from sklearn.naive_bayes import BernoulliNB\nclass Mine(BernoulliNB): pass\n")
    assert run_bench(**study).computed == 6
    frame = pd.read_parquet(data_directory / "small.parquet")
    frame.loc[7, "c3"] += 1e-9
    frame.to_parquet(data_directory / "small.parquet")
    assert run_bench(**study).computed == 12


def test_unreadable_study_leaves_directory_unchanged(run_bench, output_directory):
    run_bench()
    with pytest.raises(InputError, match="no column 'clas'"):
        run_bench(prepare={"target": "clas"})
    assert len(load_results(output_directory)) == 6 and Results(output_directory).finished


def test_prune_deletes_results_removed_from_study(run_bench, output_directory):
    run_bench(datasets=["small", "large"], sizes=[2, 4], splits={"folds": 3, "repeats": 2})
    run_bench()
    assert len(pd.read_parquet(output_directory / "scores.parquet")) == 36 and len(load_results(output_directory)) == 6
    run_bench(options={"prune": True})
    assert len(pd.read_parquet(output_directory / "scores.parquet")) == len(load_results(output_directory)) == 6


def test_only_additional_storage_recomputes(run_bench, output_directory):
    run_bench()
    exact = load_results(output_directory)
    assert run_bench(store={"decimals": 3, "columns": False}).computed == 0
    assert load_results(output_directory).log_loss.tolist() == pytest.approx(exact.log_loss.round(3), abs=1e-12)
    assert load_results(output_directory)["columns"].isna().all()
    assert (
        run_bench(store={"decimals": 3}).computed
        == run_bench().computed
        == run_bench(store={"predictions": True}).computed
        == 6
    )
    assert load_results(output_directory).log_loss.equals(exact.log_loss)


def test_failures_persist_until_retried(run_bench, signal_directory, output_directory):
    study = {"models": [f"{PLUGINS}:FailingClassifier"], "sizes": [1, 2]}
    assert run_bench(**study).failed == 3
    failed = load_results(output_directory).query("status != 'ok'")
    assert set(failed.status) == {"error"} and set(failed["size"]) == {"1"} and failed.auc.isna().all()
    assert failed.reason.str.contains("ArithmeticError: one column is too few").all()
    (signal_directory / "fixed").touch()
    assert run_bench(**study).computed == 0
    assert run_bench(**study, options={"retry_failed": True}).computed == 3
    assert set(load_results(output_directory).status) == {"ok"}


def test_run_resumes_after_disk_full_at_any_write(run_bench, tmp_path, monkeypatch):
    """Every write fails from the nth rename or deletion on, which also simulates a kill at that point."""
    monkeypatch.setattr(writer, "_MAX_BUFFER_BYTES", 3000)  # Several parts and row groups.
    run_bench(tmp_path / "reference", seed=1)
    for allowed in itertools.count():
        directory = tmp_path / f"after-{allowed}"
        run_bench(directory)
        changes = itertools.count()

        def wrap_with_disk_full(operation, allowed=allowed, changes=changes):
            def call_operation(path, *arguments, **keywords):
                if path.exists() and path.name != ".lock" and next(changes) >= allowed:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return operation(path, *arguments, **keywords)

            return call_operation

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", wrap_with_disk_full(Path.replace))
            patch.setattr(Path, "unlink", wrap_with_disk_full(Path.unlink))
            try:
                run_bench(directory, seed=1)
                break
            except InputError as error:
                assert "No space left" in str(error)
        kept = len(load_results(directory)) * (Results(directory).seed == 1)
        assert run_bench(directory, seed=1).computed == 6 - kept
        assert_same_results(directory, tmp_path / "reference")
        assert not list(directory.rglob("*.partial")) and run_bench(directory).computed == 0
    assert allowed >= 8


def test_damaged_or_unrelated_file_is_reported(run_bench, output_directory):
    output_directory.mkdir()
    (output_directory / "scores.parquet").write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        run_bench()
    (output_directory / "scores.parquet").unlink()
    run_bench()
    (output_directory / "scores.parquet").write_bytes((output_directory / "scores.parquet").read_bytes()[:-50])
    for action in (run_bench, lambda: load_results(output_directory)):
        with pytest.raises(InputError, match=r"scores\.parquet is damaged"):
            action()
