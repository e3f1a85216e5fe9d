"""Stability selection (Meinshausen and Bühlmann, 2010), over complementary halves (Shah and Samworth, 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fsmeta.data.splits import make_splits
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError
from fsmeta.registry import Capabilities, NestedParamsMixin
from fsmeta.selectors import make
from fsmeta.selectors.base import Ranking, Selector
from fsmeta.selectors.sizes import Size, resolve_size


@dataclass(eq=False, repr=False, kw_only=True)
class StabilitySelector(NestedParamsMixin, Selector):
    """Keep the columns that `selector` puts in its `top` on at least the fraction `threshold` of half samples.

    Parameters
    ----------
    selector : str, default="lasso"
        The name of the selector that runs on each half.
    settings : dict, optional
        Its parameters. `set_params` and `selectors.make` also take them as keywords.
    top : int, float or str, default="d^0.5"
        The number of columns selected on each half, specified as `k` is.
    rounds : int, default=25
        How often the rows are halved, keeping groups together. Both halves are used.
    threshold : float, default=0.6
        The minimum frequency of a selected column. With 0, `k` alone sets the size.
    k, task, random_state
        As in `Selector`. `k` is an upper bound on the subset size.

    Attributes
    ----------
    scores_ : ndarray of float
        That fraction. The mean rank breaks ties in `order_`.
    support_, order_, task_
        As in `Selector`.

    References
    ----------
    Meinshausen, N. and Bühlmann, P. (2010). Stability selection. Journal of the Royal Statistical Society B 72.

    Shah, R. D. and Samworth, R. J. (2013). Variable selection with error control: another look at stability selection.
    Journal of the Royal Statistical Society B 75.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fsmeta.selectors import make
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> make("stability", rounds=10).fit(X, y).get_feature_names_out().tolist()
    ['bmi', 'bp', 's5']
    """

    selector: str = "lasso"
    settings: dict[str, Any] | None = None
    top: Size = "d^0.5"
    rounds: int = 25
    threshold: float = 0.6

    @property
    def picks_own_size(self) -> bool:  # type: ignore[override]
        return self.threshold != 0

    def get_capabilities(self) -> Capabilities:
        return self._make_member(0).get_capabilities()

    def _get_label(self) -> str:
        return f"'stability' with the selector {self.selector!r}"

    def _rank(self, sample: TrainingSet, counts: Sequence[int]) -> Ranking:
        if self.rounds < 1:
            raise InputError(f"rounds must be at least 1, not {self.rounds!r}.")
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a number from 0 to 1, not {self.threshold!r}.")
        top, strata = resolve_size(self.top, sample.width), sample.task.compute_strata(sample.y)
        n_selected, rank_sums, n_subsamples = np.zeros(sample.width), np.zeros(sample.width), 0
        for seed in np.random.default_rng(self._seed).integers(2**31, size=self.rounds).tolist():
            member = self._make_member(seed)
            for split in make_splits(strata, 2, seed, sample.groups):
                ranking = member.rank_columns(sample.take_rows(split.train), [top])
                n_selected[ranking.get_subset(top)] += 1
                rank_sums[ranking.order] += np.arange(sample.width)
                n_subsamples += 1
        frequencies = n_selected / n_subsamples
        own_size = int(np.count_nonzero(frequencies >= self.threshold)) if self.picks_own_size else None
        return Ranking(np.lexsort((rank_sums, -n_selected)), frequencies, own_size)

    def _make_member(self, seed: int) -> Selector:
        return make(self.selector, random_state=seed, **(self.settings or {}))

    def _check_settings(self) -> None:
        self._make_member(0)
