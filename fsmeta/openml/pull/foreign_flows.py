"""Split other tools' flows into a selector and a model, from the names and parameters that OpenML lists."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fsmeta.exceptions import InputError
from fsmeta.openml.pull.listings import Parameter, Setup
from fsmeta.openml.pull.methods import NO_SELECTION, UNIDENTIFIED_SELECTION, Component, PulledMethod
from fsmeta.selectors.sizes import ALL, AUTO, resolve_size

# The OpenML client draws a new seed for each run, so with the seed no two runs would share a model.
_IGNORED_PARAMETERS = ("random_state", "n_jobs", "verbose")
_SIZE_PARAMETERS = ("k", "n_features_to_select", "max_features", "k_features", "percentile")
_PIPELINE = re.compile(r"(sklearn|imblearn)\.pipeline\.Pipeline")
_SELECTOR_CLASS = re.compile(
    r".*\.feature_selection\..*|(skrebate|boruta|feature_engine\.selection|fsmeta\.selectors)\..*"
)
_SEARCH = re.compile(r"[\w.]+SearchCV")
_SELECTION = re.compile(  # Anywhere in a flow's name or settings.
    r"\.feature_selection\.|skrebate\.|boruta\.|feature_engine\.selection|fsmeta\.selectors"
    r"|AttributeSelect|mlr\.\S*\.(filtered|featsel)"
)
_FUNCTION = re.compile(r'"function", "value": "(?:[\w.]+\.)?(\w+)"')
_SELECTOR_STEP = re.compile(r"fs|sel|(feature_?)?select(or|ion)?", re.IGNORECASE)
_WEKA_WRAPPER = re.compile(r"weka\.(classifiers\.meta\.)?AttributeSelectedClassifier")
_WEKA_EVALUATOR = re.compile(r"\w+Eval|PrincipalComponents|LatentSemanticAnalysis")
_WEKA_SEARCH = re.compile(r"BestFirst|GreedyStepwise|Ranker|\w+Search(V\d)?|\w+ForwardSelection")
_WEKA_RANKER_COUNT = re.compile(r" -N (-?\d+)")


class _Step(NamedTuple):
    identifier: str
    flow_name: str

    @property
    def class_name(self) -> str:
        return self.flow_name.partition("(")[0]

    def iter_flow_names(self) -> Iterator[str]:
        yield self.flow_name
        for step in _parse_steps(self.flow_name):
            yield from step.iter_flow_names()


def parse_foreign_setup(setup: Setup) -> PulledMethod:
    """Return the setup's selector and model.

    A flow that cannot be split is a model. If it contains a selector, it is never taken for a run without selection.
    """
    root = _Step("", setup.flow_name)
    parameters = [each for each in setup.parameters if each.name not in _IGNORED_PARAMETERS]
    method = None
    if _PIPELINE.fullmatch(root.class_name):
        method = _split_pipeline(_list_pipeline_steps(root), parameters)
    elif _SEARCH.fullmatch(root.class_name):
        method = _split_search(root, parameters)
    elif _WEKA_WRAPPER.fullmatch(root.class_name.partition("_")[0]):
        method = _split_weka_classifier(root, parameters)
    method = method or PulledMethod(NO_SELECTION, ALL, _make_component([root.flow_name], parameters))
    if method.size == ALL and _SELECTION.search(" ".join([method.model.name, *method.model.settings.values()])):
        return PulledMethod(UNIDENTIFIED_SELECTION, AUTO, method.model)
    return method


def _list_pipeline_steps(step: _Step) -> list[_Step]:
    """Flatten nested pipelines. An identifier becomes the prefix of the step's parameters, as in `first__scale`."""
    if not _PIPELINE.fullmatch(step.class_name):
        return [step]
    prefix = f"{step.identifier}__" * bool(step.identifier)
    children = (child._replace(identifier=prefix + child.identifier) for child in _parse_steps(step.flow_name))
    return [leaf for child in children for leaf in _list_pipeline_steps(child)]


def _find_selector_steps(steps: list[_Step]) -> list[_Step]:
    return [
        step
        for step in steps[:-1]
        if _SELECTOR_CLASS.fullmatch(step.class_name) or _SELECTOR_STEP.fullmatch(step.identifier.split("__")[-1])
    ]


def _split_search(root: _Step, parameters: list[Parameter]) -> PulledMethod | None:
    """Split the pipeline of a parameter search, and give the selector and the model each their part of the grid."""
    estimator = next((step for step in _parse_steps(root.flow_name) if step.identifier == "estimator"), None)
    steps = _list_pipeline_steps(_Step("", estimator.flow_name)) if estimator else []
    options = {each.name: each.value for each in parameters if each.flow_name == root.flow_name}
    options.pop("estimator", None)
    try:
        grid = json.loads(options.pop("param_grid", "") or options.pop("param_distributions"))
        grid = dict(grid[0] if isinstance(grid, list) and len(grid) == 1 else grid.items())
    except ValueError, TypeError, KeyError, AttributeError, RecursionError:
        return None
    prefixes = tuple(f"{step.identifier}__" for step in _find_selector_steps(steps))
    # A key that is an identifier replaces the whole step, so the flow's name does not say what ran.
    if grid.keys() & {step.identifier for step in steps} or not (method := _split_pipeline(steps, parameters)):
        return None
    search = {f"{_shorten_name(root.flow_name)}.{name}": value for name, value in options.items()}
    selector_grid = {key: grid.pop(key) for key in list(grid) if key.startswith(prefixes)}

    def add_search(component: Component, part: dict[str, Any]) -> Component:
        if not part:
            return component
        # Step identifiers are omitted, since they differ between otherwise equal pipelines.
        values = sorted([key.partition("__")[2] or key, json.dumps(value)] for key, value in part.items())
        settings = component.settings | search | {f"{_shorten_name(root.flow_name)}.grid": json.dumps(values)}
        return replace(component, label=f"tuned {component.label}", settings=settings)

    size = AUTO if any(key.split("__")[-1] in _SIZE_PARAMETERS for key in selector_grid) else method.size
    return PulledMethod(add_search(method.selector, selector_grid), size, add_search(method.model, grid))


