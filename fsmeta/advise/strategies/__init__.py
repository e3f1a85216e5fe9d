"""The goals of selection. Everything that depends on the goal is in its strategy."""

from fsmeta.advise.strategies.base import Strategy
from fsmeta.advise.strategies.compact import CompactStrategy
from fsmeta.advise.strategies.relevant import RelevantStrategy
from fsmeta.advise.strategies.score import ScoreStrategy

STRATEGIES: dict[str, Strategy] = {
    "score": ScoreStrategy(),
    "compact": CompactStrategy(),
    "relevant": RelevantStrategy(),
}
