"""Tests of the study file for OpenML study 15, against a mock server on loopback."""

from pathlib import Path

import pytest

from fsmeta import load_results
from fsmeta.models.catalogue import POST_2016
from tests.openml import content
from tests.openml.api import build_xml
from tests.openml.conftest import configure_client, run_server

STUDY = Path(__file__).parents[2] / "studies" / "post2016" / "openml.toml"


def test_study_runs_on_openml_tasks_and_is_publishable(cli, tmp_path):
    pytest.importorskip("river")
    pytest.importorskip("wittgenstein")
    with run_server() as server, configure_client(server, tmp_path):
        study = {"id": 15, "main_entity_type": "run", "data": {"data_id": 11}, "tasks": {"task_id": content.PLAIN}}
        server.api.pages["study/15"] = build_xml("study", study)
        assert cli("bench", STUDY, "--out", tmp_path / "results", "--jobs", 1).status == 0
        dry_run = cli("publish", tmp_path / "results", "--dry-run")
    scores = load_results(tmp_path / "results")
    assert set(scores["model"]) == set(POST_2016) and set(scores["selector"]) == {"none", "cfs"}
    assert (scores["status"] == "ok").all()
    assert dry_run.status == 0 and "24 runs" in dry_run.out
