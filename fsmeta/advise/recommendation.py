"""The result of `recommend`, and its conversions to JSON, text, HTML and a pipeline."""

import os
from copy import deepcopy
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from fsmeta.advise.column_reasons import iter_reasons
from fsmeta.advise.pipeline import build_pipeline
from fsmeta.advise.schema import Advice, ColumnReason, Measurement, RecommendationData
from fsmeta.advise.text.formatting import format_html, format_text
from fsmeta.advise.text.sentences import list_warnings
from fsmeta.exceptions import InputError, make_unknown_name_error
lazy from fsmeta.data.selection.saved import build_selection

# These are both documented attributes and keys of the `--json` output, so renaming a field raises AttributeError.
_OPTION_KEYS = ("selector", "size", "columns", "expected_gain", "interval", "settings")
_ADVICE_KEYS = ("cost", "tolerance", "droppable", "why", "checked_fits", "resamples", "stability", "stand_ins")
_POINT_KEYS = ("selector", "n_columns", "expected_gain", "low", "high", "cost")
_MEASUREMENT_KEYS = ("metric", "baseline_score", "score", "difference", "interval", "row_count", "fold_count", "source")
_LOSS_KEYS = ("columns", "loss", "interval", "confidence", "is_within_tolerance")
_READING_KEYS = ("withheld_suspects", "best_model", "best_model_score", "relevance", "advice")
_RELEVANCE_KEYS = ("q_value", "direction", "selection_frequency")


