import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fsmeta
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.selection.saved import build_selection
from fsmeta.data.selection.summaries import summarize_columns


@pytest.fixture
def save_and_load(tmp_path):
    def load_selector(X, y, columns):
        dataset = build_dataset_from_arrays(X, y)
        selection = build_selection(dataset.take_rows(np.arange(0)), summarize_columns(dataset), columns, "anova")
        selection.save_to(tmp_path / "selection.json")
        selector = fsmeta.load_selection(str(tmp_path / "selection.json"))
        assert selector.selection == selection
        return selector

    return load_selector


def test_frames_are_matched_by_name_and_keep_their_types(planted, save_and_load):
    X, y = planted
    X = X.assign(city=pd.Categorical(["Lyon", "Nice", "Paris"] * 100))
    selector, expected = save_and_load(X, y, ["c7", "city"]), X[["c7", "city"]]
    shuffled = X.iloc[:, ::-1].rename(columns=str.upper)
    pd.testing.assert_frame_equal(selector.transform(shuffled), expected)
    assert selector.transform(pl.from_pandas(shuffled)).equals(pl.from_pandas(expected))
    assert selector.transform(pa.table(shuffled)).column_names == selector.get_feature_names_out().tolist()
    converted = clone(selector.set_output(transform="pandas")).transform(pl.from_pandas(X))
    pd.testing.assert_frame_equal(converted, expected, check_categorical=False)
    assert selector.set_output(transform="polars").transform(X).equals(pl.from_pandas(expected))
    with pytest.raises(fsmeta.InputError, match="lacks these selected columns: 'city'"):
        selector.transform(X.drop(columns="city"))
    with pytest.raises(fsmeta.InputError, match="no column names"):
        selector.transform(X.to_numpy())


def test_arrays_are_matched_by_position(planted, save_and_load):
    X, y = planted[0].to_numpy(), planted[1]
    selector = save_and_load(X, y, ["x7", "x31"])
    for container in (X, X.tolist(), pd.DataFrame(X)):
        np.testing.assert_array_equal(selector.transform(container), X[:, [7, 31]])
    np.testing.assert_array_equal(selector.transform(sparse.coo_array(X)).toarray(), X[:, [7, 31]])
    with pytest.raises(fsmeta.InputError, match="39 columns"):
        selector.transform(X[:, 1:])


def test_pipeline_scores_as_the_saved_columns_do(planted, save_and_load):
    X, y = planted
    pipeline = make_pipeline(save_and_load(X, y, ["c7", "c31"]), LogisticRegression())
    expected = cross_val_score(LogisticRegression(), X[["c7", "c31"]], y)
    np.testing.assert_array_equal(cross_val_score(pipeline, X, y), expected)
    assert pipeline.fit(X, y)[:-1].get_feature_names_out().tolist() == ["c7", "c31"]
    with pytest.warns(fsmeta.FsmetaWarning, match="'c7' has shifted"):
        pipeline.predict(X.assign(c7=X["c7"] + 1))
