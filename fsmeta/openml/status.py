"""Compare the evaluation engine's scores of published runs with the local ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isclose

from fsmeta.metrics import get_metric
from fsmeta.openml import client
from fsmeta.openml.plan import PlannedRun, PublishPlan
from fsmeta.openml.predictions import MEASURES
from fsmeta.openml.upload_log import UploadLog

TOLERANCE = 1e-4  # Absolute for scores up to 1, and relative above.


def format_status(plan: PublishPlan) -> Iterator[str]:
    """Yield one line for each run, with the server's scores beside the local ones, and then the totals."""
    state_counts = Counter[str]()
    for task_type in MEASURES:
        if runs := [run for run in plan.runs if run.task_type == task_type]:
            yield from _format_table(plan, runs, state_counts)
    yield ", ".join(f"{count:,} {state}" for state, count in state_counts.items()) + f" on {client.get_server_url()}"
    yield "Scores are pooled over all folds, with AUC weighted by class size, as OpenML computes them."


def _format_table(plan: PublishPlan, runs: Sequence[PlannedRun], state_counts: Counter[str]) -> Iterator[str]:
    """Yield the lines for `runs`, which are of one task type, and add their states to `state_counts`."""
    upload_log, measures = UploadLog(plan.results.directory), MEASURES[runs[0].task_type]
    title_width = max(len(run.title) for run in runs)
    width, precision = (10, ".5g") if runs[0].task_type == "regression" else (6, ".4f")
    yield "  ".join([" " * title_width, *(get_metric(name).title.center(2 * width + 1) for name in measures)]).rstrip()
    yield "  ".join([" " * title_width, *[f"{'OpenML':>{width}} {'local':>{width}}"] * len(measures)])
    for run in runs:
        run_id, local = upload_log.get_run_id(run), plan.load_predictions(run).compute_scores()
        local_state = "not published" if upload_log.get_unconfirmed_seconds(run) is None else "unconfirmed"
        state, scores, note = fetch_evaluation(run_id) if run_id else (local_state, {}, "")
        remote = {name: scores[measure] for name, measure in measures.items() if measure in scores}
        if not all(isclose(remote[name], local[name], rel_tol=TOLERANCE, abs_tol=TOLERANCE) for name in remote):
            state = "scored differently"
        pairs = [
            f"{format(remote[name], precision) if name in remote else '-':>{width}} {local[name]:{width}{precision}}"
            for name in measures
        ]
        url = client.get_page_url("r", run_id) if run_id else ""
        state_counts[state] += 1
        yield "  ".join([f"{run.title:{title_width}}", *pairs, state + note, url]).rstrip()


def fetch_evaluation(run_id: int) -> tuple[str, dict[str, float], str]:
    """Return a run's state, scores and error note. `openml.runs.get_run` omits the error and caches pending runs."""
    if (run := client.find_xml(f"run/{run_id}", "run", client.UNKNOWN_RUN_CODE)) is None:
        return "deleted", {}, ""
    if run.get("error"):
        return "rejected", {}, f": {client.sanitize_response_text(run['error'])}"
    measures = (run.get("output_data") or {}).get("evaluation", [])
    scores = {item["name"]: float(item["value"]) for item in measures if "@fold" not in item and item.get("value")}
    is_evaluated = any(measure in scores for names in MEASURES.values() for measure in names.values())
    return "evaluated" if is_evaluated else "pending", scores, ""
