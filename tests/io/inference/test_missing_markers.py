from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fsmeta.io.options import ReadOptions
from fsmeta.io.source_table import read_source_table


def read_missing_mask(path, markers, **options):
    notes = []
    frame = read_source_table(path, ["x"], ReadOptions(missing=markers, **options), notes).frame
    return frame["x"].isna().tolist(), notes


@pytest.mark.parametrize("categorical", [[], ["x"]])
@pytest.mark.parametrize("marker", ["-200", "-200.0", "-200,0"])
@pytest.mark.parametrize("cells", [("-200.0", "-2e2", "-20.5"), ("-200,0", "-200", "-200,5")])
def test_marker_matches_text_by_value(tmp_path, cells, marker, categorical):
    (tmp_path / "t.csv").write_text("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    assert read_missing_mask(tmp_path / "t.csv", [marker], categorical=categorical) == ([True, True, False], [])


@pytest.mark.parametrize(
    "values",
    [
        np.array([-999.9, 1], dtype="float32"),
        pd.Categorical([-999.9, 1]),
        ["-999.90", "a"],
        [Decimal("-999.90"), Decimal(1)],
        pd.array([-200, 1], dtype="Int16"),
    ],
)
def test_marker_matches_stored_types_by_value(tmp_path, values):
    pd.DataFrame({"x": values, "y": [True, None]}).to_parquet(tmp_path / "t.parquet")
    assert read_missing_mask(tmp_path / "t.parquet", ["-999,9", "-200.0"])[0] == [True, False]


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel"])
def test_marker_that_matches_nothing_is_reported(tmp_path, writer):
    path = tmp_path / "t.xlsx"
    getattr(pd.DataFrame({"x": [-200.0, 1.5], "y": ["refused", "a"]}), writer)(path, index=False)
    expected = [True, False], ["No cell matches --missing '-99', 'none'."]
    assert read_missing_mask(path, ["-200", "-99", "refused", "none"]) == expected
