"""Registries, plug-ins, and the commands `list` and `check`."""

import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE, SelectFpr, SelectKBest, VarianceThreshold, chi2
from sklearn.tree import DecisionTreeClassifier

from fsmeta import InputError, models, recommend, selectors
from fsmeta.bench import Plan, Study
from fsmeta.registry import PluginSourceBundle, Registry, plugins, resolve_formulas
from fsmeta.registry.listing import format_markdown_table
from fsmeta.selectors.fit_input import make_training_set

WINE = load_wine(return_X_y=True)
SPREAD = """
from sklearn.base import BaseEstimator
from spread_helper import SIGN

class Spread(BaseEstimator):
    grid = {"power": [1, 2]}

    def __init__(self, power=1):
        self.power = power

    def fit(self, X, y):
        self.scores_ = SIGN * X.std(axis=0) ** self.power
        return self
"""


@pytest.fixture
def plugin_directory(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SPREAD)
    (tmp_path / "spread_helper.py").write_text("SIGN = +1")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def select_indices(name, **settings):
    return selectors.make(name, **settings).fit(*WINE).get_support(indices=True).tolist()


def test_shape_formulas_are_resolved():
    settings = {
        "a": "M/4",
        "b": "0.2N",
        "c": "sqrt(N)",
        "d": "0.01 * N",
        "min_samples_split": "M/80",
        "e": "sqrt",
        "f": "M/0",
    }
    assert list(resolve_formulas(settings, 90, 35).values()) == [22, 7, 5, 1, 2, "sqrt", "M/0"]
    assert selectors.make("relieff", n_neighbors="M/40").fit(*WINE).scores_.tolist() == (
        selectors.make("relieff", n_neighbors=4).fit(*WINE).scores_.tolist()
    )


@pytest.mark.parametrize("name", ["mine.py:Spread", "mine:Spread"])
def test_editing_a_standalone_file_or_its_import_takes_effect_immediately(plugin_directory, name):
    registry = selectors.registry
    before = registry.compute_fingerprint(name), registry.compute_fingerprint("stability", {"selector": name})
    assert (select_indices(name, k=1, power=2), registry.get_grid(name)) == ([12], {"power": [1, 2]})
    assert not registry.is_rebuildable(name) and not registry.is_rebuildable("merged", {"members": ["anova", name]})

    (plugin_directory / "mine.py").write_bytes(b"\xef\xbb\xbf" + SPREAD.replace("\n", "\r\n").encode())
    assert registry.compute_fingerprint(name) == before[0]
    (plugin_directory / "spread_helper.py").write_text("SIGN = -1")
    assert select_indices(name, k=1) == [7]
    assert (
        registry.compute_fingerprint(name) != before[0]
        and registry.compute_fingerprint("stability", {"selector": name}) != before[1]
    )


def test_source_bundle_loads_without_the_files(plugin_directory, monkeypatch):
    (plugin_directory / "elsewhere").mkdir()
    monkeypatch.chdir(plugin_directory / "elsewhere")
    bundle = PluginSourceBundle.from_specs([{"name": "mine.py:Spread"}, "anova"], plugin_directory)
    fingerprint = selectors.registry.compute_fingerprint(f"{plugin_directory}/mine.py:Spread")
    for file in plugin_directory.glob("*.py"):
        file.unlink()
    monkeypatch.setattr(plugins, "_loaded_modules", {})
    monkeypatch.delitem(sys.modules, "spread_helper", raising=False)
    with PluginSourceBundle(json.loads(json.dumps(bundle.files))).install_sources():
        assert select_indices("mine.py:Spread", k=1) == [12]
        assert selectors.registry.compute_fingerprint("mine.py:Spread") == fingerprint
    assert not selectors.registry.is_rebuildable("mine.py:Spread")


def test_planning_a_study_does_not_pin_the_code_of_its_plugins(plugin_directory, monkeypatch):
    (plugin_directory / "elsewhere").mkdir()
    monkeypatch.chdir(plugin_directory / "elsewhere")
    plan = Plan(Study(datasets=["sklearn:wine"], selectors=["mine.py:Spread"], models=["knn"]), plugin_directory)
    with pytest.raises(InputError, match=r"mine\.py does not exist"):
        select_indices("mine.py:Spread", k=1)

    monkeypatch.chdir(plugin_directory)
    (plugin_directory / "spread_helper.py").write_text("SIGN = -1")
    assert select_indices("mine.py:Spread", k=1) == [7]
    with plan.get_method_grid("classification").plugin_sources.install_sources():
        assert select_indices("mine.py:Spread", k=1) == [12]


