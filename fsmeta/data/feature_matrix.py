"""The in-memory representation of features, and conversion from the supported containers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
lazy from sklearn.utils import check_array

from fsmeta.data.parsing.level_variants import match_levels, merge_level_variants
from fsmeta.data.parsing.string_blocks import encode_string_block
from fsmeta.exceptions import InputError
from fsmeta.io.inference.cells import format_level
from fsmeta.io.limits import check_size
lazy from fsmeta.data.source_view import SourceView

type Levels = Mapping[int, Sequence[str]]  # The categories of each nominal column, by column index.

_BLOCK_ROWS = 512
_COLUMNWISE_ROW_THRESHOLD = 20_000  # Taller frames are converted one column at a time, which avoids two full copies.


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """A column-major float64 matrix, with NaN for missing values and indices into `levels` in nominal columns."""

    values: np.ndarray
    names: Sequence[str]
    levels: Levels
    source: SourceView | None = None  # The same rows and columns in the caller's own container.
    is_sparse: ClassVar[bool] = False  # See `SparseFeatures`.

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of levels of each column; 0 marks a numeric one."""
        counts = np.zeros(self.width, dtype=np.int64)
        for column, levels in self.levels.items():
            counts[column] = max(len(levels), 1)
        return counts

    def take_rows(self, rows: np.ndarray) -> FeatureMatrix:
        values = np.take(self.values.T, rows, axis=1).T
        return replace(self, values=values, source=self.source and self.source.take_rows(rows))

    def take_columns(self, columns: np.ndarray) -> FeatureMatrix:
        indices = columns.tolist()
        levels = {new: self.levels[old] for new, old in enumerate(indices) if old in self.levels}
        source = self.source and self.source.take_columns(columns)
        return FeatureMatrix(self.values.T[columns].T, [self.names[old] for old in indices], levels, source)

    def find_missing_value_rows(self) -> np.ndarray:
        """Return rows among which every column that has missing values has one."""
        is_missing = np.isnan(self.values)
        return is_missing.argmax(axis=0)[is_missing.any(axis=0)]

    def to_dense(self) -> FeatureMatrix:
        return self

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.values, columns=list(self.names), copy=True)
        for column, levels in self.levels.items():
            codes = np.nan_to_num(self.values[:, column], nan=-1).astype(np.int64)
            frame.isetitem(column, pd.Categorical.from_codes(codes, list(levels), validate=False))
        return frame


def as_pandas(container: Any) -> Any:
    """Convert a polars or Arrow container to pandas, and return any other unchanged."""
    if not hasattr(container, "to_pandas"):
        return container
    try:
        return container.to_pandas()
    except (TypeError, ValueError, NotImplementedError) as error:
        message = f"A column has a type that pandas lacks, such as a 128-bit integer. Cast or drop it. {error}"
        raise InputError(message) from error


def check_shape(row_count: int, column_count: int) -> None:
    if not row_count or not column_count:
        raise InputError(f"The table is empty: it has {row_count} rows and {column_count} columns.")
    check_size(row_count, column_count)


def to_data_frame(X: Any) -> pd.DataFrame:
    """Convert nested lists, an array, a sparse matrix, or a polars or Arrow table. Return a DataFrame unchanged."""
    if isinstance(X := as_pandas(X), pd.DataFrame):
        return X
    try:  # The object dtype keeps rows that mix strings and numbers from becoming all strings.
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        return to_feature_matrix(X, merge_variants=False).to_frame()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"X must be a table of rows and columns. {error}") from error


