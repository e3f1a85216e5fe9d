"""Preview a publish plan and execute it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count, sanitize_text
from fsmeta.openml.client import get_page_url, get_server_url
from fsmeta.openml.errors import OpenMLApiError, ResponseError, UnreachableError
from fsmeta.openml.flows import DEFAULT_TAGS
from fsmeta.openml.plan import PlannedRun, PublishPlan
from fsmeta.openml.study import attach_runs, check_study_name, make_alias
from fsmeta.openml.upload import RunUploader, UploadResult
from fsmeta.openml.upload_log import UploadLog


def format_rejections(plan: PublishPlan) -> Iterator[str]:
    for reason in dict.fromkeys(plan.rejections.values()):
        names = [name for name, other_reason in plan.rejections.items() if other_reason == reason]
        yield sanitize_text(f"Refused {format_names(names, 4)}: {reason}")


def format_preview(plan: PublishPlan, study: str | None, tags: Sequence[str]) -> Iterator[str]:
    yield f"{format_count(len(plan.runs), 'run')}, with predictions and settings, will be public on {get_server_url()}"
    for (task_id, name), count in Counter((run.task_id, run.key.dataset) for run in plan.runs).items():
        yield f"  task {task_id} ({name}): {format_count(count, 'run')}"
    for flow, count in Counter(run.flow for run in plan.runs).items():
        note = "" if flow.dependencies else ", marked as not rebuildable"
        yield f"  flow {flow.name}: {format_count(count, 'run')}{note}"
    yield f"  tags: {', '.join(dict.fromkeys([*DEFAULT_TAGS, *tags]))}"
    if study is not None:
        yield f"  study: {study} (alias {make_alias(study)})"
    upload_log = UploadLog(plan.results.directory)
    if n_published := sum(upload_log.get_run_id(run) is not None for run in plan.runs):
        yield f"{n_published:,} of the runs were published before, and are sent again only if they have been deleted."


def publish_runs(
    plan: PublishPlan, study: str | None = None, tags: Sequence[str] = (), log: Callable[[str], None] = print
) -> None:
    """Upload the runs that are not on the server. Calling this again resumes after any interruption."""
    upload_log = UploadLog(plan.results.directory)
    uploader = RunUploader(plan, upload_log, tags)
    uploads: dict[PlannedRun, UploadResult] = {}
    with upload_log.acquire_lock():
        try:
            if study is not None:
                check_study_name(study)
            for run in plan.runs:
                try:
                    uploads[run] = uploader.ensure_uploaded(run)
                except OpenMLApiError as error:
                    log(f"{run.title}: not accepted. {error}")
                    continue
                log(_format_upload(run, uploads[run]))
            # A concurrent upload with a lower id may have become visible only after the check that followed ours.
            for run, upload in uploads.items():
                if (remaining := uploader.delete_duplicate(run, upload)) != upload:
                    uploads[run] = remaining
                    log(_format_upload(run, remaining))
            for flow, flow_id in uploader.flow_ids.items():
                log(f"flow {flow.name}: {get_page_url('f', flow_id)}")
            if study is not None and (run_ids := [upload.run_id for upload in uploads.values()]):
                log(f"study {study}: {get_page_url('s', attach_runs(study, _describe_study(plan), run_ids))}")
        except (ResponseError, UnreachableError) as error:
            progress = _format_progress(plan, upload_log)
            raise type(error)(f"{error} {progress} The same command resumes without duplicates.") from None
    new_count = sum(upload.is_new for upload in uploads.values())
    counts = f"{format_count(new_count, 'run')} uploaded, {len(uploads) - new_count:,} already there"
    log(f"{counts}. --status shows how OpenML scores them.")
    if n_failed := len(plan.runs) - len(uploads):
        raise InputError(f"The server did not accept {n_failed:,} of the {len(plan.runs):,} runs.")


def _format_upload(run: PlannedRun, upload: UploadResult) -> str:
    return f"{run.title}: {get_page_url('r', upload.run_id)}{upload.note}"


def _format_progress(plan: PublishPlan, upload_log: UploadLog) -> str:
    """Describe what the upload log knows. Without a response, a run that it lacks may still be on the server."""
    if logged_count := sum(upload_log.get_run_id(run) is not None for run in plan.runs):
        return f"The upload log shows that {logged_count:,} of {len(plan.runs):,} runs are on the server."
    return "No run could be uploaded or looked up."


def _describe_study(plan: PublishPlan) -> str:
    suite = plan.results.study.get("suite")  # Named in the text: the server fails on a <benchmark_suite> element.
    selectors = format_names(dict.fromkeys(run.key.selector for run in plan.runs), 40)
    models = format_names(dict.fromkeys(run.key.model for run in plan.runs), 40)
    text = f"Feature selection against no selection, benchmarked with fsmeta{f' on suite {suite}' if suite else ''}. "
    text += f"Selectors: {selectors}. Models: {models}. {plan.results.study.get('description', '')}"
    return " ".join(text.split()).encode("ascii", "replace").decode()[:4096]
