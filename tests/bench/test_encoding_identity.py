import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fsmeta.data.plain_features import PlainFeatures
from fsmeta.openml.pipeline import BenchmarkPipeline
from fsmeta.results.preparation import DatasetConfig, get_stored_encoding
from fsmeta.results.reopening import reopen_dataset


def make_table(kind):
    table = pd.DataFrame(np.random.default_rng(0).normal(30, 4, size=(200, 3)).round(2), columns=["a", "b", "y"])
    match kind:
        case "missing":
            table.loc[table["y"] > 33, "a"] = np.nan
        case "outlier":
            table.loc[0, "a"] = 5000
        case "outage":
            table.loc[::10, ["a", "y"]] = -200
    return table


@pytest.mark.parametrize("kind", ["ordinary", "missing", "outlier", "outage"])
def test_only_affected_tables_get_a_new_key_and_both_reopen(kind, tmp_path):
    make_table(kind).to_csv(path := tmp_path / "table.csv", index=False)
    configs = DatasetConfig(source=str(path)), DatasetConfig(source=str(path), encoding_method="plain")
    robust, plain = (config.prepare_dataset(config.load_dataset(None)) for config in configs)
    np.testing.assert_array_equal(plain.table.columns.values, make_table(kind)[["a", "b"]])
    assert plain.key == plain.content_key
    assert (robust.key == plain.key) == (kind == "ordinary")
    for prepared in (robust, plain):  # The configurations that 0.2.0 stored have no `encoding_method`.
        record = pd.Series(prepared.to_record() | {"name": "table"})
        reopened = reopen_dataset(configs[0], record, None)
        assert (reopened.key, type(reopened.table.columns)) == (prepared.key, type(prepared.table.columns))
        assert (get_stored_encoding(record) == "plain") == isinstance(prepared.table.columns, PlainFeatures)


def test_flow_without_the_parameter_keeps_the_plain_encoding():
    X = make_table("missing")
    y, pipeline = X.pop("y"), BenchmarkPipeline(model="linear", task="regression")
    expected = make_pipeline(SimpleImputer(), StandardScaler(), Ridge()).fit(X, y).predict(X)
    assert pipeline.fit(X, y).predict(X) == pytest.approx(expected)
    assert pipeline.set_params(encoding_method="robust").fit(X, y).score(X, y) > 0.4


def test_results_from_before_group_screening_are_computed_again_and_reopen(tmp_path):
    make_table("ordinary").assign(site=np.arange(200) // 5).to_csv(path := tmp_path / "table.csv", index=False)
    config = DatasetConfig(source=str(path), read={"group": "site"})
    prepared = config.prepare_dataset(config.load_dataset(None))
    assert prepared.key != prepared.content_key
    record = pd.Series(prepared.to_record() | {"name": "table", "data_key": prepared.content_key})
    assert reopen_dataset(config, record, None).content_key == prepared.content_key


def test_results_with_a_feature_that_is_now_a_key_reopen(tmp_path):
    keys = np.random.default_rng(0).permutation(900)[:200] + 5000
    make_table("ordinary").assign(PID=keys).to_csv(path := tmp_path / "table.csv", index=False)
    stored = DatasetConfig(source=str(path), read={"keep": ["PID"]})
    record = pd.Series(stored.prepare_dataset(stored.load_dataset(None)).to_record() | {"name": "table"})
    assert "PID" in reopen_dataset(DatasetConfig(source=str(path)), record, None).table.columns.names
