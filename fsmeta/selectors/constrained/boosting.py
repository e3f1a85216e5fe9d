"""The order in which gradient boosting first uses the units, under a falling penalty for each unused one."""

import lightgbm
import numpy as np
from scipy.special import expit, logit

from fsmeta.data.column_space import ColumnSpace, FeasibleSubset
from fsmeta.data.training_set import TrainingSet

STAGE_COUNT, TREES_PER_STAGE, REQUIRED_STAGE_COUNT = 30, 4, 3
INITIAL_PENALTY, PENALTY_DECAY = 0.5, 0.75  # The first is a fraction of the best gain in an unpenalized stage.
MAX_OUTPUTS = 8  # The most frequent classes.
PARAMETERS = {
    **{"num_leaves": 12, "learning_rate": 0.25, "max_bin": 63, "objective": "none", "feature_pre_filter": False},
    **{"verbose": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True, "lambda_l2": 1.0},
}


class _Boosting:
    """Boosting in stages on one binned table. Each stage continues from the margin of the previous one."""

    def __init__(self, train: TrainingSet, seed: int) -> None:
        targets = train.task.make_target_matrix(train.y, train.n_classes, is_minimal=True)
        self.targets, self.has_classes = (
            targets[np.argsort(-targets.sum(axis=1))[:MAX_OUTPUTS]].T,
            train.task.has_classes,
        )
        self.weights = 1.0 if train.sample_weight is None else train.sample_weight[:, None] / train.sample_weight.mean()
        means = np.mean(self.targets * self.weights, axis=0)
        self.margin = np.tile(logit(means) if self.has_classes else 0 * means, (train.n_rows, 1))
        if not self.has_classes:
            self.targets = (self.targets - means) / self.targets.std(axis=0)
        leaf_size = int(np.clip(train.n_rows // 20, 2, 20))
        self.parameters = PARAMETERS | {"num_class": self.targets.shape[1], "seed": seed, "min_data_in_leaf": leaf_size}
        # Levels are ordered by their cross-fitted effect, or become indicators, so that no column has more splits.
        self.owner = train.encoding.owner
        self.dataset = lightgbm.Dataset(train.encoded, np.zeros(train.n_rows), params=self.parameters)

    def fit_stage(self, penalties: np.ndarray, is_committed: bool = True) -> np.ndarray:
        """Return each column's gain, net of its penalty in `penalties`."""
        parameters = self.parameters | {"cegb_penalty_feature_coupled": penalties[self.owner].tolist()}
        booster = lightgbm.Booster(parameters, self.dataset)
        for _ in range(TREES_PER_STAGE if is_committed else 1):
            booster.update(fobj=self._compute_gradients)
        if is_committed:
            booster.eval_train(self._add_margin)  # Unlike `predict`, it reads the scores that training has kept.
        return np.bincount(self.owner, booster.feature_importance("gain"), len(penalties))

    def _add_margin(self, scores: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        self.margin = self.margin + scores.reshape(self.margin.shape)
        return "margin", 0.0, False

    def _compute_gradients(self, scores: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        margin = self.margin + scores.reshape(self.margin.shape)
        predictions = expit(margin) if self.has_classes else margin
        hessians = predictions * (1 - predictions) if self.has_classes else np.ones_like(margin)
        return ((predictions - self.targets) * self.weights).reshape(scores.shape), (hessians * self.weights).reshape(
            scores.shape
        )


def order_by_penalized_boosting(train: TrainingSet, space: ColumnSpace, count: int, seed: int) -> np.ndarray:
    """The penalty of a unit is proportional to its weight. Unused units follow by their gain in a last stage."""
    if train.constant.all():
        return np.arange(train.width)
    boosting, subset, order = _Boosting(train, seed), FeasibleSubset(space, train), []
    weights, is_barred = space.unit_weights[space.units], np.zeros(train.width, dtype=bool)
    for _ in range(REQUIRED_STAGE_COUNT if subset.is_kept.any() else 0):
        boosting.fit_stage(np.where(subset.is_kept, 0, 1e30))
    gains = boosting.fit_stage(np.zeros(train.width), is_committed=False)
    penalty = INITIAL_PENALTY * np.max(gains * ~subset.is_kept / np.maximum(weights, np.median(weights)))
    for _ in range(STAGE_COUNT):
        if subset.size >= count:
            break
        gains = boosting.fit_stage(np.where(subset.is_kept, 0, np.where(is_barred, 1e30, penalty * weights)))
        unit_gains = np.bincount(space.units, gains * ~subset.is_kept, train.width) / space.unit_weights
        for unit in np.argsort(-unit_gains, kind="stable")[: np.count_nonzero(unit_gains)].tolist():
            if subset.can_add(unit):
                subset.add_unit(unit)
                order.append(unit)
            else:
                is_barred[space.get_members(unit)] = True
        penalty *= PENALTY_DECAY
    rest = np.argsort(-boosting.fit_stage(np.zeros(train.width)) / weights, kind="stable")
    return np.concatenate([order, rest[~np.isin(rest, order)]]).astype(np.intp)
