import re

from tests.openml import content
from tests.openml.conftest import server  # noqa: F401

STUDY = f"""
seed = 7
tasks = [{content.MIXED}]
selectors = ["anova"]
sizes = [0.5]
models = [{{ name = "knn", grid = {{ n_neighbors = [5, 3] }} }}]
"""


def normalize_flow(flow):
    """Remove library versions and prose from the parsed flow XML. The hash in `code==` stays."""
    return flow | {
        **{key: re.sub(r"(?<!code)==[^,\n]+", "==VERSION", flow[key]) for key in ("external_version", "dependencies")},
        "description": bool(flow["description"]),
        "parameter": [parameter | {"description": bool(parameter["description"])} for parameter in flow["parameter"]],
    }


def test_published_flows_and_run_parameters_match_snapshot(cli, server, tmp_path, assert_snapshot):  # noqa: F811
    study_file, output_directory = tmp_path / "study.toml", tmp_path / "results"
    study_file.write_text(STUDY, encoding="utf-8")
    for command in (
        ["bench", study_file, "--out", output_directory, "--jobs", 1],
        ["publish", output_directory, "--yes"],
    ):
        status, _, stderr = cli(*command)
        assert status == 0, stderr
    snapshot = {
        "flows": [normalize_flow(flow) for flow in server.api.flows.values()],
        "runs": [
            {key: run.description[key] for key in ("task_id", "flow_id", "parameter_setting", "run_details", "tag")}
            for run in server.api.runs.values()
        ],
    }
    assert_snapshot("flows", snapshot)
