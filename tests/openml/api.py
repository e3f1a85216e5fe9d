"""A strict fake of OpenML's XML API: its state, its limits and its error codes."""

import re
from dataclasses import dataclass, field

import arff
import xmltodict
from lxml import etree

from tests.openml import engine

KEYS = {"5e" * 16: 2, "7a" * 16: 3}  # User ids by API key.
KEY, OTHER_KEY = KEYS
TIMINGS = {
    f"{clock}_time_millis{part}" for clock in ("wall_clock", "usercpu") for part in ("", "_training", "_testing")
}
REPEATED_ELEMENTS = ("parameter", "component", "parameter_setting", "tag", "evaluation", "run_id")


class ApiError(Exception):
    def __init__(self, code, message):
        self.status = 450 if code in (473, 477) else 412
        self.body = build_xml("error", {"code": code, "message": message})


def require(condition, code, message):
    if not condition:
        raise ApiError(code, message)


def build_xml(root, content):
    def add_prefixes(node):
        if isinstance(node, dict):
            return {key if key[0] in "@#" else f"oml:{key}": add_prefixes(value) for key, value in node.items()}
        return [add_prefixes(item) for item in node] if isinstance(node, list) else node

    document = add_prefixes({root: {"@xmlns:oml": "http://openml.org/openml", **content}})
    return xmltodict.unparse(document, pretty=True, full_document=False)


def parse_filters(text, legal_names, illegal_code, max_limit, limit_code):
    """Return `limit`, `offset`, and the set of values of every other filter."""
    filters = dict(zip(text.split("/")[::2], text.split("/")[1::2], strict=True))
    paging = {"limit": int(filters.pop("limit", max_limit)), "offset": int(filters.pop("offset", 0))}
    require(filters.keys() <= legal_names, illegal_code, "Illegal filter")
    require(paging["limit"] <= max_limit, limit_code, "Limit too high")
    return paging | {name: set(values.split(",")) for name, values in filters.items()}


def is_valid_ascii(text, max_length):
    return text and text.isascii() and len(text) <= max_length


@dataclass
class StoredRun:
    task: int
    setup: int
    uploader: int
    description: dict
    predictions: str
    tags: list = field(default_factory=list)
    evaluation: dict | str | None = None  # Scores by fold, an error, or None while pending.
    attachments: dict = field(default_factory=dict)  # The file name and the text, by form field.


