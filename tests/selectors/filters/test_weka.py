"""Compare with Weka 3.9.7's results on the reference datasets."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from fsmeta.selectors import make
from fsmeta.selectors.base import make_training_set
from fsmeta.selectors.filters.mdl import get_discretization


@pytest.fixture(scope="module")
def references(shared):
    found = []
    for name, weka in json.loads((shared / "peers/weka-reference.json").read_text())["datasets"].items():
        path = shared / f"corpus/data/{name}.parquet"
        assert hashlib.sha256(path.read_bytes()).hexdigest() == weka["sha256"]
        frame = pd.read_parquet(path)
        X = frame[weka["columns"]].astype(dict.fromkeys(weka["nominal"], "category"))
        found.append((name, make_training_set(X, frame["class"]), weka))
    assert len(found) == 37
    return found


@pytest.mark.parametrize("selector", ["info-gain", "gain-ratio", "symmetrical-uncertainty", "relieff"])
def test_scores_match_weka(references, selector):
    for name, training_set, weka in references:
        if (expected := weka[selector.replace("-", "_")]) is not None:
            scores = make(selector).rank_columns(training_set, [1]).scores
            np.testing.assert_allclose(
                scores, np.where(training_set.constant, 0, expected), rtol=0, atol=1e-9, err_msg=name
            )


@pytest.mark.parametrize(("local", "key"), [(True, "subset"), (False, "subset_no_local")])
def test_cfs_subsets_match_weka(references, local, key):
    for name, training_set, weka in references:
        kept = (
            make("cfs", locally_predictive=local)
            .rank_columns(training_set, [training_set.width])
            .get_subset(training_set.width)
        )
        assert [weka["columns"][column] for column in kept] == weka["cfs"][key], name


def test_mdl_cuts_match_weka(references):
    checked = 0
    for name, training_set, weka in references:
        for column_name, expected in (weka.get("mdl_cuts") or {}).items():
            column = weka["columns"].index(column_name)
            values, codes = training_set.columns.values[:, column], get_discretization(training_set).codes[column]
            above = range(1, get_discretization(training_set).n_bins[column])
            cuts = [(values[codes == code - 1].max() + values[codes == code].min()) / 2 for code in above]
            assert cuts == pytest.approx(expected or [], abs=1e-9), (name, column_name)
            checked += 1
    assert checked > 50
