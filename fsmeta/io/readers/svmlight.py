"""Reader for the svmlight and LIBSVM format."""

import io
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
lazy from sklearn.datasets import load_svmlight_file

from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import declare_role
from fsmeta.io.limits import check_size, check_sparse_width

_LABEL = rb"[+-]?\d[\d.,eE+-]*+"
_FIRST_ROW = re.compile(
    rb"(?:\s|#[^\n]*\n|%b[ \t]*\r?\n){0,1000}+%b(?:[ \t]+(?:qid|\d+):[\w.+-]+)++[ \t]*(?:[#\r\n]|\Z)" % (_LABEL, _LABEL)
)


def is_svmlight(data: bytes) -> bool:
    return _FIRST_ROW.match(data) is not None


def add_absent_features(table: pa.Table, names: Iterable[str]) -> pa.Table:
    """Add the `names` that have the form `feature_N` and are not in `table`. The format omits a feature of zeros."""
    absent = sorted(name for name in set(names).difference(table.column_names) if re.fullmatch(r"feature_\d+", name))
    check_size(table.num_rows, table.num_columns + len(absent))
    schema = pa.schema([*table.schema, *(pa.field(name, pa.float64()) for name in absent)])
    return pa.table([*table.columns, *[pa.array(np.zeros(table.num_rows))] * len(absent)], schema=schema)


def measure_svmlight(data: bytes) -> tuple[int, int]:
    """Return the line count and the highest feature index."""
    return len(data.splitlines()), max(map(int, set(re.findall(rb"[ \t](\d{1,18}):", data))), default=0)


def read_svmlight(data: bytes) -> pa.Table:
    """Return the columns `feature_N`, where N is the index in the file, then `qid` if there is one, and `label`."""
    try:
        X, y, queries = load_svmlight_file(io.BytesIO(data), zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"The file is not valid svmlight with one label per row: {error}") from error
    check_size(*X.shape)
    first_index = 0 if re.search(rb"[ \t]0:", data) else 1
    check_sparse_width(X.shape[1] - first_index)
    names = [f"feature_{index}" for index in range(first_index, X.shape[1])]
    table = pa.table(list(X.toarray(order="F").T[first_index:]), names=names)
    if len(queries) not in (0, len(y)):
        raise InputError(f"Only {len(queries):,} of the {len(y):,} svmlight rows have a qid.")
    if len(np.unique(queries)) > 1:
        table = table.append_column(declare_role(pa.field("qid", pa.int64()), "group"), [queries])
    return table.append_column("label", [y])
