import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from fsmeta import InputError, load_results
from fsmeta.io.options import ReadOptions
from fsmeta.report import Benchmark
from fsmeta.report.recovery import compute_recovery
from fsmeta.results.sources import load_source


def test_declared_columns_give_recall_and_precision(run_bench, output_directory, cli):
    dataset = {"source": "large", "relevant": ["c2", "c5"], "redundant": ["c0"], "redundant_copies": 1}
    run_bench(datasets=[dataset, "small"], selectors=["anova", "random"], sizes=[5])
    rates = compute_recovery(Benchmark.read(output_directory))
    keys = ["recall", "precision", "redundant", "irrelevant", "datasets"]
    assert rates.loc["none", keys].tolist() == [1, 2 / 16, 4 / 16, 10 / 16, 1]
    subsets = load_results(output_directory).query("dataset == 'large' and selector == 'random'")["columns"]
    hit_count = np.mean([len({"c2", "c5"} & {*subset}) for subset in subsets])
    assert rates.loc["random", keys[:2]].tolist() == pytest.approx([hit_count / 2, hit_count / 5])
    assert rates.at["anova", "recall"] == 1
    assert "Precision" in cli("report", output_directory, "--summary-only").out


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"source": "small", "relevant": ["c22"]}, "Did you mean 'c2'"),
        ({"source": "small", "redundant": ["c2"]}, "must declare its `relevant`"),
        ({"source": "small", "relevant": ["c2"], "redundant": ["c2"]}, "both relevant and redundant"),
        ({"source": "synthetic:liner"}, "Did you mean 'linear'"),
        ({"source": "synthetic:linear:x"}, "non-negative integer"),
    ],
)
def test_invalid_ground_truth_is_rejected(run_bench, dataset, message):
    with pytest.raises(InputError, match=message):
        run_bench(datasets=[dataset])


@pytest.mark.parametrize("kind", ["linear", "redundant"])
def test_least_squares_finds_the_columns_that_a_generator_declares(kind):
    dataset = load_source(f"synthetic:{kind}:3", ReadOptions(task="regression"), None)
    order = np.argsort(-abs(LinearRegression().fit(dataset.columns.values, dataset.y).coef_))
    relevant = dataset.origin["relevant"]
    assert {dataset.columns.names[index] for index in order[: len(relevant)]} == {*relevant}
    assert dataset.checksum != load_source(f"synthetic:{kind}", ReadOptions(task="regression"), None).checksum


def test_generators_expose_the_weaknesses_of_a_univariate_filter(run_bench, output_directory):
    run_bench(datasets=["synthetic:interacting"], selectors=["anova", "relieff"], sizes=[6])
    recall = compute_recovery(Benchmark.read(output_directory))["recall"]
    assert recall["anova"] < 0.6 < recall["relieff"]
    run_bench(datasets=["synthetic:redundant"], sizes=[5])
    assert compute_recovery(Benchmark.read(output_directory)).at["anova", "redundant"] > 0.5