class Recommendation(RecommendationData):
    """What `recommend` returns. `recommendation["knn"]` is the `Advice` for that model.

    It prints as the command's output, and displays as a table in a notebook.

    Attributes
    ----------
    advice : list of Advice
        One entry for each model.
    best_model : str or None
        The model that scored best with its advice, if scores were measured.
    task, goal : str
        The task type, as given or inferred, and the goal.
    tolerance : float
        The acceptable loss, in the metric.
    group_column : str or None
        The named or inferred column whose groups no split divided.
    other_reading : Recommendation or None
        If there are leakage suspects and scores were measured: the answer under the less likely assumption about them.
    relevance : dict
        For the goal "relevant": the `q_value`, `direction` and `selection_frequency` by column name.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from fsmeta import recommend
    >>> X, y = make_classification(300, 30, n_informative=2, n_redundant=0, shuffle=False, random_state=0)
    >>> recommendation = recommend(X, y, model="knn", measure=False)
    >>> recommendation.to_dict()["task"]
    'classification'
    >>> recommendation.pipeline().fit(X, y).predict(X).shape
    (300,)
    """

    def __getitem__(self, model: str) -> Advice:
        advice_by_model = {advice.model: advice for advice in self.advice}
        if model not in advice_by_model:
            raise make_unknown_name_error("advice for the model", str(model), advice_by_model)
        return advice_by_model[model]

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        dataset, other = self.dataset, self.other_reading and self.other_reading.to_dict()
        return {
            "target": dataset.target,
            "task": self.task,
            "rows": self.row_count,
            "classes": list(dataset.classes),
            "features": list(dataset.columns.names),
            "set_aside": dataset.excluded_columns,
            "roles": {name: {"kind": role.kind, "reason": role.reason} for name, role in dataset.roles.items()},
            "suspects": dict(dataset.suspects),
            "suspect_scores": self._get_suspect_scores(),
            "warnings": [*list_warnings(self), *dataset.notes, *self.notes],
            "group_column": self.group_column,
            "time_column": dataset.time_column,
            "goal": self.goal,
            "metric": self.metric.name,
            "tolerance": self.tolerance,
            "best_model": self.best_model,
            "best_model_score": self.best and _copy_fields(self.best, ("score", "interval")),
            "known_groups_score": self.known_groups and _copy_fields(self.known_groups, ("model", "score", "interval")),
            "relevance": {name: _copy_fields(entry, _RELEVANCE_KEYS) for name, entry in self.relevance.items()},
            "similar_datasets": list(self.similar_datasets),
            "advice": [_serialize_advice(advice) for advice in self.advice],
            "primary_model": self.primary_advice.model,
            "column_reasons": {
                each.column: _copy_fields(each, ("status", "reason", "loss"))
                for each in iter_reasons(self, self.primary_advice)
            },
            "withheld_suspects": list(self.space.withheld),
            "other_reading": other and {key: other[key] for key in _READING_KEYS},
        }

    def explain_columns(self, model: str | None = None) -> pd.DataFrame:
        """Say for every input column why it is kept, dropped or excluded.

        Parameters
        ----------
        model : str, optional
            As for `pipeline`.

        Returns
        -------
        DataFrame
            Indexed by column. `status` is "kept", "redundant", "no signal", "too costly" or "excluded", `reason` is a
            sentence, and `loss` is the measured loss in the metric without a kept column, or NaN.
        """
        reasons = pd.DataFrame(iter_reasons(self, self._get_advice(model)), columns=ColumnReason._fields)
        return reasons.astype({"loss": float}).set_index("column")

    def save(self, path: str | os.PathLike[str], model: str | None = None) -> None:
        """Write the advised columns as a selection file, for `fsmeta apply` and `fsmeta.load_selection`.

        Parameters
        ----------
        path : str or path
        model : str, optional
            As for `pipeline`.
        """
        if not (advice := self._get_advice(model)).columns:
            raise InputError(f"The advice for {advice.model} keeps no column, so there is no selection to save.")
        build_selection(self.dataset, self.summaries, advice.columns, advice.selector).save_to(path)

    def pipeline(self, model: str | None = None, *, fixed: bool | None = None) -> Pipeline:
        """Build an unfitted pipeline that takes the raw table, selects as advised, encodes and predicts.

        Fitted to the original table, it keeps the advised columns. The selector is refitted in each `fit`, so
        cross-validation does not score columns that were selected on its test rows.

        Parameters
        ----------
        model : str, optional
            The default is the model that gains most and has no measured loss or, for the compact goal, the one that
            needs most columns.
        fixed : bool, optional
            Whether to hard-code the columns instead of refitting the selector. The default is True if they were
            selected on a subsample of the rows or by group.

        Returns
        -------
        sklearn.pipeline.Pipeline
        """
        return build_pipeline(self, self._get_advice(model), self.has_fixed_columns if fixed is None else fixed)

    def __repr__(self) -> str:
        return format_text(self)

    def _repr_html_(self) -> str:
        return format_html(self)

    def _get_advice(self, model: str | None) -> Advice:
        return self.primary_advice if model is None else self[model]

    def _get_suspect_scores(self) -> dict[str, float]:
        readings = [self.other_reading, self] if self.space.withheld else [self, self.other_reading]
        return {
            key: each.best.score
            for key, each in zip(("with", "without"), readings, strict=True)
            if self.other_reading and each.best
        }


def _copy_fields(instance: object, keys: tuple[str, ...]) -> dict[str, Any]:
    values = {key: deepcopy(getattr(instance, key)) for key in keys}
    return values | ({"interval": list(values["interval"])} if values.get("interval") else {})


def _serialize_measurement(measurement: Measurement | None) -> dict[str, Any] | None:
    if measurement is None:
        return None
    without_suspects = _serialize_measurement(measurement.without_suspects)
    return _copy_fields(measurement, _MEASUREMENT_KEYS) | {"without_suspects": without_suspects}


def _serialize_advice(advice: Advice) -> dict[str, Any]:
    return {
        **_copy_fields(advice, ("model", "verdict", "p_helps")),
        **_copy_fields(advice, _OPTION_KEYS),
        "measured": _serialize_measurement(advice.measured),
        "cross_validated": _serialize_measurement(advice.cross_validated),
        "compact": advice.compact and _copy_fields(advice.compact, _LOSS_KEYS),
        "alternatives": [_copy_fields(option, _OPTION_KEYS) for option in advice.alternatives],
        **_copy_fields(advice, _ADVICE_KEYS),
        "curve": [_copy_fields(point, _POINT_KEYS) for point in advice.curve],
    }
