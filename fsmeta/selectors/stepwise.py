"""Step sizes and per-size timing for stepwise selectors."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from time import perf_counter

from fsmeta.exceptions import InputError
from fsmeta.selectors.base import Ranking

MAX_SINGLE_STEP_SIZE = 100  # By default, a subset with more columns than this changes by a tenth at each step.

Step = int | float | None


def get_step_size(step: Step, size: int, width: int) -> int:
    """Return the number of columns to add to or drop from a subset of `size` out of `width` columns."""
    if step is None:
        return 1 if size <= MAX_SINGLE_STEP_SIZE else size // 10
    if isinstance(step, Integral) and step >= 1:
        return int(step)
    if isinstance(step, Real) and 0 < step < 1:
        return max(1, int(step * width))
    raise InputError(f"step must be a number of columns, or a fraction of them below 1, not {step!r}.")


class SubsetTimer:
    """Records when each requested size was reached, so that its time excludes later steps."""

    def __init__(self, counts: Sequence[int], growing: bool) -> None:
        self._pending, self._growing = set(counts), growing
        self._reached: dict[int, float] = {}

    def record_size(self, size: int, width: int) -> None:
        """Record that the subset has `size` of the `width` non-constant columns."""
        reached = {n for n in self._pending if n >= width or (n <= size if self._growing else n >= size)}
        self._pending -= reached
        self._reached |= dict.fromkeys(reached, perf_counter())

    def attach_timings(self, ranking: Ranking) -> Ranking:
        """Return `ranking` with `spare_seconds` set."""
        end = max(self._reached.values(), default=0.0)
        return replace(ranking, spare_seconds={count: end - timestamp for count, timestamp in self._reached.items()})
