"""scikit-learn decision trees, pruned as in Weka's J48 and REPTree."""

import numpy as np
from scipy.special import betaincinv
from sklearn.tree import DecisionTreeClassifier

from fsmeta.models.base import BaseClassifier


class _PrunedTree(BaseClassifier):
    min_samples_leaf: int
    random_state: int | None

    def _grow_tree(self, X: np.ndarray, y: np.ndarray) -> None:
        self.tree_ = DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=self.min_samples_leaf, random_state=self.random_state
        ).fit(X, y)

    def _count_classes(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Count the rows of each class that reach each node; the shape is (nodes, classes)."""
        return self.tree_.decision_path(X).T @ np.eye(len(self.classes_))[y]

    def _prune_tree(self, leaf_errors: np.ndarray, counts: np.ndarray) -> None:
        """Prune each node whose error as a leaf is at most that of its subtree; descendants inherit its counts."""
        children = list(zip(self.tree_.tree_.children_left, self.tree_.tree_.children_right, strict=True))
        errors, is_pruned = leaf_errors.copy(), np.zeros(len(children), dtype=bool)
        branches = [(node, left, right) for node, (left, right) in enumerate(children) if left >= 0]
        for node, left, right in reversed(branches):  # Children have higher indices than their parents.
            is_pruned[node] = errors[node] <= errors[left] + errors[right]
            errors[node] = min(errors[node], errors[left] + errors[right])
        for node, left, right in branches:
            if is_pruned[node]:
                is_pruned[[left, right]], counts[[left, right]] = True, counts[node]
        self.counts_ = counts

    def _compute_votes(self, X: np.ndarray) -> np.ndarray:
        return self.counts_[self.tree_.apply(X)]


class PessimisticTree(_PrunedTree):
    """A tree pruned by the upper `confidence` limit of each leaf's training error, as in C4.5."""

    def __init__(self, confidence: float = 0.25, min_samples_leaf: int = 2, random_state: int | None = 0) -> None:
        self.confidence, self.min_samples_leaf, self.random_state = confidence, min_samples_leaf, random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> None:
        self._grow_tree(X, y)
        counts = self._count_classes(X, y)
        total, correct = counts.sum(axis=1), counts.max(axis=1)
        self._prune_tree(total * betaincinv(total - correct + 1, correct, 1 - self.confidence), counts)


class ReducedErrorTree(_PrunedTree):
    """A tree grown on two thirds of each class and pruned on the remainder. Its leaf counts use all rows."""

    def __init__(self, min_samples_leaf: int = 2, random_state: int | None = 0) -> None:
        self.min_samples_leaf, self.random_state = min_samples_leaf, random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> None:
        by_class = np.lexsort((np.random.default_rng(self.random_state).random(len(y)), y))
        train = np.delete(by_class, np.s_[2::3])
        self._grow_tree(X[train], y[train])
        counts, train_counts = self._count_classes(X, y), self._count_classes(X[train], y[train])
        held_out = counts - train_counts
        self._prune_tree(held_out.sum(axis=1) - held_out[np.arange(len(counts)), train_counts.argmax(axis=1)], counts)
