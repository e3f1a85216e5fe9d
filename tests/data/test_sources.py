import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fsmeta import FsmetaWarning
from fsmeta.data import read_frame


@pytest.mark.parametrize("return_groups", [False, True])
def test_read_frame_warns_of_an_inferred_time_order(tmp_path, return_groups):
    series = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(3, 600)))
    frame = pd.DataFrame(series.T, columns=["a", "b", "y"]).assign(date=pd.date_range("2020", periods=600))
    frame.to_parquet(tmp_path / "t.parquet")
    with pytest.warns(FsmetaWarning, match="'date' is the time column"):
        read_frame(tmp_path / "t.parquet", return_groups=return_groups)
