"""The cells of a text file, worksheet or JSON file, before type inference."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Text files, worksheets and JSON yield untyped cells; the other formats store column types.
type Content = Cells | pa.Table
# The columns that each note concerns. A note has one replacement field, for their names.
type ColumnNotes = defaultdict[str, list[str]]
# By field, such as "tissue", the value of each sample by its name.
type SampleMetadata = Mapping[str, Mapping[str, str]]

_ROLE_KEY = b"fsmeta.role"


class ColumnDeclaration(NamedTuple):
    """What a file states about a column, besides its stored type."""

    role: str | None  # A `ColumnRole.kind`: "target", "weight", "group" or "set-aside".
    is_nominal: bool = False


class Dialect(NamedTuple):
    delimiter: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"


@dataclass(frozen=True, eq=False)
class Cells:
    """All cells in one column-major array, so that a wide table is as cheap to process as a tall one."""

    column_names: list[str]
    text: pa.Array  # Null for an empty cell, and for a cell in `numbers`.
    line_numbers: np.ndarray  # The source line of each row or, after transposition, of each column.
    dialect: Dialect | None = None  # Text files only.
    sheet_values: np.ndarray | None = None  # Worksheets and JSON: the stored values, of shape (n_columns, n_rows).
    numbers: np.ndarray | None = None  # The numeric `sheet_values`; NaN elsewhere.
    transposed: bool = False
    declarations: Mapping[str, ColumnDeclaration] = field(default_factory=dict)  # By column name.
    sample_metadata: SampleMetadata = field(default_factory=dict)  # It becomes columns in a transposition.

    @property
    def n_columns(self) -> int:
        return len(self.column_names)

    @property
    def n_rows(self) -> int:
        return len(self.text) // self.n_columns

    def get_block(self, columns: np.ndarray, rows: np.ndarray | None = None) -> pa.Array:
        """Return a column-major block of `text`. `columns` must be ascending."""
        if rows is None and len(columns) and columns[-1] - columns[0] == len(columns) - 1:
            return self.text.slice(columns[0] * self.n_rows, len(columns) * self.n_rows)
        rows = np.arange(self.n_rows) if rows is None else rows
        return self.text.take((columns[:, None] * self.n_rows + rows).ravel())

    def get_stored_numbers(self, columns: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray | None:
        if self.numbers is None:
            return None
        return self.numbers[columns] if rows is None else self.numbers[np.ix_(columns, rows)]

    def get_strings(self, columns: np.ndarray, rows: np.ndarray | None = None) -> pa.Array:
        """Return the same block as `get_block`, with a worksheet's numbers formatted as text."""
        text, numbers = self.get_block(columns, rows), self.get_stored_numbers(columns, rows)
        return text if numbers is None else pc.coalesce(text, _format_numbers(numbers.ravel()))

    def get_row(self, index: int) -> list[str]:
        return self.get_strings(np.arange(self.n_columns), np.array([index])).fill_null("").to_pylist()

    def format_location(self, column: int, row: int) -> str:
        return f"{'Line' if self.dialect else 'Row'} {self.line_numbers[column if self.transposed else row]:,}"

    def take_subset(self, columns: np.ndarray, rows: np.ndarray) -> Cells:
        if len(columns) == self.n_columns and len(rows) == self.n_rows:
            return self
        return replace(
            self,
            column_names=[self.column_names[column] for column in columns],
            text=self.get_block(columns, rows),
            line_numbers=self.line_numbers[rows],
            sheet_values=None if self.sheet_values is None else self.sheet_values[np.ix_(columns, rows)],
            numbers=self.get_stored_numbers(columns, rows),
        )

    def swap_axes(self, index_name: str) -> Cells:
        """Transpose: the first column becomes the header, and the header a first column called `index_name`."""
        samples = np.array(self.column_names[1:], dtype=object)
        order = np.arange(self.n_rows)[:, None] + self.n_rows * np.arange(1, self.n_columns)
        return Cells(
            [index_name, *get_column(self, 0).fill_null("").to_pylist()],
            pa.concat_arrays([pa.array(samples, pa.string()), self.text.take(order.ravel())]),
            np.r_[self.line_numbers[0] - 1, self.line_numbers],
            self.dialect,
            None if self.sheet_values is None else np.vstack([samples, self.sheet_values[1:].T]),
            None if self.numbers is None else np.vstack([np.full(len(samples), np.nan), self.numbers[1:].T]),
            transposed=True,
        )

    def append_text_columns(self, columns: Mapping[str, list[str | None]]) -> Cells:
        values = np.array(list(columns.values()), dtype=object).reshape(len(columns), self.n_rows)
        return replace(
            self,
            column_names=[*self.column_names, *columns],
            text=pa.concat_arrays([self.text, pa.array(values.ravel(), pa.string())]),
            line_numbers=np.pad(self.line_numbers, (0, len(columns) * self.transposed), mode="edge"),
            sheet_values=None if self.sheet_values is None else np.vstack([self.sheet_values, values]),
            numbers=None if self.numbers is None else np.vstack([self.numbers, np.full(values.shape, np.nan)]),
        )


