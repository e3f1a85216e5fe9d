"""Noise columns, and the rates at which selectors pick them."""

import numpy as np
import pandas as pd
import pytest

from fsmeta.bench import Results
from fsmeta.data.build import build_dataset_from_arrays
from fsmeta.report import Benchmark, print_summary
from fsmeta.report.noise import compute_pick_rates
from fsmeta.results.noise import add_noise_columns


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    X = pd.DataFrame({"a": a, "b": a + 0.3 * rng.normal(size=2000), "c": rng.choice(["x", "y", None], 2000)})
    return build_dataset_from_arrays(X, a + rng.normal(size=2000))


def test_each_kind_has_its_dependence_structure(dataset):
    padded, kinds, _ = add_noise_columns(dataset, {"shuffled": 2, "redundant": 1, "correlated": 1}, seed=0)
    frame, original = padded.columns.to_frame(), dataset.columns.to_frame()
    assert pd.Series(kinds).value_counts().to_dict() == {"shuffled": 6, "original": 3, "redundant": 3, "correlated": 3}
    assert all(kind in name or kind == "original" for name, kind in zip(frame, kinds, strict=True))
    assert kinds[:3] != ["original"] * 3
    pd.testing.assert_frame_equal(frame[["a", "b", "c"]], original)
    assert (
        frame["c (shuffled 2)"].value_counts(dropna=False).to_dict() == frame["c"].value_counts(dropna=False).to_dict()
    )
    correlations = frame.assign(y=dataset.y).corr(numeric_only=True)
    for first, second, expected in (
        ("a (shuffled 1)", "b (shuffled 1)", 0),
        ("a (shuffled 1)", "a (shuffled 2)", 0),
        ("a (shuffled 1)", "y", 0),
        ("a (correlated 1)", "b (correlated 1)", correlations.at["a", "b"]),
        ("a (correlated 1)", "y", 0),
        ("a (redundant 1)", "a", 0.8),
    ):
        assert correlations.at[first, second] == pytest.approx(expected, abs=0.07)


def test_fractional_count_rounds_up(dataset):
    assert add_noise_columns(dataset, {"shuffled": 0.5}, seed=0)[1].count("shuffled") == 2


def test_report_gives_pick_rates(run_bench, data_directory, output_directory, capsys):
    run_bench(datasets=["large"], prepare={"shuffled_copies": 3, "correlated_copies": 1})
    assert Results(output_directory).reopen("large", data_directory).table.columns.width == 40
    rates = compute_pick_rates(Benchmark.read(output_directory))
    assert rates.loc["anova"].to_dict() == {"original": 0.25, "shuffled": 0, "correlated": 0, "noise_fraction": 0}
    assert rates.loc["none"].tolist() == pytest.approx([1, 1, 1, 0.8])
    print_summary(output_directory)
    assert "Shuffled" in capsys.readouterr().out