class FakeApi:
    def __init__(self, host, schemas=None):
        self.host, self.schemas = host, schemas
        self.pages = {}  # GET responses by path: tasks, datasets, suites and files.
        self.tasks = {}  # The dataset's id, its ARFF, the splits' ARFF and the target.
        self.flows, self.setups, self.runs, self.studies = {}, {}, {}, {}
        self.duplicate_setups = {}  # By id, further copies of `setups`, which simultaneous uploads create.
        self.last_run_id = 0
        self.max_file_bytes, self.max_page_size = 2_000_000, 10_000
        self.order_folds = lambda run_id, keys: keys[::-1]  # As in the recorded listing.

    def handle_request(self, method, path, fields):
        path = re.sub("/+", "/", path).strip("/").removeprefix("api/v1/xml/")
        require(fields.get("api_key", KEY) in KEYS, 103, "Authentication failed")
        if method == "GET" and path in self.pages:
            return self.pages[path]
        require(method == "GET" or "api_key" in fields, 102, "No authentication")
        for route_method, pattern, handler in [
            ("POST", "flow/exists", self.check_flow_exists),
            ("POST", "flow", self.upload_flow),
            ("POST", "setup/exists", self.check_setup_exists),
            ("POST", "run", self.upload_run),
            ("POST", "run/tag", self.add_run_tag),
            ("POST", "study", self.upload_study),
            ("POST", r"study/(\d+)/attach", self.attach_runs),
            ("POST", "study/status/update", self.set_status),
            ("GET", r"flow/(\d+)", self.get_flow),
            ("GET", r"setup/(\d+)", self.get_setup),
            ("GET", r"run/(\d+)", self.get_run),
            ("GET", "run/list/(.*)", self.list_runs),
            ("GET", "study/([^/]+)", self.get_study),
            ("GET", "setup/list/(.*)", self.list_setups),
            ("GET", "evaluation/list/(.*)", self.list_evaluations),
            ("GET", r"data/download/(\d+)/predictions.arff", lambda _, run: self.runs[int(run)].predictions),
            ("GET", r"data/download/(\d+)/(.+)", self.get_attachment),
            ("DELETE", r"run/(\d+)", self.delete_run),
        ]:
            if route_method == method and (match := re.fullmatch(pattern, path)):
                return handler(fields, *match.groups())
        raise ApiError({"task": 151, "data": 111}.get(path.split("/")[0], 100), "Unknown")

    def parse_description(self, fields, root, schema, missing, invalid):
        require("description" in fields, missing, "No description")
        text = fields["description"][1]
        if self.schemas:
            validator = etree.XMLSchema(file=str(self.schemas / f"openml.{schema}.upload.xsd"))
            require(validator.validate(etree.fromstring(text.encode())), invalid, str(validator.error_log))
        options = {"process_namespaces": True, "namespaces": {"http://openml.org/openml": None}}
        repeated = [name for name in REPEATED_ELEMENTS if root == "flow" or name != "component"]
        return xmltodict.parse(text, force_list=repeated, **options)[root]

    def find_flow_id(self, name, version):
        identities = {(flow["name"].lower(), flow["external_version"].lower()): id for id, flow in self.flows.items()}
        return identities.get((name.lower(), version.lower()), -1)

    def check_flow_exists(self, fields):
        name = re.sub(r"(?i)(eval|file|system|exec|expression)\(", r"\1&#40;", fields["name"])  # The input filter.
        found = self.find_flow_id(name, fields["external_version"])
        return build_xml("flow_exists", {"exists": found > 0, "id": found})

    def upload_flow(self, fields):
        flow = self.parse_description(fields, "flow", "implementation", 161, 163)
        require(re.fullmatch(r"[\w.,():=-]{1,1024}", flow["name"], re.ASCII), 163, "name")
        require(
            is_valid_ascii(flow.get("description"), 1024) and is_valid_ascii(flow["external_version"], 128), 163, "text"
        )
        require(self.find_flow_id(flow["name"], flow["external_version"]) < 0, 171, "flow already exists")
        self.flows[len(self.flows) + 1] = {key: value for key, value in flow.items() if key[0] != "@"}
        return build_xml("upload_flow", {"id": len(self.flows)})

    def get_flow(self, _, id):
        require(int(id) in self.flows, 181, "Unknown flow")
        return build_xml("flow", {"id": id, "version": 1, "upload_date": "2025-01-01T00:00:00", **self.flows[int(id)]})

    def parse_setup(self, run, unknown_flow, unknown_parameter, too_many):
        require(int(run["flow_id"]) in self.flows, unknown_flow, "Unknown flow")
        settings = set()
        for setting in run.get("parameter_setting", []):
            owner = int(setting.get("component", run["flow_id"]))
            names = [parameter["name"] for parameter in self.flows.get(owner, {}).get("parameter", [])]
            require(setting["name"] in names, unknown_parameter, "Unknown parameter")
            require(is_valid_ascii(setting["value"], 2048), 202, "Bad value")
            settings.add((owner, setting["name"], setting["value"]))
        require(len(settings) <= 60, too_many, "Database error")
        return int(run["flow_id"]), frozenset(settings)

    def check_setup_exists(self, fields):
        found = self.setups.get(
            self.parse_setup(self.parse_description(fields, "run", "run", 581, 582), 584, 586, 588), -1
        )
        return build_xml("setup_exists", {"exists": found > 0, "id": found})

    def describe_setup(self, setup, id):
        flow, settings = setup
        parameters = [
            {"id": index, "flow_id": owner, "flow_name": self.flows[owner]["name"], "parameter_name": name}
            | {"value": value, "full_name": "", "data_type": "", "default_value": ""}
            for index, (owner, name, value) in enumerate(sorted(settings), 1)
        ]
        return {"setup_id": id, "flow_id": flow, "parameter": parameters}

    def get_setup(self, _, id):
        return build_xml("setup_parameters", self.describe_setup(list(self.setups)[int(id) - 1], id))

    def list_setups(self, _, filters):
        criteria = parse_filters(filters, {"setup"}, 671, 1000, 676)
        setups = {id: setup for setup, id in self.setups.items()} | self.duplicate_setups
        found = [self.describe_setup(setup, id) for id, setup in setups.items() if str(id) in criteria["setup"]]
        require(found, 674, "No results")
        return build_xml("setups", {"setup": found})

    def upload_run(self, fields):
        run = self.parse_description(fields, "run", "run", 201, 202)
        require(all("." in fields[part][0] for part in ("description", "predictions")), 206, "No extension")
        files = {name: value for name, value in fields.items() if isinstance(value, tuple)}
        require(all(len(text) <= self.max_file_bytes for _, text in files.values()), 207, "Filesize is 0 bytes")
        try:
            engine.load_arff(predictions := fields["predictions"][1])
        except arff.ArffException as error:
            raise ApiError(209, str(error)) from error
        require(not re.search(r",(nan|-?inf)\b", predictions), 209, "Not a number")
        setup, task = self.parse_setup(run, 205, 213, 215), int(run["task_id"])
        require(task in self.tasks, 204, "Unknown task")
        folds = {(repeat, fold) for _, _, repeat, fold in engine.load_arff(self.tasks[task][2])[1]}
        for measure in (run.get("output_data") or {}).get("evaluation", []):
            require(measure["name"] in TIMINGS, 217, "Unknown measure")
            require((int(measure["@repeat"]), int(measure["@fold"])) in folds, 216, "No such fold")
        setup_id = self.setups.setdefault(setup, len(self.setups) + 1)
        attachments = {name: file for name, file in files.items() if name not in ("description", "predictions")}
        id = self.add_run(StoredRun(task, setup_id, KEYS[fields["api_key"]], run, predictions, attachments=attachments))
        for tag in run.get("tag", []):  # As on the real server, a bad tag fails only after the run is stored.
            self.add_run_tag({"run_id": id, "tag": tag})
        return build_xml("upload_run", {"run_id": id})

    def add_run(self, run):
        self.last_run_id += 1
        self.runs[self.last_run_id] = run
        return self.last_run_id

    def delete_run(self, fields, id):
        require(int(id) in self.runs, 392, "Run does not exist")
        require(self.runs[int(id)].uploader == KEYS[fields["api_key"]], 393, "Run is not owned by you")
        require(not any(int(id) in study["runs"] for study in self.studies.values()), 394, "Deleting run failed.")
        del self.runs[int(id)]
        return build_xml("run_delete", {"id": id})

    def get_attachment(self, _, id, file_name):
        return dict(self.runs[int(id)].attachments.values())[file_name]

    def add_run_tag(self, fields):
        require(run := self.runs.get(int(fields["run_id"])), 472, "No such run")
        require(re.fullmatch(r"[\w.-]{1,64}", fields["tag"], re.ASCII), 477, "Bad tag")
        require(fields["tag"] not in run.tags, 473, "Already tagged")
        run.tags.append(fields["tag"])
        return build_xml("run_tag", {"id": fields["run_id"], "tag": run.tags})

    def run_engine(self):
        for run in self.runs.values():
            try:
                run.evaluation = run.evaluation or engine.evaluate_predictions(
                    run.predictions, *self.tasks[run.task][1:]
                )
            except engine.EvaluationError as error:
                run.evaluation = str(error)

    def get_run(self, _, id):
        require(run := self.runs.get(int(id)), 236, "Unknown run")
        names = dict.fromkeys(["description", "predictions"], "predictions.arff")
        names |= {name: file_name for name, (file_name, _) in run.attachments.items()}
        files = [{"file_id": id, "name": key, "url": f"{self.host}/data/download/{id}/{names[key]}"} for key in names]
        measures = [
            dict(zip(("@repeat", "@fold"), key or (), strict=False)) | {"name": name, "value": value}
            for key, scores in (run.evaluation.items() if isinstance(run.evaluation, dict) else [])
            for name, value in scores.items()
        ]
        timings = run.description.get("output_data", {}).get("evaluation", []) if measures else []
        content = {
            **{"run_id": id, "uploader": run.uploader, "uploader_name": "Tester", "task_id": run.task},
            **{"task_type": "Supervised Classification", "flow_id": run.description["flow_id"], "flow_name": "flow"},
            **{
                "setup_id": run.setup,
                "error": run.evaluation if isinstance(run.evaluation, str) else "",
                "setup_string": "",
            },
            **{"parameter_setting": run.description["parameter_setting"], "tag": run.tags},
            "input_data": {"dataset": {"did": self.tasks[run.task][0]}},
            "output_data": {"file": files, "evaluation": measures + timings},
        }
        return build_xml("run", content)

    def list_runs(self, _, filters):
        criteria = parse_filters(filters, {"task", "setup", "flow", "run", "tag", "show_errors"}, 514, 10_000, 516)
        found = [
            {"run_id": id, "task_id": run.task, "setup_id": run.setup, "flow_id": run.description["flow_id"]}
            | {"uploader": run.uploader, "run_details": run.description.get("run_details")}
            for id, run in reversed(self.runs.items())  # The real listing is unordered.
            if "run" not in criteria or str(id) in criteria["run"]
            if "flow" not in criteria or str(run.description["flow_id"]) in criteria["flow"]
            if all(str(getattr(run, key)) in criteria[key] for key in criteria.keys() & {"task", "setup"})
            and criteria.get("tag", set()) <= set(run.tags)
            and ("show_errors" in criteria or not isinstance(run.evaluation, str))
        ]
        require(page := found[criteria["offset"] :][: min(criteria["limit"], self.max_page_size)], 512, "No results")
        return build_xml("runs", {"run": page})

    def list_evaluations(self, _, filters):
        criteria = parse_filters(filters, {"function", "run", "per_fold"}, 544, 10_000, 546)
        (measure,), found = criteria["function"], []
        for id in sorted(self.runs.keys() & map(int, criteria["run"])):
            if isinstance(scores := self.runs[id].evaluation, dict) and measure in scores[None]:
                keys = self.order_folds(id, sorted(filter(None, scores), key=lambda key: key[::-1]))
                values = ",".join(str(scores[key][measure]) for key in keys if measure in scores[key])[:1024]
                content = {"values": f"[{values}]"} if "per_fold" in criteria else {"value": scores[None][measure]}
                found.append({"run_id": id, "evaluation_engine_id": 1, "function": measure, **content})
        require(found, 542, "No results")
        return build_xml("evaluations", {"evaluation": found})

    def upload_study(self, fields):
        study = self.parse_description(fields, "study", "study", 1031, 1032)
        require(
            re.fullmatch(r"[\w.-]{1,32}", study["alias"], re.ASCII) and is_valid_ascii(study["name"], 256), 1032, "text"
        )
        taken = f"study/{study['alias']}" in self.pages or study["alias"] in [s["alias"] for s in self.studies.values()]
        require(not taken, 1038, "Study alias not unique")
        runs = self.validate_run_ids((study.get("runs") or {}).get("run_id", []), [], 1039)
        metadata = {key: study[key] for key in ("alias", "main_entity_type", "name", "description")}
        id = 1000 + len(self.studies)
        self.studies[id] = {**metadata, "status": "in_preparation", "creator": KEYS[fields["api_key"]], "runs": runs}
        return build_xml("study_upload", {"id": id})

    def validate_run_ids(self, ids, attached, code):
        ids = [int(id) for id in ids]
        require(len(set(ids + attached)) == len(ids + attached) and set(ids) <= self.runs.keys(), code, "Bad runs")
        return ids

    def attach_runs(self, fields, id):
        runs = self.studies[int(id)]["runs"]  # Anyone may attach: only the owner may set the status.
        runs += self.validate_run_ids(fields["ids"].split(","), runs, 1045)
        return build_xml("study_attach", {"id": id, "linked_entities": len(runs)})

    def set_status(self, fields):
        study = self.studies[int(fields["study_id"])]
        require(fields["status"] in ("active", "deactivated"), 1051, "Illegal status")
        require(study["creator"] == KEYS[fields["api_key"]], 1053, "Study not owned by you")
        study["status"] = fields["status"]
        return build_xml("study_status_update", {"id": fields["study_id"], "status": fields["status"]})

    def get_study(self, _, name):
        numeric = re.fullmatch(r"-?\d*\.?\d+(e\d+)?", name)  # PHP parses any numeric string as an id.
        for id, study in self.studies.items():
            if name == (str(id) if numeric else study["alias"]):
                tasks = sorted({self.runs[run].task for run in study["runs"]})
                links = {"tasks": {"task_id": tasks}, "runs": {"run_id": study["runs"]}} if tasks else {"runs": []}
                return build_xml("study", {"id": id, "creation_date": "2025-01-01T00:00:00", **study, **links})
        raise ApiError(601, "Study does not exist")
