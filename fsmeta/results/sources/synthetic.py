"""The source `synthetic:KIND` or `synthetic:KIND:SEED`: generated tables whose relevant columns are known."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.build import build_dataset
from fsmeta.data.dataset import Dataset
from fsmeta.data.tasks import CLASSIFICATION, get_task
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.io.options import ReadOptions

SCHEME = "synthetic"
ROW_COUNT, COLUMN_COUNT = 500, 50
TARGET_NOISE = 0.5  # The standard deviation of the noise on a signal of unit variance.
COPY_NOISE = 0.5  # Likewise, on a redundant copy.


class _Generator(NamedTuple):
    relevant_count: int
    compute_signal: Callable[[np.ndarray], np.ndarray]  # Of the relevant columns, each a row of the argument.
    copy_count: int = 0  # Redundant copies of each relevant column.


def _sum_with_falling_weights(columns: np.ndarray) -> np.ndarray:
    weights = np.linspace(1, 0.4, len(columns)) * (-1) ** np.arange(len(columns))
    return weights @ columns / np.linalg.norm(weights)


def _sum_products(columns: np.ndarray) -> np.ndarray:
    """Add two main effects and two products. No factor of a product is correlated with the sum."""
    return (0.5 * (columns[0] + columns[1]) + columns[2] * columns[3] + columns[4] * columns[5]) / np.sqrt(2.5)


GENERATORS = {
    "linear": _Generator(8, _sum_with_falling_weights),
    "interacting": _Generator(6, _sum_products),
    "redundant": _Generator(5, _sum_with_falling_weights, copy_count=3),
}


def load_dataset(identifier: str, options: ReadOptions) -> Dataset:
    """Generate the table. Its target is numeric if `options.task` says so, and otherwise the sign of that number."""
    kind, _, seed = identifier.partition(":")
    if kind not in GENERATORS:
        raise make_unknown_name_error("generator", kind, GENERATORS)
    if seed and not (seed.isascii() and seed.isdigit()):
        raise InputError(f"The seed in {SCHEME}:{identifier} must be a non-negative integer.")
    generator, rng = GENERATORS[kind], np.random.default_rng([int(seed or 0), list(GENERATORS).index(kind)])
    columns = rng.standard_normal((COLUMN_COUNT, ROW_COUNT))
    relevant = columns[: generator.relevant_count]
    copies = slice(len(relevant), len(relevant) * (1 + generator.copy_count))
    columns[copies] = np.tile(relevant, (generator.copy_count, 1)) + COPY_NOISE * columns[copies]
    columns[copies] /= np.hypot(1, COPY_NOISE)  # Neither variance nor position reveals a column's kind.
    names = [f"x{index}" for index in rng.permutation(COLUMN_COUNT)]
    y = generator.compute_signal(relevant) + TARGET_NOISE * rng.standard_normal(ROW_COUNT)

    task = CLASSIFICATION if options.task == "auto" else get_task(options.task)
    frame = pd.DataFrame(columns.T, columns=names)[[f"x{index}" for index in range(COLUMN_COUNT)]]
    frame["target"] = pd.Categorical(np.where(y > 0, "yes", "no")) if task.has_classes else y
    dataset = build_dataset(frame, f"{kind}-{int(seed or 0)}", replace(options, target="target", task=task.name))
    return replace(dataset, origin={"relevant": names[: len(relevant)], "redundant": names[copies]})
