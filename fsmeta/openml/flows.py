"""Represent a selector and a model as an OpenML flow, and their configuration as its parameters.

The flow is one estimator that names its components, not a scikit-learn Pipeline that the client decomposes. It
therefore has few parameters, accepts any installed plug-in, and reproduces the benchmark, including tuning.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import PureWindowsPath
from typing import Any

import openml
from openml.extensions.sklearn import SklearnExtension

from fsmeta import models, selectors
from fsmeta.evaluation.methods import TUNED
from fsmeta.exceptions import InputError
from fsmeta.openml.pipeline import BenchmarkPipeline
from fsmeta.openml.serialization import serialize_flow
from fsmeta.registry import Registry, is_plugin
from fsmeta.registry.plugins import get_distribution_versions, iter_specs

type EstimatorRecord = Mapping[str, Any]  # A selector or a model in the manifest of a results directory.

CLASS_NAME = f"{BenchmarkPipeline.__module__}.{BenchmarkPipeline.__name__}"
FLOW_PREFIX = f"fsmeta.{BenchmarkPipeline.__name__}("
DEFAULT_TAGS = ("fsmeta", "feature-selection")

# A flow has these parameters only if it sets them: the server cannot add parameters to the flows that it already has.
_OPTIONAL_PARAMETERS = ("task", "requirements", "encoding_method")
_PINNED_MODULES = {"fsmeta", "sklearn", "lightgbm"}


@dataclass(frozen=True)
class Flow:
    name: str
    version: str
    description: str
    dependencies: str | None  # None if the flow cannot be rebuilt.
    optional_parameters: tuple[tuple[str, str], ...] = ()  # Names and serialized values, the same in all its runs.

    def to_xml(self) -> str:
        parameters = _serialize_pipeline(BenchmarkPipeline()) | dict(self.optional_parameters)
        # The client selects its extension by `dependencies`, and imports `class_name`.
        flow: openml.flows.OpenMLFlow = openml.flows.OpenMLFlow(
            name=self.name,
            class_name=CLASS_NAME if self.dependencies else None,
            external_version=self.version,
            description=self.description,
            dependencies=self.dependencies,  # type: ignore[arg-type]
            model=None,
            components={},
            parameters=parameters,
            parameters_meta_info={
                name: {"data_type": kind, "description": " ".join(text.split())}
                for name, kind, text in re.findall(r"(\w+) : (.*)\n(.*)", BenchmarkPipeline.__doc__ or "")
                if name in parameters
            },
            tags=[*DEFAULT_TAGS, *([] if self.dependencies else ["not-rebuildable"])],
            language="English",
        )
        return serialize_flow(flow)


def build_flow(
    selector: EstimatorRecord,
    model: EstimatorRecord,
    versions: Mapping[str, str],
    task: str,
    encoding_method: str = "plain",
) -> Flow:
    """Build the flow for the library `versions` that computed the results. Name and version identify a flow."""
    components = {"selector": (selectors.registry, selector), "model": (models.registry, model)}
    is_rebuildable = all(_is_rebuildable(*component) for component in components.values())
    name_parts = [f"{kind}={_sanitize_name(record['name'])}" for kind, (_, record) in components.items()]
    modules = {name for each in components.values() for name in _list_plugin_modules(*each)} if is_rebuildable else ()
    plugin_dependencies, requirements = _pin_plugins(sorted(modules))
    optional_parameters = {"requirements": requirements} if requirements else {}
    if task == "regression":
        name_parts.append(f"task={task}")
        optional_parameters["task"] = task
    if encoding_method != "plain":
        name_parts.append(f"encoding={encoding_method}")
        optional_parameters["encoding_method"] = encoding_method
    pins = {"fsmeta": versions["fsmeta"], "sklearn" if is_rebuildable else "scikit-learn": versions["scikit-learn"]}
    if "lightgbm" in json.dumps([selector, model]):
        pins["lightgbm"] = versions["lightgbm"]
    code_hash = hashlib.sha256(f"{selector['code']}{model['code']}{requirements}".encode()).hexdigest()[:12]
    sentences = [
        "Rebuild a run with fsmeta installed: openml.runs.initialize_model_from_run(run_id)."
        if is_rebuildable
        else "NOT REBUILDABLE: it uses code from a local file, which is not published.",
        "Feature selection, then imputing, standardising and one-hot encoding, then a model, all fitted on the "
        "training rows.",
        *(f"The {kind} is {_describe_estimator(*component, task)}" for kind, component in components.items()),
    ]
    # The client can check only plain version numbers.
    dependencies = [
        f"{name}=={pin}" for name, pin in pins.items() if name == "sklearn" or re.fullmatch(r"\d+\.\d+\.\d+", pin)
    ]
    return Flow(
        f"{FLOW_PREFIX}{','.join(name_parts)})",
        ",".join([*(f"{name}=={pin}" for name, pin in pins.items()), f"code=={code_hash}"]),
        " ".join(sentences).encode("ascii", "replace").decode()[:1024],
        "\n".join([*dependencies, *plugin_dependencies]) if is_rebuildable else None,
        tuple((name, json.dumps(value)) for name, value in optional_parameters.items()),
    )


def serialize_parameters(
    selector: EstimatorRecord, size: str, model: EstimatorRecord, study: Mapping[str, Any]
) -> dict[str, str]:
    """Serialize all required parameters in the client's notation, so that the server's defaults never apply."""
    pipeline = BenchmarkPipeline(
        selector["name"],
        [_parse_size(item) for item in selector["sizes"]] if size == TUNED else _parse_size(size),
        model["name"],
        selector_settings=selector["settings"] or None,
        model_settings=model["settings"] or None,
        selector_grid=selector["grid"] or None,
        model_grid=model["grid"] or None,
        random_state=study["seed"],
    )
    if len(pipeline.build_method().list_choices()) > 1:
        pipeline.set_params(tuning_folds=study["tuning"]["folds"], tuning_metric=study["tuning"]["metric"])
    return _serialize_pipeline(pipeline)


def _serialize_pipeline(pipeline: BenchmarkPipeline) -> dict[str, str]:
    return {
        name: _serialize_value(strip_directories(value), keep_order=name.endswith("grid"))
        for name, value in pipeline.get_params().items()
        if name not in _OPTIONAL_PARAMETERS
    }


def _serialize_value(value: Any, keep_order: bool) -> str:
    """Encode `value` as JSON, twice if the client would alter it on decoding. A grid's key order breaks ties."""
    text = json.dumps(value, sort_keys=not keep_order)
    # The client sorts keys, and decodes a string such as "1" or "null" inside a list or a dict as JSON once more.
    if isinstance(value, dict) and "oml-python:" not in text:
        decoded = SklearnExtension().flow_to_model(text)  # type: ignore[arg-type]  # Documented for values too.
        if decoded == value and json.dumps(decoded) == text:
            return text
    return json.dumps(text) if isinstance(value, dict) else text


