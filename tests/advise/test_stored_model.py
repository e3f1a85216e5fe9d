from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fsmeta import InputError, recommend
from fsmeta.meta.dataset import MetaDataset
from fsmeta.meta.inputs import build_inputs
from fsmeta.meta.model import load_model

FORMAT_1 = Path(__file__).with_name("format1")


@pytest.fixture(scope="module")
def meta_features():
    return MetaDataset.load(FORMAT_1).select_model("knn").meta_features


@pytest.fixture
def predictor():
    return load_model(FORMAT_1).predictors["knn"]


def reorder_inputs(inputs, suffix):
    return dict(reversed(inputs.items()))


def insert_input(inputs, suffix):
    return {f"kernel_{suffix}": np.ones_like(next(iter(inputs.values()))), **inputs}


def test_format_1_model_reproduces_forecasts_and_recommends(predictor, meta_features, planted):
    forecast = predictor.make_forecast(meta_features)
    assert (forecast.gain.mean(), forecast.spread.mean()) == pytest.approx((-0.021005, 0.018775), abs=1e-5)
    assert {"c7", "c31"} <= set(recommend(*planted, meta_model=FORMAT_1).primary_advice.columns)


@pytest.mark.parametrize("modify_inputs", [reorder_inputs, insert_input])
def test_reordered_or_added_inputs_do_not_change_forecasts(predictor, meta_features, modify_inputs, monkeypatch):
    def build_modified_inputs(*arguments):
        gains, others = build_inputs(*arguments)
        return modify_inputs(gains, "new_gain"), modify_inputs(others, "new_measure")

    expected_forecast = predictor.make_forecast(meta_features)
    expected_influence = predictor.compute_influence(meta_features, 1)
    monkeypatch.setattr("fsmeta.meta.predictor.build_inputs", build_modified_inputs)
    np.testing.assert_array_equal(predictor.make_forecast(meta_features), expected_forecast)
    assert predictor.compute_influence(meta_features, 1) == expected_influence


def test_unknown_stored_input_is_rejected(predictor, meta_features):
    modified = replace(predictor, trees=predictor.trees.replace(" skewness ", " sparsity "))
    with pytest.raises(InputError, match="unknown input 'sparsity'"):
        modified.make_forecast(meta_features)