def test_entry_point_of_installed_package_is_registered(plugin_directory, monkeypatch):
    site = plugin_directory / "site"
    (site / "lab-1.0.dist-info").mkdir(parents=True)
    (site / "lab-1.0.dist-info/METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (site / "lab-1.0.dist-info/entry_points.txt").write_text(
        "[fsmeta.selectors]\nlab = lab_code:Mine\nanova = lab_code:Mine"
    )
    (site / "lab_code").mkdir()
    (site / "lab_code/__init__.py").write_text("from sklearn.feature_selection import SelectKBest as Mine")
    monkeypatch.syspath_prepend(site)
    registry = Registry("selector", selectors.registry.built_in)
    monkeypatch.setattr(selectors.registry, "entries", registry.entries)
    assert select_indices("lab", k=3) == select_indices("anova", k=3)
    assert registry.is_rebuildable("lab") and registry.get_entry("anova").family == "filter"
    before = registry.compute_fingerprint("lab")
    (site / "lab_code/other.py").write_text("")
    assert registry.compute_fingerprint("lab") != before


def test_built_in_fingerprint_depends_on_version_but_not_import_path():
    entry = selectors.registry.get_entry("tree")
    fingerprints = [
        Registry("selector", {"a": variant}).compute_fingerprint("a")
        for variant in (entry, replace(entry, path="b:C"), replace(entry, version=9))
    ]
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize(
    ("name", "settings", "reference"),
    [
        ("SelectKBest", {"k": 4, "score_func": "sklearn.feature_selection:chi2"}, SelectKBest(chi2, k=4)),
        ("RFE", {"k": 4, "estimator": "tree"}, RFE(DecisionTreeClassifier(random_state=0), n_features_to_select=4)),
        ("SelectFpr", {"alpha": 1e-25}, SelectFpr(alpha=1e-25)),
        ("VarianceThreshold", {"threshold": 1.0}, VarianceThreshold(1.0)),
    ],
)
def test_adapted_sklearn_selectors_match_the_originals(name, settings, reference):
    assert (
        select_indices(f"sklearn.feature_selection:{name}", **settings)
        == reference.fit(*WINE).get_support(indices=True).tolist()
    )


def test_adapted_selector_size_counts_original_columns():
    y = np.arange(90) % 3
    table = pd.DataFrame({"city": np.array(list("abc"))[y], "noise": np.arange(90) % 7, "weak": y + np.arange(90) % 5})
    selector = selectors.make("sklearn.feature_selection:RFE", estimator="logistic")
    assert not selector.nests
    assert selector.rank_columns(make_training_set(table, y), [2]).get_subset(2).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "absent.py:A", "absent.py does not exist"),
        ("class A(:", "bad.py:A", "not valid Python"),
        ("import no_such_module", "bad.py:A", "No module named 'no_such_module'"),
        ("", "bad.py:A", "has no attribute 'A'"),
        ("class A: pass", "bad.py:A", "not a scikit-learn estimator"),
        ("", "sklearn.feature_selection:RFE", "missing 1 required positional argument: 'estimator'"),
        ("", "mrmrr", "Did you mean 'mrmr'"),
    ],
)
def test_check_reports_load_errors(plugin_directory, cli, text, name, message):
    (plugin_directory / "bad.py").write_text(text)
    result = cli("check", name)
    assert result.status == 2 and message in result.err


def test_check_fails_a_selector_with_inverted_scores(plugin_directory, cli):
    assert cli("check", "mine.py:Spread", "--settings", "power = 2").status == 0
    result = cli("check", "mine.py:Spread", "--settings", "power = -1")
    assert result.status == 1 and result.out.count("FAILED") == 1 and "Do higher scores mean better?" in result.out


def test_check_fails_a_classifier_at_chance_level(cli):
    result = cli("check", "sklearn.dummy:DummyClassifier")
    assert result.status == 1 and "FAILED  Learns" in result.out and "The model" in result.out


@pytest.mark.parametrize("function", [models.make, lambda name: recommend(*WINE, name)])
def test_missing_extra_error_includes_the_install_command(function):
    command = r'weka-like.* pip install "river[^"]*" "wittgenstein[^"]*"$'
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=command):
        patch.setitem(sys.modules, "wittgenstein", None)
        function("jrip")


@pytest.mark.parametrize(("kind", "registry"), [("selectors", selectors.registry), ("models", models.registry)])
def test_list_command_matches_registry(cli, kind, registry):
    assert [line.split()[0] for line in cli("list", kind).out.splitlines()] == list(registry.entries)
    assert [row["name"] for row in json.loads(cli("list", kind, "--json").out)] == list(registry.entries)
    assert cli("list", kind, "--markdown").out.startswith(format_markdown_table(registry.built_in))