def _parse_size(size: str) -> float | str:
    """Convert `size` to a number that the server can sort by. A fraction that needs an exponent stays a string."""
    if size.isdigit():
        return int(size)
    return float(size) if re.fullmatch(r"\d*\.\d+", size) and "e" not in str(float(size)) else size


def _is_rebuildable(registry: Registry, record: EstimatorRecord) -> bool:
    parameter_sets = [record["settings"], record["grid"]]
    return all(registry.is_rebuildable(record["name"], item or {}) for item in parameter_sets)


def _list_plugin_modules(registry: Registry, record: EstimatorRecord) -> set[str]:
    """Return the top-level modules of the plug-ins that `record` uses. They must be the ones that were benchmarked."""
    name, settings = record["name"], {**record["settings"], **record["grid"]}
    specs = iter_specs([None if name in registry.built_in else registry.get_entry(name).path, settings])
    modules = {re.split("[.:]", spec)[0] for spec in specs} - _PINNED_MODULES
    if modules and registry.compute_fingerprint(name, settings) != record["code"]:
        raise InputError(f"{', '.join(sorted(modules))} has changed since the benchmark; `fsmeta bench` recomputes it")
    return modules


def _pin_plugins(modules: list[str]) -> tuple[list[str], str]:
    """Return the dependencies that the client can check, and the value of `requirements` for the other plug-ins.

    The client imports a dependency by name and reads its `__version__`, which must be a plain version number.
    """
    dependencies, requirements = [], set()
    for module in modules:
        versions = get_distribution_versions(module)
        declared = str(getattr(import_module(module), "__version__", ""))
        if re.fullmatch(r"\d+(\.\d+){0,2}", declared) and set(versions.values()) <= {declared}:
            dependencies.append(f"{module}=={declared}")
        else:
            requirements |= {f"{name}=={version}" for name, version in versions.items()}
    return dependencies, ",".join(sorted(requirements))


def strip_directories(value: Any) -> Any:
    """Remove the directories of plug-in files from `value`: they disclose the user's file system."""
    if isinstance(value, dict):
        return {key: strip_directories(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strip_directories(item) for item in value]
    if isinstance(value, str) and is_plugin(value):
        location, _, name = value.rpartition(":")
        return f"{PureWindowsPath(location).name}:{name}"  # PureWindowsPath accepts both separators.
    return value


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^\w.:-]", "_", strip_directories(name), flags=re.ASCII)[:200]


def _describe_estimator(registry: Registry, record: EstimatorRecord, task: str) -> str:
    name = record["name"]
    if entry := registry.built_in.get(name):
        defaults = f", by default with {json.dumps(dict(entry.settings))}" if entry.settings else ""
        return f"{name}: {entry.summary} ({entry.get_path(task)}{defaults})."
    path = registry.entries[name].path if name in registry.entries else name
    versions = {} if ".py:" in path else get_distribution_versions(path.partition(":")[0])
    origin = "".join(f", from {package} {version}" for package, version in versions.items())
    return f"{strip_directories(path)}{origin}."
