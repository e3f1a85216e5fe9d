"""Which columns of a dataset are relevant, redundant or irrelevant, where that is known."""

from collections.abc import Sequence

from fsmeta.data.dataset import Dataset
from fsmeta.exceptions import InputError, make_unknown_name_error
from fsmeta.results.schema import IRRELEVANT, ORIGINAL, REDUNDANT, RELEVANT


def get_ground_truth(dataset: Dataset, relevant: Sequence[str], redundant: Sequence[str]) -> dict[str, str] | None:
    """Return the relevance of each column by name: as declared, or else as the dataset's generator states it."""
    if not relevant:
        if redundant:
            raise InputError("A dataset that declares `redundant` columns must declare its `relevant` ones too.")
        relevant, redundant = (dataset.origin.get(key, ()) for key in (RELEVANT, REDUNDANT))
    known_names = dict.fromkeys([*dataset.roles, *dataset.columns.names])
    for name in (*relevant, *redundant):
        if name not in known_names:
            raise make_unknown_name_error("column", name, known_names)
        if name in relevant and name in redundant:
            raise InputError(f"The column {name!r} is declared both relevant and redundant.")
    declared = dict.fromkeys(relevant, RELEVANT) | dict.fromkeys(redundant, REDUNDANT)
    return dict.fromkeys(dataset.columns.names, IRRELEVANT) | declared if relevant else None


def get_relevance(parent_relevance: str, kind: str) -> str:
    """Return the relevance of a column of `kind`, as in `column_kinds`, that derives from a parent column."""
    if kind == ORIGINAL:
        return parent_relevance
    return REDUNDANT if kind == REDUNDANT and parent_relevance != IRRELEVANT else IRRELEVANT
