"""Handlers for sources of the form `SCHEME:IDENTIFIER`, registered by the `fsmeta` package on import."""

from collections.abc import Callable

lazy from fsmeta.data.dataset import Dataset
lazy from fsmeta.io.options import ReadOptions

type Loader = Callable[[str, ReadOptions, str | None], Dataset]  # The last argument is as `model_task` in `load`.

LOADERS: dict[str, Loader] = {}  # For an identifier that names one dataset.
EXPANDERS: dict[str, Callable[[str], list[str]]] = {}  # For an identifier that names a list of sources.