def to_feature_matrix(X: Any, levels: Levels | None = None, *, merge_variants: bool = True) -> FeatureMatrix:
    """Convert an array, a sparse matrix, or a pandas, polars or Arrow table. Infinities become missing values.

    Given the `levels` from training, the same columns are nominal, and an unseen level gets the next unused code.
    Without them, `merge_variants` makes one level of spellings such as `Lyon` and `LYON`.
    """
    X = as_pandas(X)
    is_numeric_array = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
    if not is_numeric_array and not isinstance(X, pd.DataFrame):
        X = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
    check_shape(*X.shape)
    if not isinstance(X, np.ndarray | pd.DataFrame):  # Sparse.
        X = X.toarray(order="F")
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not levels:
        values, levels = _copy_column_major(X), {}
    else:
        merge_variants &= levels is None
        values, levels = _convert_frame(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X), levels)
        levels = merge_level_variants(values, levels)[0] if merge_variants else levels
    if not (is_numeric_array and X.dtype.kind != "f") and (is_infinite := np.isinf(values)).any():
        values[is_infinite] = np.nan
    names = map(str, X.columns.tolist()) if isinstance(X, pd.DataFrame) else _make_default_names(X.shape[1])
    return FeatureMatrix(values, list(names), levels)


def _copy_column_major(X: np.ndarray) -> np.ndarray:
    """Copy to float64 in blocks of rows that stay in the cache, which transposes a tall array twice as fast."""
    values, step = np.empty(X.shape, order="F"), len(X) if X.flags.f_contiguous else _BLOCK_ROWS
    for start in range(0, len(X), step):
        values[start : start + step] = X[start : start + step]
    return values


@lru_cache(maxsize=4)
def _make_default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(width))


def iter_columns(frame: pd.DataFrame, indices: list[int]) -> Iterator[tuple[int, pd.Series]]:
    """Yield each index with its column, which on a wide frame is much faster than indexing each column."""
    subset = frame if len(indices) == frame.shape[1] else frame.iloc[:, indices]
    return zip(indices, (series for _, series in subset.items()), strict=True)


def _convert_frame(frame: pd.DataFrame, known_levels: Levels | None) -> tuple[np.ndarray, Levels]:
    is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()])
    is_numeric[list(known_levels or ())] = False
    if is_numeric.all():
        return np.asfortranarray(frame.to_numpy(np.float64, copy=True, na_value=np.nan)), {}

    values = np.empty(frame.shape, order="F")
    if len(frame) > _COLUMNWISE_ROW_THRESHOLD:
        for index in np.flatnonzero(is_numeric).tolist():
            values[:, index] = frame.iloc[:, index].to_numpy(np.float64, na_value=np.nan)
    else:
        values.T[is_numeric] = frame.iloc[:, is_numeric].to_numpy(np.float64, na_value=np.nan).T
    levels: dict[int, Sequence[str]] = {}
    if known_levels is None:
        block = encode_string_block(frame)
        values.T[block.columns], levels = block.codes, dict(zip(block.columns, block.levels, strict=True))
    for index, series in iter_columns(frame, [i for i in np.flatnonzero(~is_numeric).tolist() if i not in levels]):
        if known_levels and index in known_levels:
            values[:, index], levels[index] = _encode_levels(series, known_levels[index])
        elif (numbers := _convert_to_floats(series)) is not None:
            values[:, index] = numbers
        elif known_levels is None:
            values[:, index], levels[index] = _encode_levels(series, None)
        else:
            try:
                values[:, index] = pd.to_numeric(series.astype(object)).to_numpy(np.float64, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise InputError(f"Column {series.name!r} was numeric in training but now holds text.") from error
    return values, dict(sorted(levels.items()))


def _convert_to_floats(series: pd.Series) -> np.ndarray | None:
    """Convert boxed numbers, timestamps or durations to float64, and return None for any other type."""
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
        return series.to_numpy(np.float64, na_value=np.nan)
    if kind in ("datetime64", "datetime", "date"):
        series = pd.to_datetime(series, utc=True) - pd.Timestamp("1970-01-01", tz="UTC")
    return series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan) if series.dtype.kind == "m" else None


def _encode_levels(series: pd.Series, levels: Sequence[str] | None) -> tuple[np.ndarray, Sequence[str]]:
    codes, uniques = series.array.factorize()
    names = [format_level(value) for value in uniques.tolist()]
    if levels is None:
        levels = sorted(set(names))  # Sorted, so that codes depend on neither row order nor container.
    return np.array([*match_levels(names, levels), np.nan])[codes], levels
