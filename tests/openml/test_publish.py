import hashlib
import io
import json
import logging
import shutil
import traceback
from dataclasses import replace

import openml
import pytest

from fsmeta import InputError, load_results
from fsmeta.openml import client, publish, study, upload
from fsmeta.openml.flows import Flow
from fsmeta.openml.plan import PlannedRun, PublishPlan, RunKey, make_plan
from fsmeta.openml.predictions import ClassPredictions
from fsmeta.openml.upload_log import UploadLog
from fsmeta.results.reader import Results
from tests.openml import content
from tests.openml.api import KEY, OTHER_KEY, StoredRun

RUNS = 6
UPLOAD = "POST .*/run/$"


def has_each_run_once(server):
    return len(server.api.runs) == len({(run.task, run.setup) for run in server.api.runs.values()}) == RUNS


def test_runs_have_parameters_timings_tags_and_matching_scores(cli, server, results):
    result = cli("publish", results, "--yes", "--tag", "mine", "--tag", "FSMETA")
    assert result.status == 0
    assert has_each_run_once(server)
    assert f"{server.url}/r/{RUNS}" in result.out
    assert f"{RUNS} pending" in cli("publish", results, "--status").out

    server.api.run_engine()
    assert f"{RUNS} evaluated" in cli("publish", results, "--status").out
    scores = load_results(results).query("dataset == 'mixed' and size == '0.5'")
    run = openml.runs.get_run(2)
    parameters = {setting["oml:name"]: json.loads(setting["oml:value"]) for setting in run.parameter_settings}
    assert {"selector": "anova", "size": 0.5, "model": "knn", "random_state": 7}.items() <= parameters.items()
    assert run.evaluations["predictive_accuracy"] == pytest.approx(scores["accuracy"].mean())
    assert sorted(tag.lower() for tag in run.tags) == ["feature-selection", "fsmeta", "mine"]
    testing = run.fold_evaluations["wall_clock_time_millis_testing"][0]
    assert list(testing.values()) == pytest.approx((scores["predict_seconds"] * 1000).tolist(), abs=1e-3)


