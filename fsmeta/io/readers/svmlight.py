"""Reader for the svmlight and LIBSVM format."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from scipy import sparse
lazy from sklearn.datasets import load_svmlight_file

from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import declare_role
from fsmeta.io.limits import check_size, check_sparse_shape
from fsmeta.io.sparse_table import SparseTable

FEATURE_PREFIX, QUERY, LABEL = "feature_", "qid", "label"
SUFFIXES = (".libsvm", ".svm", ".svmlight")
_LABEL = rb"[+-]?\d[\d.,eE+-]*+"
_FIRST_ROW = re.compile(
    rb"(?:\s|#[^\n]*\n|%b[ \t]*\r?\n){0,1000}+%b(?:[ \t]+(?:qid|\d+):[\w.+-]+)++[ \t]*(?:[#\r\n]|\Z)" % (_LABEL, _LABEL)
)


def is_svmlight(data: bytes) -> bool:
    return _FIRST_ROW.match(data) is not None


def add_absent_features(table: pa.Table, names: Iterable[str]) -> pa.Table:
    """Add the `names` that have the form `feature_N` and are not in `table`. The format omits a feature of zeros."""
    absent = _list_absent_features(table.column_names, names)
    check_size(table.num_rows, table.num_columns + len(absent))
    schema = pa.schema([*table.schema, *(pa.field(name, pa.float64()) for name in absent)])
    return pa.table([*table.columns, *[pa.array(np.zeros(table.num_rows))] * len(absent)], schema=schema)


def add_absent_sparse_features(table: SparseTable, names: Iterable[str]) -> SparseTable:
    """Like `add_absent_features`."""
    absent = _list_absent_features(table.columns.tolist(), names)
    matrix = sparse.hstack([table.matrix, sparse.csc_array((len(table), len(absent)))], "csc")
    return replace(table, matrix=matrix, columns=table.columns.append(pd.Index(absent, dtype=object)))


def _list_absent_features(present: Iterable[str], names: Iterable[str]) -> list[str]:
    return sorted(name for name in set(names).difference(present) if re.fullmatch(rf"{FEATURE_PREFIX}\d+", name))


def measure_svmlight(data: bytes) -> tuple[int, int]:
    """Return the line count and the highest feature index."""
    return len(data.splitlines()), max(map(int, set(re.findall(rb"[ \t](\d{1,18}):", data))), default=0)


def read_svmlight(data: bytes) -> pa.Table:
    table = read_sparse_table(io.BytesIO(data))
    check_size(*table.shape)
    return to_arrow_table(table, table.columns.tolist())


def read_sparse_table(stream: IO[bytes]) -> SparseTable:
    """Return the columns `feature_N`, where N is the index in the file, then `qid` if it varies, and `label`."""
    try:
        X, y, queries = load_svmlight_file(stream, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"The file is not valid svmlight with one label per row: {error}") from error
    first_index = int(not (X.indices == 0).any())
    check_sparse_shape(X.shape[0], X.shape[1] - first_index, X.nnz)
    if len(queries) not in (0, len(y)):
        raise InputError(f"Only {len(queries):,} of the {len(y):,} svmlight rows have a qid.")
    has_groups = len(np.unique(queries)) > 1
    others = pd.DataFrame(({QUERY: queries} if has_groups else {}) | {LABEL: y})
    names = [*(f"{FEATURE_PREFIX}{index}" for index in range(first_index, X.shape[1])), *others.columns]
    matrix = sparse.hstack([sparse.csc_array(X)[:, first_index:], sparse.csc_array(others.to_numpy(np.float64))], "csc")
    return SparseTable(matrix, pd.Index(names, dtype=object), dict(others.items()))


def to_arrow_table(table: SparseTable, names: Sequence[str]) -> pa.Table:
    """Return a dense copy of the columns `names` of a table from `read_sparse_table`."""
    values = table.matrix[:, table.find_indices(names)].toarray(order="F").T
    fields = [
        declare_role(pa.field(name, pa.int64()), "group") if name == QUERY else pa.field(name, pa.float64())
        for name in names
    ]
    arrays = [table[name].to_numpy() if name == QUERY else array for name, array in zip(names, values, strict=True)]
    return pa.table(arrays, schema=pa.schema(fields))
