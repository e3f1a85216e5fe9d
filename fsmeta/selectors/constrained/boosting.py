"""A small gradient boosting model, which stands in for any model of trees at a fraction of the cost."""

from typing import Any

import lightgbm
import numpy as np

from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet

MAX_CLASSES = 10  # The less frequent classes are merged into the last of these.
TREE_COUNT, MAX_LEAF_SIZE, MIN_LEAF_COUNT = 12, 12, 20
PARAMETERS = {
    **{"num_leaves": 12, "max_depth": 4, "learning_rate": 0.3, "lambda_l2": 5.0, "max_bin": 63, "min_data_in_bin": 1},
    **{"verbose": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True, "feature_pre_filter": False},
    "enable_bundle": False,
}
# With random thresholds, a column with many distinct values has no more gain by chance than one with few.
GAIN_PARAMETERS, TOTAL_LEARNING_RATE = {"extra_trees": True, "max_depth": 6, "num_leaves": 16}, 4.7


class SmallBoosting:
    """Its methods take rows of the encoded matrix of `train`, with any of its columns."""

    def __init__(self, train: TrainingSet, seed: int) -> None:
        self.has_classes, self.weights = train.task.has_classes, np.ones(train.n_rows)
        if train.sample_weight is not None:
            self.weights = train.sample_weight / train.sample_weight.mean()
        leaf_size = int(np.clip(train.n_rows // MIN_LEAF_COUNT, 2, MAX_LEAF_SIZE))
        self.parameters: dict[str, Any] = PARAMETERS | {"seed": seed, "min_data_in_leaf": leaf_size}
        if self.has_classes:
            self.labels = np.argsort(np.argsort(-np.bincount(train.y), kind="stable"))[train.y].clip(0, MAX_CLASSES - 1)
            class_count = int(self.labels.max()) + 1
            self.parameters |= (
                {"objective": "multiclass", "num_class": class_count} if class_count > 2 else {"objective": "binary"}
            )
        else:
            (target,) = train.task.make_target_matrix(train.y, 0)
            self.labels = (target - target.mean()) / (target.std() or 1)
            self.parameters["objective"] = "regression"

    def compute_gains(self, X: np.ndarray, offsets: np.ndarray | None, tree_count: int, seed: int) -> np.ndarray:
        """Return the total gain of each column of `X`, in a fit that starts from the margins `offsets`."""
        settings = GAIN_PARAMETERS | {"learning_rate": TOTAL_LEARNING_RATE / tree_count, "seed": seed}
        return self._fit_booster(X, slice(None), offsets, tree_count, **settings).feature_importance("gain")

    def compute_margins(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self._fit_booster(X, slice(None)).predict(X, raw_score=True, num_threads=1))

    def compute_fold_deviance(self, X: np.ndarray, splits: list[Split]) -> float:
        """Return the out-of-fold deviance, on the scale of a chi-squared statistic."""
        tested = np.concatenate([split.test for split in splits])
        predictions = np.concatenate(
            [np.asarray(self._fit_booster(X, split.train).predict(X[split.test], num_threads=1)) for split in splits]
        )
        labels, weights = self.labels[tested], self.weights[tested]
        if not self.has_classes:
            return float(len(tested) * np.log((labels - predictions) ** 2 @ weights + 1e-12))
        probabilities = predictions if predictions.ndim == 2 else np.column_stack([1 - predictions, predictions])
        return float(-2 * np.log(probabilities[np.arange(len(tested)), labels].clip(1e-6)) @ weights)

    def _fit_booster(
        self,
        X: np.ndarray,
        rows: np.ndarray | slice,
        offsets: np.ndarray | None = None,
        tree_count: int = TREE_COUNT,
        **settings: Any,
    ) -> lightgbm.Booster:
        parameters = self.parameters | settings
        options: dict[str, Any] = {"weight": self.weights[rows], "init_score": offsets, "params": parameters}
        booster = lightgbm.Booster(parameters, lightgbm.Dataset(X[rows], self.labels[rows], **options))
        for _ in range(tree_count):
            booster.update()
        return booster


def take_encoded_columns(train: TrainingSet, subset: np.ndarray) -> np.ndarray:
    return train.encoded[:, train.encoding.get_encoded_indices(subset)]