def _split_pipeline(steps: list[_Step], parameters: list[Parameter]) -> PulledMethod | None:
    """The model is every other step, so it equals the same pipeline without its selectors."""
    if not steps:
        return None
    selector_steps = _find_selector_steps(steps)
    model_steps = [step for step in steps if step not in selector_steps]
    model = _make_component([step.flow_name for step in model_steps], _select_parameters(model_steps, parameters))
    if not selector_steps:
        return PulledMethod(NO_SELECTION, ALL, model)
    size, selector_parameters = AUTO, _select_parameters(selector_steps, parameters)
    for parameter in selector_parameters:
        if parameter.flow_name == selector_steps[-1].flow_name and (size := _parse_size(parameter)) != AUTO:
            selector_parameters.remove(parameter)
            break
    return PulledMethod(_make_component([step.flow_name for step in selector_steps], selector_parameters), size, model)


def _parse_size(parameter: Parameter) -> str:
    if parameter.name not in _SIZE_PARAMETERS:
        return AUTO
    try:
        value = json.loads(parameter.value)
        size = str(value / 100 if parameter.name == "percentile" else value)
        resolve_size(size, 1)
    except InputError, ValueError, TypeError:
        return AUTO
    return size


def _split_weka_classifier(root: _Step, parameters: list[Parameter]) -> PulledMethod | None:
    """Weka's plug-in has named components in parentheses, or as in `weka.AttributeSelectedClassifier_Bagging_JRip`."""
    names = [step.flow_name for step in _parse_steps(root.flow_name)]
    parts = names or root.flow_name.split("_")[1:]
    selection = {}  # The evaluator and the search, by their option.
    for option, pattern in (("E", _WEKA_EVALUATOR), ("S", _WEKA_SEARCH)):
        if part := next((part for part in parts if pattern.fullmatch(_shorten_name(part))), None):
            selection[option] = _shorten_name(part)
            parts.remove(part)
    if not parts or (names and len(parts) > 1):
        return None
    selector_parameters, model_parameters, size = [], [], AUTO
    for parameter in parameters:
        if parameter.flow_name == root.flow_name and parameter.name in ("E", "S") and parameter.value.strip():
            selection.setdefault(parameter.name, _shorten_name(parameter.value.split()[0]))
        if parameter.flow_name != root.flow_name and _shorten_name(parameter.flow_name) not in selection.values():
            model_parameters.append(parameter)
        elif (_shorten_name(parameter.flow_name), parameter.name) == ("Ranker", "N"):
            size = parameter.value
        elif "Ranker" in parameter.value and (count := _WEKA_RANKER_COUNT.search(parameter.value)):
            size = count[1]
            selector_parameters.append(parameter._replace(value=parameter.value.replace(count[0], "")))
        elif (parameter.flow_name, parameter.name) != (root.flow_name, "W"):  # W names the model.
            selector_parameters.append(parameter)
    selection = {"E": "CfsSubsetEval", "S": "BestFirst"} | selection  # Weka's defaults.
    selector = _make_component([f"weka.{name}" for name in selection.values()], selector_parameters)
    model = _make_component(parts if names else ["weka." + "_".join(parts)], model_parameters)
    return PulledMethod(selector, size if size.isdecimal() and int(size) else AUTO, model)


def _parse_steps(flow_name: str) -> list[_Step]:
    """Return the components in a name such as `Pipeline(first=A(inner=B),second=C)`."""
    items, depth = [""], 0
    for character in flow_name.partition("(")[2].removesuffix(")"):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    matches = (re.fullmatch(r"(?:([^=(]*)=)?(.+)", item) for item in items)
    return [_Step(match[1] or "", match[2]) for match in matches if match]


def _select_parameters(steps: Iterable[_Step], parameters: list[Parameter]) -> list[Parameter]:
    flow_names = {name for step in steps for name in step.iter_flow_names()}
    return [parameter for parameter in parameters if parameter.flow_name in flow_names]


def _make_component(flow_names: Sequence[str], parameters: Sequence[Parameter]) -> Component:
    settings: dict[str, str] = {}
    for flow_name, name, value in sorted(parameters):
        key = f"{_shorten_name(flow_name)}.{name}"
        settings[f"{flow_name}.{name}" if key in settings else key] = value
    label = "+".join(_make_label(name, parameters) for name in flow_names)
    return Component(label, f"OpenML flow {' + '.join(flow_names)}", settings, is_external=True)


def _make_label(flow_name: str, parameters: Sequence[Parameter]) -> str:
    """Return the class name with its score function or only component, as in `SelectKBest(chi2)` or `RFE(SVC)`."""
    values = (each.value for each in parameters if (each.flow_name, each.name) == (flow_name, "score_func"))
    arguments = [match[1] for value in values if (match := _FUNCTION.search(value))]
    if len(components := _parse_steps(flow_name)) == 1:
        arguments.append(_shorten_name(components[0].flow_name))
    name = flow_name.partition("(")[0].rpartition(".")[2]
    return f"{name}({', '.join(arguments)})" if arguments else name


def _shorten_name(flow_name: str) -> str:
    """Return the class name. Weka's plug-in appends component names to it, which differ between equal wrappers."""
    name = flow_name.partition("(")[0].rpartition(".")[2]
    return name.partition("_")[0] if flow_name.startswith("weka.") else name
