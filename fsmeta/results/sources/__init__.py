"""The sources that only benchmarks read, by the scheme of `SCHEME:IDENTIFIER`."""

from collections.abc import Callable

from fsmeta.data import sources
from fsmeta.data.dataset import Dataset
from fsmeta.io.options import ReadOptions
from fsmeta.results.sources import packaged, synthetic

LOADERS: dict[str, Callable[[str, ReadOptions], Dataset]] = {
    packaged.SCHEME: packaged.load_dataset,
    synthetic.SCHEME: synthetic.load_dataset,
}


def load_source(source: str, options: ReadOptions, model_task: str | None) -> Dataset:
    """Like `fsmeta.data.sources.load`, with the schemes of `LOADERS` too."""
    scheme, _, identifier = source.partition(":")
    return LOADERS[scheme](identifier, options) if scheme in LOADERS else sources.load(source, options, model_task)
