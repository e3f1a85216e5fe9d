"""The public docstrings match the code, their examples run, and the generated pages are current."""

import contextlib
import dataclasses
import doctest
import inspect
import re
from annotationlib import Format
from pkgutil import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.datasets import load_iris

import fsmeta
from docs.generate import PAGES, REFERENCE_DIRECTORY
from fsmeta.selectors import Selector, registry

API_PAGE = (REFERENCE_DIRECTORY / "api.md").read_text(encoding="utf-8")
METHODS_BY_PATH = {
    path: re.findall(r"\w+", members)
    for path, members in re.findall(r"::: (\S+)(?:\n .*{members: \[(.*?)])?", API_PAGE)
}
SELECTOR_PATHS = {entry.path.replace(":", ".") for entry in registry.built_in.values()}
RELEVANT_SELECTOR = "fsmeta.selectors.relevance.discovery.RelevantSelector"  # The example of `make` shows it.


def list_documented_names(documented, section):
    entries = NumpyDocString(inspect.getdoc(documented))[section]
    return {name.strip(" *") for entry in entries for name in entry.name.split(",")}


def list_parameter_names(function):
    return inspect.signature(function, annotation_format=Format.STRING).parameters.keys() - {"self"}


def run_examples(path, directory):
    test = doctest.DocTestParser().get_doctest(resolve_name(path).__doc__, {}, path, None, 0)
    report = []
    with contextlib.chdir(directory):
        result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert result.attempted and not result.failed, "".join(report) or f"{path} has no example."


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A directory with the `results` that other examples read."""
    directory = tmp_path_factory.mktemp("examples")
    run_examples("fsmeta.bench.run_study", directory)
    return directory


@pytest.mark.parametrize("path", [path for path in METHODS_BY_PATH if path != RELEVANT_SELECTOR])
def test_example_gives_documented_output(path, example_directory):
    if path.endswith("ScikitFeature"):
        pytest.importorskip("skfeature")
    run_examples(path, example_directory)


@pytest.mark.parametrize("package", ["", ".advise", ".bench", ".data", ".report", ".selectors"])
def test_reference_covers_exports(package):
    module = resolve_name(f"fsmeta{package}")
    exports = {value for name in module.__all__ if callable(value := getattr(module, name))}
    assert exports and exports <= set(map(resolve_name, METHODS_BY_PATH))


def test_reference_covers_built_in_selectors():
    assert METHODS_BY_PATH.keys() >= SELECTOR_PATHS


@pytest.mark.parametrize("path", METHODS_BY_PATH)
def test_docstring_matches_signature(path):
    documented = resolve_name(path)
    parameters, attributes = (list_documented_names(documented, name) for name in ("Parameters", "Attributes"))
    if path in SELECTOR_PATHS:
        assert parameters | list_parameter_names(Selector) == list_parameter_names(documented)
        assert attributes <= list_documented_names(Selector, "Attributes")
    elif documented is fsmeta.Recommendation:  # Only some of its fields are public.
        assert attributes <= {*list_parameter_names(documented), *dir(documented)}
    elif dataclasses.is_dataclass(documented) and not parameters:
        assert attributes == list_parameter_names(documented)
    elif documented not in (fsmeta.InputError, fsmeta.FsmetaWarning):
        assert parameters == list_parameter_names(documented)
    for method in (getattr(documented, name) for name in METHODS_BY_PATH[path]):
        assert list_documented_names(method, "Parameters") in (set(), list_parameter_names(method))


@pytest.mark.parametrize(
    "path", ["fsmeta.AutoSelector", "fsmeta.data.encoding.Encoder", "fsmeta.selectors.filters.univariate.Anova"]
)
def test_fit_sets_documented_attributes(path):
    estimator_class = resolve_name(path)
    attributes = list_documented_names(estimator_class, "Attributes")
    assert attributes and attributes <= vars(estimator_class().fit(*load_iris(return_X_y=True))).keys()


@pytest.mark.parametrize("name", PAGES)
def test_generated_page_is_current(name):
    stored = (REFERENCE_DIRECTORY / name).read_text(encoding="utf-8")
    assert stored == PAGES[name](), "Run `python docs/generate.py`."
