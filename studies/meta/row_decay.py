"""Estimate how gains decay with more training rows: `gain_decay_exponent` in fsmeta/meta/model_profiles.py.

python studies/meta/row_decay.py DATA_DIR   measure on the datasets, and write row-decay.csv
python studies/meta/row_decay.py            estimate the exponents from row-decay.csv

As for a long table, columns are chosen on a sample. The model is then fitted on that sample and on six times the rows.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import fsmeta
from fsmeta.data.splits import Split
from fsmeta.evaluation.fold import Fold
from fsmeta.metrics.bootstrap import draw_family_weights
from fsmeta.results.preparation import DatasetConfig
from fsmeta.results.reader import Results
from fsmeta.validation.protocol import SEED, compute_gain

DIRECTORY = Path(__file__).parent
GAINS_PATH = DIRECTORY / "row-decay.csv"
SAMPLE_ROWS, FULL_ROWS, TEST_ROWS = 1500, 9000, 3000
DATASET_COUNT, MAX_COLUMNS = 16, 12


def measure_gains(source, shuffled_copies, data_directory):
    """Return the gains at both row counts of each model that is advised to drop columns."""
    warnings.simplefilter("ignore")
    limits = {"max_rows": FULL_ROWS + TEST_ROWS, "max_columns": MAX_COLUMNS, "max_classes": 6}
    config = DatasetConfig(
        source=source, in_data_folder=True, task="classification", shuffled_copies=shuffled_copies, **limits
    )
    full_set = config.prepare_dataset(config.load_dataset(data_directory)).table.to_training_set()
    train, test = full_set.splits(1 + FULL_ROWS // TEST_ROWS, SEED)[0]
    sample = train[full_set.task.subsample_indices(full_set.y[train], SAMPLE_ROWS, SEED)]
    folds = {"sample_gain": Fold(full_set, Split(sample, test)), "full_gain": Fold(full_set, Split(train, test))}
    sample_set = folds["sample_gain"].train
    recommendation = fsmeta.recommend(sample_set.columns.to_frame(), sample_set.y, task="classification", measure=False)
    return [
        {"source": source, "shuffled_copies": shuffled_copies, "model": advice.model}
        | {
            name: compute_gain(fold, advice.model, np.flatnonzero(np.isin(full_set.columns.names, advice.columns)))
            for name, fold in folds.items()
        }
        for advice in recommendation.advice
        if advice.selector != "none"
    ]


def write_gains(data_directory):
    datasets = Results(DIRECTORY / "results" / "tall").datasets.query(f"rows_used >= {FULL_ROWS + TEST_ROWS}")
    sources = datasets["source"].sample(DATASET_COUNT, random_state=SEED)
    jobs = (delayed(measure_gains)(source, copies, data_directory) for source in sources for copies in (0, 4))
    rows = [row for batch in Parallel(-1)(jobs) for row in batch]
    pd.DataFrame(rows).to_csv(GAINS_PATH, index=False, float_format="%.4f")


def estimate_exponents(gains):
    """Return each model's mean gains in points, and the exponent with its 95% interval from resampling tables."""
    estimates = {}
    for model, rows in gains.groupby("model"):
        weights = np.vstack([np.ones(len(rows)), draw_family_weights(rows["source"], 1000, SEED)])
        sample_gain, full_gain = (np.maximum(weights @ rows[name], 1e-9) for name in ("sample_gain", "full_gain"))
        exponents = np.clip(np.log(sample_gain / full_gain) / np.log(FULL_ROWS / SAMPLE_ROWS), 0, 1)
        low, high = np.quantile(exponents[1:], [0.025, 0.975])
        means = dict(100 * rows[["sample_gain", "full_gain"]].mean())
        estimates[model] = {"tables": len(rows), **means, "exponent": exponents[0], "low": low, "high": high}
    return pd.DataFrame(estimates).T


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write_gains(Path(sys.argv[1]))
    print(estimate_exponents(pd.read_csv(GAINS_PATH)).round(2))