def build_typed_cells(names: list[str], values: np.ndarray, line_numbers: np.ndarray) -> Cells:
    """Build cells from Python `values` of shape (n_columns, n_rows). None, NaN and "" are empty cells."""
    types = np.asarray(np.frompyfunc(type, 1, 1)(values))
    is_number = types == np.array(float)
    if (is_int := types == np.array(int)).any():  # Longer integers stay text, which keeps all their digits.
        is_number[is_int] = np.abs(values[is_int]) < 2**53
    numbers = np.full(values.shape, np.nan)
    numbers[is_number] = values[is_number]
    strings = pa.array(
        [None if cell is None else str(cell) or None for cell in values[~is_number].tolist()], pa.string()
    )
    text = strings.take(pa.array(np.cumsum(~is_number) - 1, mask=is_number.ravel()))
    return Cells(names, text, line_numbers, None, values, numbers)


def declare_role(column: pa.Field, role: str) -> pa.Field:
    return column.with_metadata({_ROLE_KEY: role})


def get_declarations(content: Content) -> Mapping[str, ColumnDeclaration]:
    if isinstance(content, Cells):
        return content.declarations
    roles = {column.name: column.metadata.get(_ROLE_KEY) for column in content.schema if column.metadata}
    return {name: ColumnDeclaration(role.decode()) for name, role in roles.items() if role}


def rename_columns(content: Content, names: list[str]) -> Content:
    if names == content.column_names:
        return content
    if not isinstance(content, Cells):
        return content.rename_columns(names)
    new_names = dict(zip(content.column_names, names, strict=True))
    declarations = {new_names.get(name, name): declaration for name, declaration in content.declarations.items()}
    return replace(content, column_names=names, declarations=declarations)


def count_rows(content: Content) -> int:
    return content.n_rows if isinstance(content, Cells) else content.num_rows


def get_column(content: Content, index: int) -> pa.Array:
    return content.get_strings(np.array([index])) if isinstance(content, Cells) else content.column(index)


def format_level(value: object) -> str:
    """Format a categorical level; 1 and 1.0 are equal, since missing values turn integer columns into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _format_numbers(numbers: np.ndarray) -> pa.Array:
    """Return the shortest text that round-trips. Integers may be identifiers, so they get no exponent."""
    integer_mask = is_integer(numbers)
    integers = pa.array(np.where(integer_mask, numbers, 0).astype(np.int64), mask=~integer_mask)
    return pc.coalesce(integers.cast(pa.string()), pa.array(numbers, from_pandas=True).cast(pa.string()))


def is_integer(numbers: np.ndarray) -> np.ndarray:
    return (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)


def to_boolean_mask(flags: pa.Array) -> np.ndarray:
    """Convert an Arrow boolean array to NumPy, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
