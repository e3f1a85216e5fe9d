"""Tests that the study files match the protocols of the papers."""

from pathlib import Path

import pandas as pd
import pytest

from fsmeta import selectors
from fsmeta.bench import read_study
from fsmeta.bench.methods import MethodGrid
from fsmeta.models.catalogue import POST_2016

STUDIES = Path(__file__).parents[2] / "studies"
CATALOGUE = pd.read_csv(STUDIES / "catalogue.csv", index_col="name")
THESIS = read_study(STUDIES / "thesis-as-published" / "study.toml")


def test_thesis_selectors_and_datasets_match_publication(shared):
    published = pd.read_csv(shared / "papers" / "thesis-results.csv")["selector"]
    assert {entry.label for entry in THESIS.selectors} == {*published, "random"} - {"none"}
    names = pd.read_csv(shared / "papers" / "thesis-datasets.csv")["name"]
    assert sorted(dataset.source for dataset in THESIS.datasets) == sorted(names)


def test_grids_are_complete_and_control_matches_largest():
    grid_sizes = {
        method.selector.label: len(method.selector.settings) for method in MethodGrid(THESIS, STUDIES).methods
    }
    grids = {"forest": 64, "adaboost": 25, "tree": 16, "svm": 6, "perceptron": 4}
    expected = grids | {f"{name}-rfe": count for name, count in grids.items()}
    expected |= {"random": 64, "lasso": 6, "lasso-lars": 6, "relieff": 4}
    assert len(grid_sizes) == 33
    assert {name: count for name, count in grid_sizes.items() if count > 1} == expected


def test_control_seeds_select_different_columns():
    seeds = next(entry for entry in THESIS.selectors if entry.name == "random").grid["random_state"]
    X, y = [[row * column for column in range(1, 41)] for row in range(4)], [0, 1, 0, 1]
    subsets = {tuple(selectors.make("random", random_state=seed).fit(X, y).get_support()) for seed in seeds}
    assert len(subsets) == 64


def test_thesis_studies_differ_only_in_tuning():
    nested = read_study(STUDIES / "thesis-nested" / "study.toml")
    assert (THESIS.tuning.protocol, nested.tuning.protocol) == ("best-on-test-fold", "nested")
    differing_keys = {"name": True, "description": True, "tuning": {"protocol"}}
    assert THESIS.model_dump(exclude=differing_keys) == nested.model_dump(exclude=differing_keys)


def test_post2016_datasets_follow_selection_rule():
    binary = CATALOGUE[CATALOGUE["classes"] == 2]
    others = CATALOGUE[~CATALOGUE["family"].isin(binary["family"])].sort_values("sha256").drop_duplicates("family")
    listed = [dataset.source for dataset in read_study(STUDIES / "post2016" / "study.toml").datasets]
    assert len(listed) == 394
    assert set(listed) == {*binary.index, *others.index[:30]}


@pytest.mark.parametrize("name", ["study.toml", "openml.toml"])
def test_post2016_studies_use_cfs_and_twelve_classifiers(name):
    study = read_study(STUDIES / "post2016" / name)
    assert [entry.name for entry in study.selectors] == ["cfs"]
    assert tuple(entry.name for entry in study.models) == POST_2016
