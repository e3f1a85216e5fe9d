"""Tune a method's settings and subset size by cross-validated score."""

from collections.abc import Hashable, Sequence
from math import isnan
from statistics import fmean
from typing import Any, NamedTuple

from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.evaluator import FoldEvaluator, StepError
from fsmeta.evaluation.fold import Fold
from fsmeta.evaluation.methods import Method, ParameterChoice
from fsmeta.failure import Failure
from fsmeta.metrics import get_metric


class TuningResult(NamedTuple):
    choice: ParameterChoice
    seconds: float = 0.0  # For the whole search, including cached work.
    mean_select_seconds: float = 0.0
    note: str = ""


def make_inner_evaluators(train: TrainingSet, fold_count: int, seed: int, **options: Any) -> list[FoldEvaluator]:
    """Split `train` into the inner folds of nested tuning. `options` go to each `FoldEvaluator`."""
    splits = train.splits(fold_count, seed)
    return [FoldEvaluator(Fold(train, split), seed, inner_index=index, **options) for index, split in enumerate(splits)]


def tune_method(method: Method, evaluators: Sequence[FoldEvaluator], metric: str) -> TuningResult:
    """Return the choice with the best mean score, the first on a tie. Failed choices are skipped and noted."""
    sign = get_metric(metric).sign
    choices = method.list_choices()
    mean_scores: dict[ParameterChoice, float] = {}
    failures: list[Failure] = []
    select_seconds: dict[Hashable, float] = {}
    fit_seconds: dict[int, float] = {}
    for choice in choices:
        try:
            results = []
            for evaluator in evaluators:
                subset = evaluator.select_columns(method.selector, choice.selector_settings, choice.size)
                results.append((subset, evaluator.fit_model(method.model, choice.model_settings, subset)))
        except StepError as error:
            failures.append(error.failure)
            continue
        for fold_index, (subset, fit) in enumerate(results):
            ranking_key = fold_index, choice.selector_settings
            select_seconds[ranking_key] = max(select_seconds.get(ranking_key, 0.0), subset.seconds)
            fit_seconds[id(fit)] = fit.fit_seconds + fit.predict_seconds
        if scores := [fit.scores[metric] for _, fit in results if not isnan(fit.scores[metric])]:
            mean_scores[choice] = sign * fmean(scores)
    if not mean_scores:
        raise StepError(failures[0] if failures else Failure("error", f"No setting has a defined {metric} to tune on."))
    note = f"{len(failures)} of {len(choices)} settings failed; the first: {failures[0].reason}" if failures else ""
    seconds = sum(select_seconds.values()) + sum(fit_seconds.values())
    return TuningResult(max(mean_scores, key=mean_scores.__getitem__), seconds, fmean(select_seconds.values()), note)
