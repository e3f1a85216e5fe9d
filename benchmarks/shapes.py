"""Seeded tables of very different shapes, for timing."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

# Rows, columns and classes.
SHAPES = {
    "small": (450, 16, 2),
    "medium": (1000, 50, 2),
    "tall": (60_000, 22, 2),
    "wide": (110, 5000, 3),
    "nominal": (2500, 48, 3),
    "classes": (3000, 28, 40),
    "labels": (6000, 28, 300),
}


def make_table(shape, task="classification", scale=1):
    """Generate the table, with the target in the last column `label`. `scale` multiplies its longer side."""
    rows, width, classes = SHAPES[shape]
    rows, width = (rows * scale, width) if rows > width else (rows, width * scale)
    informative_count = max((2 * classes).bit_length(), 8)  # Each class takes two corners of a hypercube.
    X, y = make_classification(
        rows, width, n_informative=informative_count, n_classes=classes, class_sep=1.5, random_state=108
    )
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    if shape == "nominal":
        levels = np.resize([2, 3, 4, 6, 12, 40], width)
        codes = (frame.rank(method="first") - 1) * levels // rows
        frame = "v" + codes.astype(int).astype(str)
    if task == "regression":
        return frame.assign(label=(y + np.random.default_rng(0).normal(0, 0.3, rows)).round(4))
    if task == "survival":
        event_times, censoring_times = np.random.default_rng(0).exponential(size=(2, rows))
        event_times *= np.exp(1 - 2 * y / (classes - 1))
        durations = np.minimum(event_times, 2 * censoring_times).round(4) + 0.001
        return frame.assign(event=(event_times < 2 * censoring_times).astype(int), label=durations)
    return frame.assign(label=np.char.add("c", y.astype(str)))


def write_table(shape, directory, task="classification", scale=1):
    path = directory / f"{shape}-{task}-{scale}.csv"
    if not path.exists():
        make_table(shape, task, scale).to_csv(path, index=False)
    return path
