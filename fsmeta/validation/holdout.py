"""Validate the meta-model on held-out families, from stored results and thus without verification fits."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.exceptions import InputError
from fsmeta.execution.pool import resolve_job_count
from fsmeta.meta.calibration import fit_calibration
from fsmeta.meta.dataset import MetaDataset
from fsmeta.meta.decision import make_decision, mask_unusable_gains
from fsmeta.meta.inputs import GROUPS
from fsmeta.meta.model import MetaModel
from fsmeta.meta.portfolio import CFS
from fsmeta.meta.predictor import Predictor
from fsmeta.meta.training import fit_calibrated_predictor, fit_out_of_fold, partition_families
from fsmeta.meta.training_index import build_training_index
from fsmeta.validation.protocol import MODELS


class Holdout(NamedTuple):
    families: frozenset[str]
    predictor: Predictor  # Trained without `families`.


class Validation:
    """Holds out `test_families` or, if there are none, each partition of the families in turn."""

    def __init__(self, dataset: MetaDataset, test_families: Collection[str] = (), jobs: int | None = None) -> None:
        self.dataset, self.test_families, self.jobs = dataset, frozenset(test_families), jobs
        self.holdouts = self._fit_models(list(dataset.models), excluded_groups=())
        self.outcomes = self._collect_outcomes(self.holdouts)  # One row per fold and model.

    def iter_meta_models(self) -> Iterator[tuple[frozenset[str], MetaModel]]:
        """Yield each set of held-out families, and a meta-model of the predictors that were trained without them."""
        families, training_index = self.dataset.folds["family"], build_training_index(self.dataset)
        partitions = families.groupby(partition_families(families))
        for held_out in [self.test_families] if self.test_families else [frozenset(each) for _, each in partitions]:
            predictors = {
                label: holdout.predictor
                for label, holdouts in self.holdouts.items()
                for holdout in holdouts
                if holdout.families <= held_out
            }
            yield held_out, MetaModel(predictors, training_index)

    def run_ablation(self) -> dict[str, pd.DataFrame]:
        """Return the outcomes without each group of inputs, with their `change` in gain."""
        labels = [label for label in self.holdouts if label in MODELS[self.dataset.task.name]] or list(self.holdouts)
        reference = self._collect_outcomes({label: self.holdouts[label] for label in labels})
        outcomes = {group: self._collect_outcomes(self._fit_models(labels, [group])) for group in GROUPS}
        return {group: rows.assign(change=rows["gain"] - reference["gain"]) for group, rows in outcomes.items()}

    def _fit_models(self, labels: list[str], excluded_groups: Sequence[str]) -> dict[str, list[Holdout]]:
        with ThreadPoolExecutor(resolve_job_count(self.jobs)) as pool:
            holdouts = pool.map(lambda label: self._fit_holdouts(label, excluded_groups), labels)
            return dict(zip(labels, holdouts, strict=True))

    def _fit_holdouts(self, label: str, excluded_groups: Sequence[str]) -> list[Holdout]:
        dataset = self.dataset.select_model(label)
        families, all_families = dataset.folds["family"], self.dataset.folds["family"]
        if self.test_families:
            train = dataset.take_folds(~families.isin(self.test_families).to_numpy())
            return [Holdout(self.test_families, fit_calibrated_predictor(train, label, excluded_groups))]
        # Partition the whole meta-dataset, so that all models hold out the same families together.
        partitions = families.map(dict(zip(all_families, partition_families(all_families), strict=True))).to_numpy()
        if len(np.unique(partitions)) < 2:
            raise InputError(f"{label} was benchmarked on too few families ({families.nunique()}) to hold any out.")
        predictors, forecasts = fit_out_of_fold(dataset, label, partitions, excluded_groups)
        holdouts = []
        for partition, predictor in predictors.items():
            train = partitions != partition
            calibration = fit_calibration(dataset.take_folds(train), label, predictor.landmarkers[0], forecasts[train])
            holdouts.append(Holdout(frozenset(families[~train]), replace(predictor, calibration=calibration)))
        return holdouts

    def _collect_outcomes(self, holdouts: Mapping[str, Sequence[Holdout]]) -> pd.DataFrame:
        frames: list[pd.DataFrame] = []
        for label in holdouts:
            dataset = self.dataset.select_model(label)
            frames += (_score_holdout(dataset, label, *holdout) for holdout in holdouts[label])
        return pd.concat(frames, ignore_index=True)


def _score_holdout(dataset: MetaDataset, label: str, families: frozenset[str], predictor: Predictor) -> pd.DataFrame:
    is_test = dataset.folds["family"].isin(families).to_numpy()
    test, is_augmented = dataset.take_folds(is_test), dataset.folds["augmented"].to_numpy()
    is_reference = ~is_test & (~is_augmented | is_augmented[~is_test].all())  # For the best fixed choice.
    meta_features, rows, width = test.meta_features, np.arange(len(test.folds)), test.meta_features.measures["columns"]
    # The appended column represents keeping all columns, which is candidate index -1.
    gains = np.column_stack([np.nan_to_num(test.gains[label]), np.zeros(len(rows))])
    fractions = np.column_stack([meta_features.candidate_features["count"], width]) / width[:, None]

    forecast = predictor.make_forecast(meta_features)
    score, compact = (make_decision(predictor, meta_features, forecast, goal) for goal in ("score", "compact"))
    expected, spread = (values[rows, score.best] for values in forecast)
    low, high = predictor.calibration.compute_interval(expected, spread)
    landmarks = mask_unusable_gains(meta_features.candidate_features[f"{predictor.landmarkers[0]}_gain"], meta_features)
    outcomes = test.folds[["key", "dataset", "family", "augmented"]].assign(
        model=label,
        rows=meta_features.measures["rows"],
        columns=width,
        gain=gains[rows, score.chosen],
        kept_fraction=fractions[rows, score.chosen],
        probability=score.probability,
        expected=expected,
        low=low,
        high=high,
        best_gain=gains[rows, score.best],
        compact_gain=gains[rows, compact.chosen],
        compact_fraction=fractions[rows, compact.chosen],
        fixed_gain=gains[:, np.append(np.nan_to_num(dataset.gains[label][is_reference]).mean(axis=0), 0).argmax()],
        landmarker_gain=gains[rows, np.where(landmarks.max(axis=1) > 0, landmarks.argmax(axis=1), -1)],
    )
    if CFS not in predictor.candidates:
        return outcomes
    index = predictor.candidates.index(CFS)
    probability = predictor.calibration.predict_probability(forecast.gain[:, index], forecast.spread[:, index])
    return outcomes.assign(cfs_gain=gains[:, index], cfs_probability=np.where(fractions[:, index] < 1, probability, 0))
