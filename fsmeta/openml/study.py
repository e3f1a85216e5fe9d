"""Attach runs to an OpenML study, which is identified by an alias derived from its name."""

import hashlib
import re
from collections.abc import Iterable

import openml

from fsmeta.exceptions import InputError
from fsmeta.openml import client
from fsmeta.openml.errors import OpenMLApiError
from fsmeta.openml.serialization import serialize_entity

_NOT_OWNER_CODE = 1053
_CONFLICT_CODES = (1038, 1045)  # Another process has just created the study, or attached one of the runs.
# The server interprets these aliases as an id, an endpoint name or a relative path segment.
_RESERVED_ALIAS = re.compile(r"-?[\d.]+(e-?\d+)?|list", re.IGNORECASE)


def make_alias(name: str) -> str:
    """Return `name` if it is a valid alias, otherwise its first words and a hash."""
    if not (name.strip() and name.isascii() and name.isprintable() and len(name) <= 256):
        raise InputError("An OpenML study name must have 1 to 256 printable ASCII characters.")
    if re.fullmatch(r"[\w.-]{1,32}", name) and not _RESERVED_ALIAS.fullmatch(name):
        return name
    prefix = "-".join(re.findall(r"\w+", name))[:24]
    return f"{prefix}_{hashlib.sha256(name.encode()).hexdigest()[:7]}"


def check_study_name(name: str) -> None:
    """Require `name` to be unused or to identify the user's own study of runs, which is then activated."""
    if (study := _find_study(name)) is None:
        return
    # Any user may attach runs; only a status update checks ownership.
    if study["main_entity_type"] != "run" or not _activate_study(int(study["id"]), _NOT_OWNER_CODE):
        url = client.get_page_url("s", study["id"])
        raise InputError(f"The study name {name!r} is taken by {url}. Choose another.")


def attach_runs(name: str, description: str, run_ids: Iterable[int]) -> int:
    """Create the study `name` or extend it with `run_ids`, and return its id."""
    unique_ids = sorted(set(run_ids))

    def create_or_extend() -> int:
        if (study := _find_study(name)) is None:
            xml = serialize_entity(openml.study.create_study(name, description, unique_ids, make_alias(name)))
            return int(client.post_form("study/", "study_upload", description=("study.xml", xml))["id"])
        attached_ids = set(map(int, (study.get("runs") or {}).get("run_id", [])))
        # An id that is already attached fails the whole request.
        if new_ids := ",".join(str(run_id) for run_id in unique_ids if run_id not in attached_ids):
            client.post_form(f"study/{study['id']}/attach", "study_attach", {"ids": new_ids})
        return int(study["id"])

    try:
        study_id = client.call_with_retries(create_or_extend)
    except OpenMLApiError as error:
        if error.code not in _CONFLICT_CODES:
            raise
        check_study_name(name)
        study_id = client.call_with_retries(create_or_extend)
    _activate_study(study_id)
    return study_id


def _find_study(name: str) -> client.XmlElement | None:
    return client.find_xml(f"study/{make_alias(name)}", "study", client.UNKNOWN_STUDY_CODE)


def _activate_study(study_id: int, *ignored_codes: int) -> bool:
    form = {"study_id": study_id, "status": "active"}
    return client.post_idempotent("study/status/update", "study_status_update", form, ignored_codes)
