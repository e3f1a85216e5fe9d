import numpy as np
import pandas as pd


def make_target(durations, events):
    return np.rec.fromarrays([np.asarray(events, bool), np.asarray(durations, float)], names="status,days").view(
        np.ndarray
    )


def draw_target(rng, margin, censoring_margin=0.0):
    """Draw exponential event and censoring times with these log hazards."""
    event_times, censoring_times = rng.exponential(size=(2, len(margin)))
    event_times, censoring_times = event_times / np.exp(margin), 2 * censoring_times / np.exp(censoring_margin)
    return make_target(np.minimum(event_times, censoring_times), event_times <= censoring_times)


def make_table(row_count=300, width=10, seed=0):
    """Return X and y. The hazard rises with c0 and falls with c1, and only the censoring depends on c2."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, width))).add_prefix("c")
    return X, draw_target(rng, (X["c0"] - X["c1"]).to_numpy(), 1.5 * X["c2"].to_numpy())
