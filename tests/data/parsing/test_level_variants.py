"""Spellings that differ in case or spacing are one level, in files, in DataFrames and at prediction time."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.data.feature_matrix import to_feature_matrix
from fsmeta.data.sources import load, load_with_source_table
from fsmeta.io.options import ReadOptions
from fsmeta.io.writers.output import write_columns

CITIES = ["Lyon", "Lyon", "LYON", "lyon ", "Le Mans", "Le Mans", "le  mans", "Graz"] * 3
FRAME = pd.DataFrame(
    {"city": CITIES, "x": np.arange(24) % 5 / 2, "label": ["No", "no", "NO", "No", "Yes", "Maybe"] * 4}
)


def test_file_variants_are_merged_reported_and_written_unchanged(tmp_path):
    FRAME.to_csv(tmp_path / "in.csv", index=False)
    dataset, table = load_with_source_table(tmp_path / "in.csv")
    assert (dataset.columns.levels[0], dataset.classes) == (["Graz", "Le Mans", "Lyon"], ["Maybe", "No", "Yes"])
    assert dataset.columns.values[:8, 0].tolist() == [2, 2, 2, 2, 1, 1, 1, 0]
    assert "'LYON', 'lyon' as 'Lyon'" in str(dataset.notes) and "'NO', 'no' as 'No'" in str(dataset.notes)
    write_columns(table, FRAME, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").equals(FRAME)
    assert len(load(tmp_path / "in.csv", ReadOptions(categorical=["city"])).columns.levels[0]) == 6


@pytest.mark.parametrize("convert", [lambda X: X, lambda X: X.astype({"city": "category"}), pd.DataFrame.to_numpy])
def test_containers_are_merged_alike(convert):
    X = convert(FRAME[["city", "x"]])
    dataset = build_dataset_from_arrays(X, FRAME.label)
    assert dataset.columns.levels[0] == to_feature_matrix(X).levels[0] == ["Graz", "Le Mans", "Lyon"]
    assert "as 'Lyon'" in str(dataset.notes)


@pytest.mark.parametrize(
    ("names", "expected_count"),
    [
        (["AA", "Aa", "aa"], 3),
        (["AA", "aa", "BB", "bb", "AA "], 4),
        (["AaBb", "AABB", "aabb"], 3),
        (["hid", "hId", "mW", "MW"], 4),
        (["a", "A", "b", "B", "c"], 5),
        (["M", "m", "F", "f", "X"], 3),
        (["NY", "ny", "CA"], 2),
        (["McDonald", "MCDONALD", "Straße", "STRASSE"], 2),
    ],
)
def test_case_is_significant_only_in_codes(names, expected_count):
    assert len(to_feature_matrix(pd.DataFrame({"x": names})).levels[0]) == expected_count


def test_new_rows_match_fitted_levels():
    X = pd.DataFrame({"city": ["LYON", " graz", "Rome", None], "genotype": ["aa", "AA", "Aa ", "Aa"]})
    features = to_feature_matrix(X, {0: ["Graz", "Lyon"], 1: ["AA", "Aa"]})
    np.testing.assert_array_equal(features.values.T, [[1, 0, 2, np.nan], [2, 0, 1, 1]])
