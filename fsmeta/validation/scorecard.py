"""The tables that `fsmeta meta evaluate` prints. Their labels are the keys of its JSON output."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.data.tasks import Task
from fsmeta.metrics import get_metric
from fsmeta.validation.estimates import IntervalEstimate, OutcomeEstimator
from fsmeta.validation.protocol import LIMITS, MODELS

POINTS, PERCENT, DECIMAL, RATIO = (100, "+z.2f", ""), (100, ".1f", "%"), (1, ".3f", ""), (1, ".2f", "")
STRATEGY_COLUMNS = {
    "Never select": "no_gain",
    "Always CFS": "cfs_gain",
    "Best fixed choice for each model": "fixed_gain",
    "Best landmarker, no meta-model": "landmarker_gain",
    "Grid search (the rival)": "baseline_gain",
    "fsmeta": "gain",
}
# The terminal's titles for those JSON keys that are not self-explanatory.
_DISPLAY_TITLES = {
    "Grid search (the rival)": "Grid search (baseline)",
    "Gain, times the rival's": "Gain, relative to grid search",
    "Harm, times the rival's": "Harm, relative to grid search",
    "Median CPU seconds of the rival": "Median CPU seconds of grid search",
    "Rival": "Grid search",
    "honest landmarkers": "out-of-fold landmarkers",
}


class ScorecardCell(NamedTuple):
    estimate: IntervalEstimate
    style: tuple[int, str, str]  # Multiplier, format specification and unit.
    show_interval: bool = True

    def __str__(self) -> str:
        if np.isnan(self.estimate.value):
            return "-"
        multiplier, specification, unit = self.style
        value, low, high = (format(multiplier * number, specification) for number in self.estimate)
        return f"{value}{unit} ({low} to {high})" if self.show_interval else value + unit

    def to_dict(self) -> dict[str, float | None]:
        values = {"value": self.estimate.value, "low": self.estimate.low, "high": self.estimate.high}
        return {name: round(value, 5) if np.isfinite(value) else None for name, value in values.items()}


type Scorecard = dict[str, dict[str, dict[str, ScorecardCell]]]  # By table, row and column.


def build_scorecard(outcomes: pd.DataFrame, task: Task) -> Scorecard:
    """Build the tables. The first two are restricted to the protocol's models and row limit, if any outcome fits.

    Augmented datasets have a table of their own, unless there are no others.
    """
    is_augmented = outcomes["augmented"] & ~outcomes["augmented"].all()
    outcomes, augmented = outcomes[~is_augmented], outcomes[is_augmented]
    within_limit, is_main = outcomes["rows"] <= LIMITS["max_rows"], outcomes["model"].isin(MODELS[task.name])
    within_limit |= not within_limit.any()
    is_main |= not is_main.any()
    main = (outcomes[is_main & within_limit] if (is_main & within_limit).any() else outcomes).assign(no_gain=0.0)
    estimator = OutcomeEstimator(main)
    title = f"{main['key'].nunique()} datasets of {main['family'].nunique()} families held out"
    row_bins = pd.cut(outcomes["rows"], [0, 200, 1000, np.inf], labels=["to 200", "201 to 1,000", "over 1,000"])
    column_bins = pd.cut(outcomes["columns"], [0, 10, 100, np.inf], labels=["to 10", "11 to 100", "over 100"])
    strata = [("training rows", row_bins, is_main), ("columns", column_bins, is_main & within_limit)]
    by_model = outcomes[within_limit].groupby("model", sort=False)
    return {
        f"Ways of choosing: {title}; {', '.join(main['model'].unique())}": {
            name: {
                "Mean gain": ScorecardCell(estimator.estimate_mean(column), POINTS),
                "Harm": ScorecardCell(estimator.estimate_harm(column), PERCENT),
            }
            for name, column in STRATEGY_COLUMNS.items()
            if column in main
        },
        "Measures": _build_measure_table(estimator),
        "By model": {str(model): _summarize_outcomes(rows) for model, rows in by_model},
        "By shape": {
            f"{label} {unit} ({rows['key'].nunique()})": _summarize_outcomes(rows)
            for unit, bins, mask in strata
            for label, rows in outcomes[mask].groupby(bins[mask], observed=True)
        },
    } | _build_augmented_table(augmented)


def build_ablation_table(outcomes_by_group: Mapping[str, pd.DataFrame]) -> Scorecard:
    table = {}
    for group, outcomes in outcomes_by_group.items():
        if len(rows := outcomes[(outcomes["rows"] <= LIMITS["max_rows"]) & ~outcomes["augmented"]]):
            estimator = OutcomeEstimator(rows)
            table[group] = {
                "Mean gain": ScorecardCell(estimator.estimate_mean("gain"), POINTS),
                "Change": ScorecardCell(estimator.estimate_mean("change"), POINTS),
                "Harm": ScorecardCell(estimator.estimate_harm(), PERCENT, False),
            }
    return {"With one group of inputs left out": table} if table else {}


def format_scorecard(scorecard: Scorecard, task: Task) -> str:
    tables = []
    for title, rows in scorecard.items():
        if texts := {name: {column: str(cell) for column, cell in row.items()} for name, row in rows.items()}:
            frame = pd.DataFrame.from_dict(texts, orient="index").rename(index=_DISPLAY_TITLES, columns=_DISPLAY_TITLES)
            tables.append(f"{title}\n{frame.to_string()}")
    unit = get_metric(task.default_metric).title
    return "\n\n".join([*tables, f"Gains are in points of {unit}, with 95% intervals from a bootstrap over families."])


def serialize_scorecard(scorecard: Scorecard) -> dict[str, object]:
    return {
        title: {name: {column: cell.to_dict() for column, cell in row.items()} for name, row in rows.items()}
        for title, rows in scorecard.items()
    }


def _build_augmented_table(outcomes: pd.DataFrame) -> Scorecard:
    table = {str(model): _summarize_outcomes(rows) for model, rows in outcomes.groupby("model", sort=False)}
    return {f"Padded or subsampled datasets ({outcomes['key'].nunique()})": table} if table else {}


def _build_measure_table(estimator: OutcomeEstimator) -> dict[str, dict[str, ScorecardCell]]:
    outcomes, cells = estimator.outcomes, {}
    if "baseline_gain" in outcomes:
        seconds, baseline_seconds = outcomes["seconds"], outcomes["baseline_seconds"]
        cells["Gain, times the rival's"] = estimator.estimate_gain_ratio("baseline_gain"), RATIO
        cells["Harm, times the rival's"] = estimator.estimate_harm_ratio("baseline_gain"), RATIO
        cells["Median CPU seconds for one model"] = estimator.estimate_median(seconds), DECIMAL
        cells["Median CPU seconds of the rival"] = estimator.estimate_median(baseline_seconds), DECIMAL
        cells["Median ratio of the two"] = estimator.estimate_median(seconds / baseline_seconds), DECIMAL
        cells["'helps' with shuffled labels"] = estimator.estimate_mean("shuffled_helps"), PERCENT
    if "fixed_gain" in outcomes:
        cells["Gain, times the best fixed choice's"] = estimator.estimate_gain_ratio("fixed_gain"), RATIO
    if "cfs_gain" in outcomes:
        cells["Does CFS help? AUC, pooled"] = estimator.estimate_cfs_auc(pooled=True), DECIMAL
        cells["Does CFS help? AUC, mean over models"] = estimator.estimate_cfs_auc(pooled=False), DECIMAL
    cells["Calibration error of p_helps"] = estimator.estimate_calibration_error(), DECIMAL
    cells["Coverage of 90% intervals"] = estimator.estimate_coverage(), PERCENT
    if "compact_gain" in outcomes:
        cells["Compact goal: columns kept"] = estimator.estimate_mean("compact_fraction"), PERCENT
        cells["Compact goal: gain"] = estimator.estimate_mean("compact_gain"), POINTS
    return {name: {"Value": ScorecardCell(*cell)} for name, cell in cells.items()}


def _summarize_outcomes(outcomes: pd.DataFrame) -> dict[str, ScorecardCell]:
    estimator = OutcomeEstimator(outcomes)
    label, column = ("Rival", "baseline_gain") if "baseline_gain" in outcomes else ("Fixed", "fixed_gain")
    cells = {
        "Mean gain": ScorecardCell(estimator.estimate_mean("gain"), POINTS),
        label: ScorecardCell(estimator.estimate_mean(column), POINTS, False),
        "Harm": ScorecardCell(estimator.estimate_harm(), PERCENT, False),
        "Coverage": ScorecardCell(estimator.estimate_coverage(), PERCENT, False),
    }
    if "compact_gain" in outcomes:
        cells["Compact: kept"] = ScorecardCell(estimator.estimate_mean("compact_fraction"), PERCENT, False)
        cells["Compact: gain"] = ScorecardCell(estimator.estimate_mean("compact_gain"), POINTS, False)
    return cells