def test_upload_requires_confirmation_and_dry_run_needs_no_key(cli, server, results, monkeypatch):
    for typed in ("n\n", ""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        declined = cli("publish", results)
        assert declined.status == 2
        assert f"{RUNS} runs" in declined.out and server.url in declined.out
    monkeypatch.delenv("OPENML_API_KEY")
    assert cli("publish", results, "--dry-run", "--study", "Mine").status == 0
    assert "needs an API key" in cli("publish", results, "--yes").err
    assert server.count_requests("POST") == 0
    assert not (results / "openml").exists()

    monkeypatch.setattr(openml.config, "apikey", KEY)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("publish", results).status == 0
    assert has_each_run_once(server)


def test_republishing_is_idempotent_without_upload_log_and_after_rejection(cli, server, results):
    cli("publish", results, "--yes")
    server.api.runs[1].evaluation = "Prediction count \x9bdoes not match"
    assert "rejected: Prediction count does not match" in cli("publish", results, "--status").out
    for record_file in (results / "openml").glob("*.json"):
        record_file.unlink()
    assert f"0 runs uploaded, {RUNS} already there" in cli("publish", results, "--yes", "--tag", "later").out
    assert cli("publish", results, "--yes", "--tag", "later").status == 0
    assert server.count_requests(UPLOAD) == RUNS
    assert all("later" in run.tags for run in server.api.runs.values())


def test_deleted_run_is_uploaded_again_and_foreign_run_is_ignored(cli, server, results):
    cli("publish", results, "--yes")
    deleted_run = server.api.runs.pop(RUNS)
    assert "1 deleted" in cli("publish", results, "--status").out
    description = {key: value for key, value in deleted_run.description.items() if key != "run_details"}
    server.api.add_run(StoredRun(deleted_run.task, deleted_run.setup, 3, description, deleted_run.predictions))
    assert "1 run uploaded" in cli("publish", results, "--yes").out


@pytest.mark.parametrize("kind", ["refuse", "busy", "html", "drop", "truncate"])
def test_each_write_happens_once_despite_a_transient_fault(cli, server, results, kind):
    for request in (UPLOAD, "POST .*/flow/$", "flow/exists", "setup/exists", "POST .*/study/$", "status/update"):
        server.inject_fault(request, kind)
    assert cli("publish", results, "--yes", "--study", "mine").status == 0
    assert has_each_run_once(server)
    assert (len(server.api.flows), len(server.api.studies)) == (4, 1)  # Two methods, with each encoding.
    assert not any(fault.times for fault in server.faults)


def test_persistent_fault_reports_progress_and_rerun_resumes(cli, server, results):
    server.inject_fault(UPLOAD, "refuse", skip=2, times=2)
    stopped = cli("publish", results, "--yes")
    assert stopped.status == 2
    assert f"2 of {RUNS} runs are on the server" in stopped.err
    assert cli("publish", results, "--yes").status == 0
    assert has_each_run_once(server)


def test_upload_stored_after_timeout_is_not_repeated(cli, server, results, monkeypatch):
    server.inject_fault(UPLOAD, "stall")
    assert "timed out" in cli("publish", results, "--yes", "--timeout", 2).err
    assert not server.api.runs
    assert "1 unconfirmed" in cli("publish", results, "--status").out
    sleep = upload.time.sleep
    monkeypatch.setattr(upload, "POLL_SECONDS_AFTER_TIMEOUT", 600)
    monkeypatch.setattr(upload.time, "sleep", lambda seconds: server.released.set() or sleep(seconds))
    assert cli("publish", results, "--yes").status == 0
    assert has_each_run_once(server)


def test_interrupt_before_logging_an_upload_creates_no_duplicate(cli, server, results, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(UploadLog, "mark_uploaded", raise_interrupt)
        assert cli("publish", results, "--yes").status == 130
    assert len(server.api.runs) == 1
    assert cli("publish", results, "--yes").status == 0
    assert has_each_run_once(server)


def test_concurrent_publish_of_one_directory_is_rejected(cli, server, results):
    with UploadLog(results).acquire_lock():
        assert "Another `fsmeta publish`" in cli("publish", results, "--yes").err
    assert not server.api.runs


@pytest.mark.parametrize("other_key", [KEY, OTHER_KEY])
def test_concurrent_publish_of_a_copy_leaves_each_run_once(
    cli, server, results, tmp_path, monkeypatch, caplog, other_key
):
    """The copy is published completely between this command's lookup and its first upload."""
    copy = shutil.copytree(results, tmp_path / "copy")

    def publish_copy():
        with monkeypatch.context() as patch:
            patch.setenv("OPENML_API_KEY", other_key)
            publish.publish_runs(make_plan(Results(copy)), log=lambda line: None)

    caplog.set_level(logging.DEBUG)
    server.inject_fault(UPLOAD, "call", action=publish_copy)
    result = cli("publish", results, "--yes", "--tag", "mine", "--study", "mine")
    assert f"0 runs uploaded, {RUNS} already there" in result.out
    assert has_each_run_once(server)
    assert server.count_requests("DELETE") == server.count_requests(f"DELETE .*/run/{RUNS + 1}") == 1
    assert all("mine" in run.tags for run in server.api.runs.values())
    assert server.api.studies[1000]["runs"] == list(server.api.runs)
    assert "DELETE" in caplog.text and KEY not in caplog.text + result.out
    for directory in (results, copy):
        assert f"{RUNS} pending" in cli("publish", directory, "--status").out


def test_duplicate_with_a_lower_id_that_appears_late_replaces_the_own_run(cli, server, results):
    server.api.last_run_id = 1
    server.inject_fault(UPLOAD, "call", skip=2, action=lambda: server.api.runs.update({1: replace(server.api.runs[2])}))
    assert cli("publish", results, "--yes").status == 0
    assert has_each_run_once(server)
    assert 2 not in server.api.runs


@pytest.mark.parametrize("is_concurrent", [True, False])
def test_duplicate_under_a_second_setup_id_is_deleted(cli, server, results, is_concurrent):
    api = server.api
    api.last_run_id = 1

    def add_duplicate():
        api.duplicate_setups[99] = next(setup for setup, id in api.setups.items() if id == api.runs[2].setup)
        api.runs[1] = replace(api.runs[2], setup=99)

    if is_concurrent:
        server.inject_fault(UPLOAD, "call", skip=2, action=add_duplicate)
    else:
        cli("publish", results, "--yes")
        add_duplicate()
    for _ in range(2):
        assert cli("publish", results, "--yes").status == 0
        assert len(api.runs) == RUNS and 2 not in api.runs


def test_duplicates_from_earlier_commands_are_not_deleted(cli, server, results):
    cli("publish", results, "--yes")
    server.api.add_run(replace(server.api.runs[1]))
    assert cli("publish", results, "--yes").status == 0
    assert server.count_requests("DELETE") == 0


@pytest.mark.parametrize("limit", ["file", "post", "proxy"])
def test_oversized_upload_is_named_and_does_not_block_other_runs(cli, server, results, monkeypatch, limit):
    to_arff = ClassPredictions.to_arff
    padding = iter(["%" * 100_000])  # A comment, in the first run only.
    monkeypatch.setattr(ClassPredictions, "to_arff", lambda *arguments: to_arff(*arguments) + next(padding, ""))
    if limit == "file":
        server.api.max_file_bytes = 50_000
    elif limit == "post":
        server.max_post_bytes = 50_000
    else:
        server.inject_fault(UPLOAD, "status", status=413)
    result = cli("publish", results, "--yes")
    assert result.status == 2
    assert "MB exceeds the server's size limit" in result.out and "key" not in result.out + result.err
    assert len(server.api.runs) == RUNS - 1


def test_oversized_attachment_is_left_out(cli, server, results, monkeypatch):
    server.api.max_file_bytes = 50_000
    monkeypatch.setattr(PublishPlan, "load_attachment", lambda plan, run: " " * 60_000)
    assert cli("publish", results, "--yes").out.count("without its chosen columns") == RUNS
    assert has_each_run_once(server)


def test_database_outage_reports_the_logged_runs(cli, server, results):
    cli("publish", results, "--yes")
    server.inject_fault(".", "busy", times=99)
    assert f"{RUNS} of {RUNS} runs are on the server" in cli("publish", results, "--yes").err
    shutil.rmtree(results / "openml")
    assert "No run could be uploaded or looked up" in cli("publish", results, "--yes").err


def test_rejected_run_does_not_block_other_runs(cli, server, results):
    del server.api.tasks[content.MIXED]
    result = cli("publish", results, "--yes")
    assert result.status == 2
    assert "code 204" in result.out
    assert len(server.api.runs) == RUNS // 2


def test_run_is_uploaded_without_rejected_timings(cli, server, results):
    dataset, text, splits, target = server.api.tasks[content.MIXED]
    server.api.tasks[content.MIXED] = dataset, text, splits[: splits.index("@data")] + "@data\nTEST,0,0,0\n", target
    assert cli("publish", results, "--yes").out.count("without timings") == RUNS // 2
    assert has_each_run_once(server)


@pytest.mark.parametrize("name", ["mine", "2024", "list", "Selection & more: a name that is too long for an alias"])
def test_study_is_created_once_and_extended(cli, server, results, name):
    server.inject_fault(UPLOAD, "refuse", skip=2, times=2)
    cli("publish", results, "--yes")
    study_id = study.attach_runs(name, "Two runs so far.", [1, 2])
    for _ in range(2):
        assert f"{server.url}/s/{study_id}" in cli("publish", results, "--yes", "--study", name).out
    created = openml.study.get_study(study_id)
    assert (created.name, created.status, sorted(created.runs)) == (name, "active", list(range(1, RUNS + 1)))


def test_study_of_another_user_is_not_modified(cli, server, results, monkeypatch):
    assert "is taken" in cli("publish", results, "--yes", "--study", "test-suite").err
    with monkeypatch.context() as patch:
        patch.setenv("OPENML_API_KEY", OTHER_KEY)
        study.attach_runs("theirs", "Not ours.", [])
    assert "is taken" in cli("publish", results, "--yes", "--study", "theirs").err
    assert not server.api.runs


@pytest.mark.parametrize("options", [["--tag", "a b"], ["--tag", "x" * 65], ["--study", "Größe"], ["--timeout", "0"]])
def test_invalid_options_are_rejected_before_any_upload(cli, server, results, options):
    assert cli("publish", results, "--yes", *options).status == 2
    assert server.count_requests("POST") == 0


def test_task_from_another_server_must_have_identical_splits(cli, server, results):
    dataset, text, *_ = server.api.tasks[content.MIXED]
    content.add_task(server.api, content.MIXED, dataset, text, folds=4)
    assert "is another task" in cli("publish", results, "--yes").err
    assert server.count_requests("POST") == 0


def test_api_key_is_never_printed_logged_or_stored(cli, server, results, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    server.inject_fault(UPLOAD, "refuse", times=2)
    with pytest.raises(InputError) as caught:
        publish.publish_runs(make_plan(Results(results)))
    outputs = [*traceback.format_exception(caught.value), *cli("publish", results, "--yes", "--study", "mine")[1:]]
    outputs += [request for request, _ in server.requests]
    outputs += [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert "POST" in caplog.text
    assert KEY not in caplog.text + "".join(outputs)

    monkeypatch.setenv("OPENML_API_KEY", invalid_key := "0f" * 16)
    refused = cli("publish", results, "--yes")
    assert "Authentication failed" in refused.err
    assert invalid_key not in refused.out + refused.err


@pytest.mark.parametrize("kind", ["redirect", "refuse", "html", "busy", "tls", "authentication"])
def test_failed_delete_does_not_reveal_the_api_key(server, other_server, monkeypatch, caplog, kind):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENML_API_KEY", f"{KEY}+")  # The URL has it percent-encoded.
    if kind == "tls":
        monkeypatch.setattr(client, "get_server_url", lambda: server.url.replace("http:", "https:"))
    server.inject_fault("DELETE", kind, times=3, target=other_server.url)
    with pytest.raises(InputError) as caught:
        client.delete_entity("run/1", ())
    assert KEY not in caplog.text + "".join(traceback.format_exception(caught.value))
    assert not other_server.requests


def test_api_key_is_not_sent_to_other_hosts(cli, server, other_server, results, monkeypatch):
    server.inject_fault("POST", "redirect", target=other_server.url)
    assert "redirects to" in cli("publish", results, "--yes").err
    monkeypatch.delenv("OPENML_API_KEY")
    monkeypatch.setattr(openml.config, "apikey", KEY)
    assert "is not for" in cli("publish", results, "--yes", "--server", other_server.url).err
    assert KEY not in repr(other_server.requests)


def test_upload_log_keeps_format_1_file_names_and_keys(server, tmp_path):
    flow = Flow("flow", "1", "", None)
    run = PlannedRun(RunKey("iris", "anova", "2", "knn"), 3, {}, flow, {"size": "2"}, "details", "", {})
    identity = f'["{server.url}/api/v1/xml", 3, "flow", "1", {{"size": "2"}}, "details"]'
    path = tmp_path / "openml" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    upload_log = UploadLog(tmp_path)
    upload_log.mark_unconfirmed(run)
    assert json.loads(path.read_text()).keys() == {"format", "server", "run", "unanswered_since"}
    upload_log.mark_uploaded(run, 5)
    expected = {"format": 1, "server": f"{server.url}/api/v1/xml", "run": "task 3 (iris) anova 2 knn", "run_id": 5}
    assert json.loads(path.read_text()) == expected
