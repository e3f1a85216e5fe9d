"""The choice between a decimal point and a decimal comma, for each numeric column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fsmeta.exceptions import InputError
from fsmeta.io.conventions import Conventions
from fsmeta.io.inference.cells import Cells, get_column, to_boolean_mask
from fsmeta.io.inference.notation import CellKinds
from fsmeta.io.inference.numbers import classify_block, describe_cell, iter_blocks


class DecimalMarks(NamedTuple):
    has_comma: np.ndarray  # For each of the inspected columns.
    main_mark: str | None  # None if no option and no cell shows a mark.
    other_columns: list[str]  # All columns whose cells have the mark that is not `main_mark`.


def choose_decimal_marks(
    cells: Cells,
    columns: np.ndarray,
    sampled: CellKinds,
    tokens: Sequence[str],
    decimal: str | None,
    inherited: Conventions,
) -> DecimalMarks:
    """Decide by `decimal`, else a column's cells, else `inherited`, else the other columns, else the delimiter."""
    point, comma = _infer_marks(sampled)
    if decimal is None:
        has_comma, decimal = _detect_commas(cells, columns, point, comma, tokens, inherited)
        point[columns], comma[columns] = ~has_comma, has_comma
    else:
        has_comma = np.full(len(columns), decimal == ",")
    others = np.flatnonzero(point if decimal == "," else comma).tolist()
    return DecimalMarks(has_comma, decimal, [cells.column_names[index] for index in others])


def _detect_commas(
    cells: Cells,
    columns: np.ndarray,
    point: np.ndarray,
    comma: np.ndarray,
    tokens: Sequence[str],
    inherited: Conventions,
) -> tuple[np.ndarray, str | None]:
    """Return a mask of the `columns` with a decimal comma, and the main mark. Update the masks `point` and `comma`."""
    delimiter = cells.dialect.delimiter if cells.dialect else None
    ambiguous_cells = []
    for symbol in ",.":
        if symbol == "." and delimiter != ";" and not comma[columns].any() and inherited.decimal != ",":
            break  # There is no evidence that the point in 1.234 is a thousands separator.
        for block in iter_blocks(cells, columns[~point[columns] & ~comma[columns]]):
            matches = to_boolean_mask(pc.match_substring(cells.get_block(block), symbol)).reshape(len(block), -1)
            if len(block := block[matches.any(axis=1)]):
                kinds = classify_block(cells, block, np.arange(cells.n_rows), tokens)
                point[block], comma[block] = _infer_marks(kinds)
                undecided = ~kinds.is_mostly_text & ~point[block] & ~comma[block]
                ambiguous = matches[matches.any(axis=1)] & kinds.number & undecided[:, None]
                ambiguous_cells += [(block[i], ambiguous[i].argmax()) for i in np.flatnonzero(ambiguous.any(1))]

    has_ambiguous_comma = any("," in get_column(cells, column)[row].as_py() for column, row in ambiguous_cells)
    # In a file that was converted to semicolons, 1,234 may have gained a decimal comma or kept a thousands separator.
    is_converted = delimiter == ";" != inherited.delimiter and inherited.decimal == "." and has_ambiguous_comma
    if inherited.decimal is not None and not (is_converted and point.any() == comma.any()):
        has_comma, mark = _apply_inherited_marks(cells, point, comma, inherited)
        return has_comma[columns], mark

    point, comma = point[columns], comma[columns]
    if ambiguous_cells and point.any() == comma.any() and (delimiter != "," or comma.any()):
        raise InputError(
            f"{describe_cell(cells, *ambiguous_cells[0])} could contain a decimal mark or a thousands separator. "
            "Specify the decimal mark with --decimal . or --decimal ,"
        )
    if comma.any() and not point.any():
        return np.ones(len(columns), dtype=bool), ","
    return comma, "." if point.any() or delimiter == "," else None


def _apply_inherited_marks(
    cells: Cells, point: np.ndarray, comma: np.ndarray, inherited: Conventions
) -> tuple[np.ndarray, str | None]:
    """Return a mask of all columns with a decimal comma, and the main mark: the inherited one, unless cells differ."""
    exceptions, mark = set(inherited.other_decimal_columns), inherited.decimal
    is_exception = np.array([name.strip() in exceptions for name in cells.column_names])
    point_count, comma_count = (np.count_nonzero(mask & ~is_exception) for mask in (point, comma))
    if point_count != comma_count:
        mark = "," if comma_count > point_count else "."
    elif cells.dialect and cells.dialect.delimiter == "," != inherited.delimiter:
        mark = "."  # A file that was converted to commas between cells has decimal points.
    defaults = (mark == ",") ^ (is_exception & (mark == inherited.decimal))
    return comma | (defaults & ~point), mark


def _infer_marks(kinds: CellKinds) -> tuple[np.ndarray, np.ndarray]:
    """Mask the numeric columns that require a decimal point, and those that require a comma, by majority of cells."""
    point, comma = (kinds.point & ~kinds.comma).sum(axis=1), (kinds.comma & ~kinds.point).sum(axis=1)
    is_numeric = ~kinds.is_mostly_text
    return is_numeric & (point > 0) & (point >= comma), is_numeric & (comma > point)
