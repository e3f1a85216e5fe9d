"""Compute the paper's 40 meta-features on each dataset of the study. Only this script needs the datasets."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fsmeta.bench import Results
from fsmeta.data.dataset import Dataset
from fsmeta.data.splits import sample_stratified_indices
from fsmeta.meta.features.post2016 import compute_post2016_features
from fsmeta.results.preparation import DatasetConfig

STUDY_DIRECTORY = Path(__file__).parent


def iter_samples(results: Results, dataset: pd.Series, data: Path | None) -> Iterator[tuple[str, Dataset]]:
    """Yield the scored rows and, if `max_rows` excluded at least as many, an equally large sample of the others."""
    scored = results.reopen(dataset["name"], data).table
    yield "scored", scored
    if dataset["rows"] >= 2 * dataset["rows_used"]:
        uncapped = results.study["prepare"] | {"max_rows": None, "task": "classification", "no_group": True}
        config = DatasetConfig(**uncapped, source=dataset["source"], in_data_folder=data is not None, seed=results.seed)
        full_dataset = config.prepare_dataset(config.load_dataset(data)).table
        unscored_indices = np.flatnonzero(~np.isin(full_dataset.source_rows, scored.source_rows))
        yield (
            "other",
            full_dataset.take_rows(
                unscored_indices[
                    sample_stratified_indices(full_dataset.y[unscored_indices], len(scored.y), results.seed)
                ]
            ),
        )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the data directory passed to fsmeta bench")
    parser.add_argument("--results", type=Path, default=STUDY_DIRECTORY / "results")
    parser.add_argument("--out", type=Path, default=STUDY_DIRECTORY / "analysis")
    options = parser.parse_args(arguments)

    results = Results(options.results)
    rows = [
        {"measured_on": measured_on, "dataset": dataset["name"]}
        | compute_post2016_features(sample.to_training_set(), results.seed)
        for _, dataset in results.datasets.query("status == 'ok'").iterrows()
        for measured_on, sample in iter_samples(results, dataset, options.data)
    ]
    options.out.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(options.out / "meta-features.csv", index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
