import numpy as np
import pytest
from lifelines.utils import concordance_index

from fsmeta.metrics.survival import compute_concordance, has_comparable_pair, pack_target


@pytest.mark.parametrize(("duration_count", "risk_count"), [(3, 1), (4, 3), (10, 1000), (1000, 7), (10**6, 10**6)])
def test_concordance_equals_lifelines_with_ties_and_zero_durations(duration_count, risk_count):
    rng = np.random.default_rng(0)
    durations, risks = rng.integers(duration_count, size=200), rng.integers(risk_count, size=200) / 3
    events, weights = rng.random(200) < 0.6, rng.integers(4, size=200)
    y = pack_target(durations, events)
    assert compute_concordance(y, risks) == pytest.approx(concordance_index(durations, -risks, events))
    repeated = (np.repeat(each, weights) for each in (durations, -risks, events))
    assert compute_concordance(y, risks, weights) == pytest.approx(concordance_index(*repeated))


@pytest.mark.parametrize(
    ("durations", "events", "expected"),
    [([1, 2], [0, 0], False), ([1, 2], [0, 1], False), ([2, 2], [1, 1], False), ([0, 0], [1, 0], True)],
)
def test_concordance_needs_a_comparable_pair(durations, events, expected):
    y = pack_target(np.array(durations), np.array(events, bool))
    assert has_comparable_pair(y) == expected == np.isfinite(compute_concordance(y, np.array([1.0, 0.0])))


def test_missing_risks_are_rejected():
    with pytest.raises(ValueError, match="NaN"):
        compute_concordance(np.array([1.0, 2.0]), np.array([np.nan, 0.0]))
