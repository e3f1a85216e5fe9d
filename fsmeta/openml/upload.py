"""Upload flows and runs exactly once. The server accepts duplicate runs, so a lookup precedes every upload."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import openml

from fsmeta.openml import attachment, client
from fsmeta.openml.errors import OpenMLApiError, RequestTimeoutError, ResponseError, ServerError, UploadTooLargeError
from fsmeta.openml.flows import DEFAULT_TAGS, Flow
from fsmeta.openml.plan import DECISION_VALUES_SUFFIX, PlannedRun, PublishPlan
from fsmeta.openml.pull.listings import Parameter, list_runs_by_flow, list_setups
from fsmeta.openml.serialization import serialize_entity
from fsmeta.openml.upload_log import UploadLog

# How long to poll for an unconfirmed upload before repeating it.
POLL_SECONDS_AFTER_DISCONNECT = 10.0
POLL_SECONDS_AFTER_TIMEOUT = 30.0  # Also after a kill: the server may still be processing the upload.

_FLOW_EXISTS_CODE, _UNKNOWN_FOLD_CODE = 171, 216
_TAG_PRESENT_CODES = (473, 105)  # Already tagged; or tagged, and only the search index update failed.
_DELETED_CODES = (392, 105)  # Already deleted; or deleted, and only the search index update failed.

type Files = dict[str, tuple[str, str]]  # The file name and the text, by form field.


class UploadResult(NamedTuple):
    run_id: int
    is_new: bool
    note: str = ""


class RunUploader:
    def __init__(self, plan: PublishPlan, upload_log: UploadLog, tags: Sequence[str] = ()) -> None:
        self.plan, self.upload_log, self.user_tags = plan, upload_log, list(tags)
        # With a duplicate tag, the server stores the run but returns an error instead of its id.
        self.tags = list({tag.lower(): tag for tag in (*DEFAULT_TAGS, *tags)}.values())
        self.flow_ids: dict[Flow, int] = {}
        self._setup_ids: dict[str, int] = {}
        self._setups: dict[int, frozenset[Parameter]] = {}  # As the server lists them.
        self._created_ids: set[int] = set()  # Only runs whose id the server returned to this process.

    def ensure_uploaded(self, run: PlannedRun) -> UploadResult:
        if run.flow not in self.flow_ids:
            self.flow_ids[run.flow] = client.call_with_retries(partial(_find_or_upload_flow, run.flow))
        elapsed = self.upload_log.get_unconfirmed_seconds(run)
        if run_id := self._poll_for_run(run, 0 if elapsed is None else POLL_SECONDS_AFTER_TIMEOUT - elapsed):
            logged_id = self.upload_log.get_run_id(run)
            if logged_id and logged_id > run_id and logged_id in self._iter_equal_runs(run):
                return self._replace_duplicate(run, logged_id, run_id)
            self._record_existing_run(run, run_id, self.user_tags if elapsed is None else self.tags)
            return UploadResult(run_id, False, " (already there)")
        files = {
            "predictions": ("predictions.arff", self.plan.load_predictions(run).to_arff(run.task_id)),
            attachment.FIELD_NAME: (attachment.FILE_NAME, self.plan.load_attachment(run)),
        }
        return self.delete_duplicate(run, self._upload_accepted_parts(run, files))

    def delete_duplicate(self, run: PlannedRun, result: UploadResult) -> UploadResult:
        """Delete the run that this process created if a concurrent one uploaded it too. The lowest id remains."""
        if (
            result.run_id not in self._created_ids
            or (first_id := self._find_run(run) or result.run_id) >= result.run_id
        ):
            return result
        return self._replace_duplicate(run, result.run_id, first_id)

    def _replace_duplicate(self, run: PlannedRun, duplicate_id: int, first_id: int) -> UploadResult:
        note = " (another process uploaded it first)"
        try:
            client.delete_entity(f"run/{duplicate_id}", _DELETED_CODES)
        except OpenMLApiError as error:  # Someone has attached it to a study, for example.
            note += f". Its duplicate, run {duplicate_id}, remains. {error}"
        self._record_existing_run(run, first_id, self.tags)
        return UploadResult(first_id, False, note)

    def _upload_accepted_parts(self, run: PlannedRun, files: Files, note: str = "") -> UploadResult:
        """Upload `run`, if necessary without its timings or its attached file."""
        try:
            return UploadResult(self._upload_run(run, files), True, note)
        except UploadTooLargeError:
            if max(files, key=lambda field: len(files[field][1])) != attachment.FIELD_NAME:
                raise
            files = {"predictions": files["predictions"]}
            note += " (without its chosen columns: that file exceeds the server's size limit)"
        except OpenMLApiError as error:
            if error.code != _UNKNOWN_FOLD_CODE or not run.timings:
                raise
            # Timings are checked against the procedure's declared folds, and holdout and leave-one-out declare none.
            run = replace(run, timings={})
            note += " (without timings: the server rejects them for this task's folds)"
        return self._upload_accepted_parts(run, files, note)

    def _upload_run(self, run: PlannedRun, files: Files, can_retry: bool = True) -> int:
        details = run.details + DECISION_VALUES_SUFFIX * run.has_decision_values
        xml = self._serialize_run(
            run, setup_string=run.environment, run_details=details, tags=self.tags, fold_evaluations=run.timings
        )
        self.upload_log.mark_unconfirmed(run)
        try:
            response = client.post_form("run/", "upload_run", None, description=("description.xml", xml), **files)
        except (ResponseError, OpenMLApiError) as error:  # Even an API error may follow the storing of the run.
            self.upload_log.mark_unconfirmed(run)
            poll_seconds = POLL_SECONDS_AFTER_DISCONNECT if isinstance(error, ResponseError) else 0
            if existing_id := self._poll_for_run(run, poll_seconds):
                self._record_existing_run(run, existing_id, self.tags)
                return existing_id
            if isinstance(error, RequestTimeoutError):
                raise
            self.upload_log.delete_record(run)
            if isinstance(error, OpenMLApiError) or not can_retry:
                raise
            return self._upload_run(run, files, can_retry=False)
        except ServerError:
            self.upload_log.delete_record(run)
            raise
        self._created_ids.add(run_id := int(response["run_id"]))
        self.upload_log.mark_uploaded(run, run_id)
        return run_id

    def _record_existing_run(self, run: PlannedRun, run_id: int, tags: Sequence[str]) -> None:
        for tag in tags:
            client.post_idempotent("run/tag", "run_tag", {"run_id": run_id, "tag": tag}, _TAG_PRESENT_CODES)
        self.upload_log.mark_uploaded(run, run_id)

    def _poll_for_run(self, run: PlannedRun, timeout: float) -> int | None:
        deadline, delay = time.monotonic() + timeout, 0.25
        while (run_id := self._find_run(run)) is None and (remaining := deadline - time.monotonic()) > 0:
            time.sleep(min(delay, remaining))
            delay = min(2 * delay, 4)
        return run_id

    def _find_run(self, run: PlannedRun) -> int | None:
        return next(self._iter_equal_runs(run), None)

    def _iter_equal_runs(self, run: PlannedRun) -> Iterator[int]:
        """Yield the ids, ascending, of the runs with the same task, settings and predictions, even rejected ones."""
        key = repr((run.flow, run.parameters))
        if self._setup_ids.get(key, -1) < 0:
            file = ("setup.xml", self._serialize_run(run))
            setup = client.call_with_retries(lambda: client.post_form("setup/exists", "setup_exists", description=file))
            self._setup_ids[key] = int(setup["id"])
        if self._setup_ids[key] < 0:
            return
        # Simultaneous uploads can give equal settings two setup ids, so the listing is by flow.
        for listed in sorted(set(list_runs_by_flow(run.task_id, self.flow_ids[run.flow]))):
            has_same_details = listed.details.removesuffix(DECISION_VALUES_SUFFIX) == run.details
            if (listed.details and not has_same_details) or not self._has_equal_settings(
                listed.setup_id, self._setup_ids[key]
            ):
                continue
            # All users share setups, so a run without `run_details` matches only if it has fsmeta's tag.
            if has_same_details or DEFAULT_TAGS[0] in _fetch_run_tags(listed.run_id):
                yield listed.run_id

    def _has_equal_settings(self, first_id: int, second_id: int) -> bool:
        """Return whether two setups of one flow have the same settings."""
        if first_id == second_id:
            return True
        setups = list_setups({first_id, second_id} - self._setups.keys())
        self._setups |= {setup_id: frozenset(setup.parameters) for setup_id, setup in setups.items()}
        return first_id in self._setups and self._setups[first_id] == self._setups.get(second_id)

    def _serialize_run(self, run: PlannedRun, **fields: Any) -> str:
        flow_id = self.flow_ids[run.flow]
        fields["parameter_settings"] = [
            {"oml:name": name, "oml:value": value, "oml:component": flow_id} for name, value in run.parameters.items()
        ]
        return serialize_entity(openml.runs.OpenMLRun(run.task_id, flow_id, dataset_id=None, **fields))


def _fetch_run_tags(run_id: int) -> list[str]:
    return (client.find_xml(f"run/{run_id}", "run", client.UNKNOWN_RUN_CODE) or {}).get("tag", [])


def _find_or_upload_flow(flow: Flow) -> int:
    def find_flow() -> int:
        identity = {"name": flow.name, "external_version": flow.version}
        return int(client.post_form("flow/exists", "flow_exists", identity)["id"])

    if (flow_id := find_flow()) > 0:
        return flow_id
    try:
        return int(client.post_form("flow/", "upload_flow", description=("description.xml", flow.to_xml()))["id"])
    except OpenMLApiError as error:
        if error.code == _FLOW_EXISTS_CODE and (flow_id := find_flow()) > 0:
            return flow_id
        raise
