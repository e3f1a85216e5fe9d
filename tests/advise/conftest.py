import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def planted():
    """Return X and y, where two of 40 columns determine y."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 40)).round(4)).add_prefix("c")
    return X, pd.Series(np.where(X["c7"] + X["c31"] + 0.3 * rng.normal(size=300) > 0, "yes", "no"), name="label")


@pytest.fixture
def planted_csv(planted, tmp_path):
    X, y = planted
    X.assign(label=y).to_csv(tmp_path / "my table.csv", index=False)
    return tmp_path / "my table.csv"
