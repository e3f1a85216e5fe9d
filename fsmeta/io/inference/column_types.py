"""Conversion of untyped cells to a DataFrame of numeric, text and boolean columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.exceptions import format_names
from fsmeta.io.column_names import is_amount_name, is_date_name, is_key_name
from fsmeta.io.conventions import Inheritance
from fsmeta.io.inference.cells import Cells, ColumnNotes, get_column
from fsmeta.io.inference.decimal_marks import DecimalMarks, choose_decimal_marks
from fsmeta.io.inference.missing_markers import MissingMarkers
from fsmeta.io.inference.notation import NUMERIC_MISSING_TOKENS
from fsmeta.io.inference.numbers import read_numbers, sample_cell_kinds
from fsmeta.io.inference.text_columns import read_text_columns
from fsmeta.io.inference.units import parse_durations, remove_units
from fsmeta.io.limits import is_short_and_wide

_MAX_CLASSES_WITH_UNIT = 10  # A target with more values is a quantity; "36 months" and "60 months" are classes.
_SERIAL_DATE_RANGE = (32874, 51136)  # 1990 to 2040.


class ColumnTypeOverrides(NamedTuple):
    """The columns whose type inference depends on the options."""

    target: str | None
    categorical: Collection[str]
    text: Collection[str]  # Groups, keys and dropped columns, which are never parsed as numbers.
    inherited: Inheritance = Inheritance()


class TypedFrame(NamedTuple):
    frame: pd.DataFrame
    unit_columns: set[str]  # Numeric columns whose cells also have a unit or are durations.
    decimal_marks: DecimalMarks | None = None  # None in a format with column types.


def build_typed_frame(
    cells: Cells, overrides: ColumnTypeOverrides, decimal: str | None, markers: MissingMarkers, notes: list[str]
) -> TypedFrame:
    names, tokens = cells.column_names, (*NUMERIC_MISSING_TOKENS, *markers.markers)
    markers.record_text(cells.text)
    column_notes: ColumnNotes = defaultdict(list)
    sampled = sample_cell_kinds(cells, tokens)
    is_inferred = np.array([name not in overrides.categorical and name not in overrides.text for name in names])
    may_have_unit = is_inferred.copy()
    if overrides.target in names and is_inferred[target := names.index(overrides.target)]:
        labels = pc.unique(get_column(cells, target))
        is_inferred[target] = not pc.is_in(labels, pa.array(["None", "none"])).true_count  # None is a valid class.
        may_have_unit[target] = is_inferred[target] and len(labels) > _MAX_CLASSES_WITH_UNIT

    others = parse_durations(cells, sampled, may_have_unit, tokens, column_notes)
    unit_columns = {names[column] for column in others}
    unitless_cells, units = remove_units(cells, sampled, may_have_unit, tokens, column_notes)
    if units:
        sampled = sample_cell_kinds(unitless_cells, tokens)
    # A majority of text does not suffice: a measurement may be mostly below its limit of detection ("<LOD").
    is_inferred &= sampled.text.sum(axis=1) <= 9 * sampled.number.sum(axis=1)
    is_inferred[[*others, *(column for column in units if is_key_name(names[column]))]] = False
    inferred, inherited = np.flatnonzero(is_inferred), overrides.inherited
    marks = choose_decimal_marks(unitless_cells, inferred, sampled, tokens, decimal, inherited.conventions)
    numeric, values = read_numbers(
        unitless_cells, inferred, marks.has_comma, markers, set(inherited.numeric), column_notes
    )
    _report_serial_dates(values, [names[column] for column in numeric.tolist()], column_notes)
    for column in sorted(units.keys() & set(numeric.tolist())):
        unit_columns.add(names[column])
        column_notes["Read as numbers with one unit: {}."].append(f"{names[column]!r} in {units[column]}")

    if len(text_columns := np.setdiff1d(np.arange(cells.n_columns), [*numeric, *others])):
        spellings = markers.markers and markers.find_spellings(cells.get_strings(text_columns), marks.main_mark or ".")
        has_na_level = dict.fromkeys(inherited.nominal, False) | dict.fromkeys(inherited.na_level_columns, True)
        arrays = read_text_columns(
            cells, text_columns, spellings, overrides.target, overrides.categorical, has_na_level, column_notes
        )
        others.update(zip(text_columns.tolist(), arrays, strict=True))
    frame = pd.DataFrame(values.T, columns=numeric, copy=False)
    if others:
        frame = pd.concat([frame, *_build_other_frames(others, cells.n_rows)], axis=1).sort_index(axis=1)
    notes += [template.format(format_names(columns)) for template, columns in column_notes.items()]
    return TypedFrame(frame.set_axis(pd.Index(names, dtype=object), axis=1), unit_columns, marks)


def _build_other_frames(arrays: dict[int, pa.Array], row_count: int) -> Iterator[pd.DataFrame]:
    """Yield frames that together have all `arrays`, labeled with their column indices."""
    strings = {column: array for column, array in arrays.items() if array.type == pa.string()}
    if is_short_and_wide(row_count, len(strings)):
        encoded = pa.concat_arrays(list(strings.values())).dictionary_encode(null_encoding="encode")
        block = np.array(encoded.dictionary.to_pylist(), dtype=object)[encoded.indices.to_numpy()]
        yield pd.DataFrame(block.reshape(-1, row_count).T, columns=list(strings), dtype=object, copy=False)
        arrays = {column: array for column, array in arrays.items() if column not in strings}
    if arrays:
        table = pa.table(list(arrays.values()), names=list(map(str, arrays)))
        yield table.to_pandas(use_threads=False).set_axis(list(arrays), axis=1)


def _report_serial_dates(values: np.ndarray, names: list[str], notes: ColumnNotes) -> None:
    """Report integer columns in the range of spreadsheet dates whose names give no sign of a date or an amount."""
    head, (first, last) = values[:, :50], _SERIAL_DATE_RANGE
    is_possible = np.isnan(head) | ((head >= first) & (head <= last) & (head == np.rint(head)))
    for index in np.flatnonzero(is_possible.all(axis=1) & (np.count_nonzero(~np.isnan(head), axis=1) >= 10)).tolist():
        if not is_date_name(names[index]) and not is_amount_name(names[index]):
            notes["Read as numbers, but they may be spreadsheet dates: {}; --time or --drop excludes dates."].append(
                repr(names[index])
            )
