"""The XML descriptions of the OpenML client's flows, runs and studies."""

from pathlib import Path
from tempfile import TemporaryDirectory

import openml


def serialize_flow(flow: openml.flows.OpenMLFlow) -> str:
    with TemporaryDirectory() as directory:
        flow.to_filesystem(directory)
        return Path(directory, "flow.xml").read_text(encoding="locale")


def serialize_entity(entity: openml.runs.OpenMLRun | openml.study.OpenMLStudy) -> str:
    """Return the XML of a run or a study. This is the package's only call of a private method of the client.

    The public methods do not fit: `publish` has no timeout and repeats an upload after a dropped connection,
    `OpenMLRun.to_filesystem` needs a model and downloads the task, and a study has no such method.
    pyproject.toml therefore pins `openml==0.15.2`; check this call when raising the pin.
    """
    return entity._to_xml()
