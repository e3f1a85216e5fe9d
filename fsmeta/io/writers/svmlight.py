"""Writer of the svmlight format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fsmeta.io.readers.svmlight import FEATURE_PREFIX, LABEL, QUERY
from fsmeta.io.sparse_table import SparseTable


def write_svmlight(table: SparseTable, names: Sequence[str], path: Path) -> None:
    """Write the label, any qid and the features among `names`, which keep their indices in the source."""
    columns = np.sort(table.find_indices([name for name in names if name.startswith(FEATURE_PREFIX)]))
    keys = np.array([name.removeprefix(FEATURE_PREFIX) for name in table.columns[columns]], dtype=object)
    matrix = table.matrix[:, columns].tocsr()
    heads = list(map(_format_number, table[LABEL].tolist()))
    if QUERY in table.columns:
        heads = [f"{head} {QUERY}:{query}" for head, query in zip(heads, table[QUERY].tolist(), strict=True)]
    with path.open("w", encoding="ascii", newline="\n") as file:
        for head, start, end in zip(heads, matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True):
            values = map(_format_number, matrix.data[start:end].tolist())
            print(head, *map("{}:{}".format, keys[matrix.indices[start:end]], values, strict=True), file=file)


def _format_number(value: float) -> str:
    return repr(value).removesuffix(".0")
