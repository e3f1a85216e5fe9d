"""OpenML's listings of runs, setups and evaluations, requested a page at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import NamedTuple

from fsmeta.exceptions import InputError
from fsmeta.openml import client, download
from fsmeta.openml.client import XmlElement
from fsmeta.openml.study import make_alias

MAX_RUNS_PER_PAGE = 10_000
MAX_IDS_PER_REQUEST = 500  # Web servers accept URLs of about 8,000 characters.

_ENGINE_ID = "1"  # OpenML's own evaluation engine.
_NO_EVALUATIONS_CODE, _NO_SETUPS_CODE, _UNKNOWN_FLOW_CODE = 542, 674, 181
_GROUP_CONCAT_LENGTH = 1024  # By default, MySQL truncates a list of per-fold values at this many characters.


class ListedRun(NamedTuple):
    run_id: int
    task_id: int
    setup_id: int
    flow_id: int
    uploader: int
    details: str


class Parameter(NamedTuple):
    flow_name: str  # The flow or component that has the parameter.
    name: str
    value: str


class Setup(NamedTuple):
    flow_name: str
    parameters: list[Parameter]


def list_runs_by_id(run_ids: Iterable[int]) -> list[ListedRun]:
    return [run for ids in _iter_id_lists(run_ids) for run in _list_run_page(f"run/{ids}", 0)]


def list_runs_by_flow(task_id: int, flow_id: int) -> list[ListedRun]:
    return _list_run_page(f"task/{task_id}/flow/{flow_id}", 0)


def list_runs_by_tag(tag: str) -> list[ListedRun]:
    """Page until a page has no new run. The listing is unordered, so pages may overlap."""
    runs: dict[int, ListedRun] = {}
    offset = 0
    while (page := _list_run_page(f"tag/{tag}", offset)) and any(run.run_id not in runs for run in page):
        runs |= {run.run_id: run for run in page}
        offset += len(page)
    return list(runs.values())


def list_runs_by_study(name: str) -> list[ListedRun]:
    """Use the ids in the study's description, because the listing's `study` filter rejects tag-based studies."""
    alias = name if download.is_valid_alias(name) else make_alias(name)
    if (study := client.find_xml(f"study/{alias}", "study", client.UNKNOWN_STUDY_CODE)) is None:
        raise InputError(f"There is no study {name} on {client.get_server_url()}.")
    if study.get("main_entity_type") == "task":
        raise InputError(f"OpenML study {name} is a suite of tasks, not of runs. `fsmeta bench --suite` takes it.")
    return list_runs_by_id(map(int, (study.get("runs") or {}).get("run_id", [])))


def list_setups(setup_ids: Iterable[int]) -> dict[int, Setup]:
    flow_names: dict[str, str] = {}

    def parse_setup(element: XmlElement) -> tuple[int, str, list[Parameter]]:
        items = element.get("parameter", [])
        flow_names.update({item["flow_id"]: item["flow_name"] for item in items if item.get("flow_name")})
        values = [(item.get("flow_name"), item["parameter_name"], item.get("value")) for item in items]
        return int(element["setup_id"]), element["flow_id"], [Parameter(*(text or "" for text in v)) for v in values]

    setups = {}
    for ids in _iter_id_lists(setup_ids):
        endpoint = f"setup/list/setup/{ids}/limit/{MAX_IDS_PER_REQUEST}/offset/0"
        for setup_id, flow_id, parameters in _list_items(endpoint, "setup", _NO_SETUPS_CODE, parse_setup):
            if flow_id not in flow_names:  # Only a parameter names its flow, and this flow has set none.
                flow = client.find_xml(f"flow/{int(flow_id)}", "flow", _UNKNOWN_FLOW_CODE) or {}
                flow_names[flow_id] = flow.get("name") or f"flow {flow_id}"
            setups[setup_id] = Setup(flow_names[flow_id], parameters)
    return setups


def list_fold_values(measure: str, run_ids: Iterable[int], is_holdout: bool) -> dict[int, list[float]]:
    """Return each evaluated run's values of `measure`, in an unknown order of folds. A truncated list is empty."""

    def parse_evaluation(element: XmlElement) -> tuple[int, str, list[float]]:
        text = (element.get("value" if is_holdout else "values") or "").strip("[]")
        values = [float(item) for item in text.split(",")] if len(text) not in (0, _GROUP_CONCAT_LENGTH) else []
        return int(element["run_id"]), element.get("evaluation_engine_id", _ENGINE_ID), values

    filters = f"{'' if is_holdout else 'per_fold/true/'}limit/{MAX_RUNS_PER_PAGE}/offset/0"
    return {
        run_id: values
        for ids in _iter_id_lists(run_ids)
        for run_id, engine_id, values in _list_items(
            f"evaluation/list/function/{measure}/run/{ids}/{filters}",
            "evaluation",
            _NO_EVALUATIONS_CODE,
            parse_evaluation,
        )
        if engine_id == _ENGINE_ID
    }


def _list_run_page(filters: str, offset: int) -> list[ListedRun]:
    def parse_run(element: XmlElement) -> ListedRun:
        return ListedRun._make(
            [*(int(element[key]) for key in ListedRun._fields[:-1]), element.get("run_details") or ""]
        )

    endpoint = f"run/list/{filters}/show_errors/true/limit/{MAX_RUNS_PER_PAGE}/offset/{offset}"
    return _list_items(endpoint, "run", client.NO_RUNS_CODE, parse_run)


def _list_items[T](endpoint: str, item_name: str, empty_code: int, parse: Callable[[XmlElement], T]) -> list[T]:
    listing = client.find_parsed_xml(
        endpoint, f"{item_name}s", empty_code, lambda root: [parse(item) for item in root.get(item_name, [])]
    )
    return listing or []


def _iter_id_lists(ids: Iterable[int]) -> Iterator[str]:
    for batch in batched(sorted(set(ids)), MAX_IDS_PER_REQUEST, strict=False):
        yield ",".join(map(str, batch))
