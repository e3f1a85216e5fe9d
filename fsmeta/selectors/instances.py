"""Shared selector instances. Making a selector costs as much as a small ranking."""

import json
from functools import lru_cache

from fsmeta.selectors import make
from fsmeta.selectors.base import Selector


@lru_cache(maxsize=256)
def get_shared_selector(name: str, seed: int, settings: str = "{}") -> Selector:
    """Return an instance for `rank_columns`, which does not modify it. `settings` is a JSON object."""
    return make(name, **{"random_state": seed} | json.loads(settings))
