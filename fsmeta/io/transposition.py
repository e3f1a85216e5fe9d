"""Transposition of a table with a row for each feature, such as an expression matrix with annotation columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import deduplicate_names
from fsmeta.io.inference.cells import Cells, ColumnDeclaration, Content, SampleMetadata, format_level, get_column
from fsmeta.io.inference.notation import NUMERIC_MISSING_TOKENS, classify_cells
from fsmeta.io.inference.numbers import sample_cell_kinds
from fsmeta.io.readers.layout import HEAD_ROWS
from fsmeta.io.readers.sample_metadata import parse_metadata_rows

_SAMPLE_COLUMN = "sample"
_SHAPE_MESSAGE = "--transpose needs a column of feature names, followed by a numeric column for each sample."
_ANNOTATION_NAME = re.compile(
    r"(gene.?|entrez.?(gene)?.?|probe.?)id|entrez|chr|chrom(osome)?|start|end|stop|strand|pos(ition)?|(gene.?)?length"
    r"|gweight|(.*[\W_])?(p.?val(ue)?|call)",
    re.IGNORECASE,
)


def transpose_content(content: Content, label_keys: Sequence[set[str]], notes: list[str]) -> Content:
    """Return a table with a row for each sample. `label_keys` has the values of each possible key of the labels."""
    if isinstance(content, Cells):
        content = _move_header_to_sample_names(content, label_keys, notes)
        is_text = sample_cell_kinds(content, NUMERIC_MISSING_TOKENS).is_mostly_text
    else:
        is_text = np.array([not _is_numeric_column(column) for column in content.columns])
    names = [name.strip() for name in content.column_names]
    sample_names = max(label_keys, key=lambda values: len(values.intersection(names)), default=set())
    is_labeled = np.array([index > 0 and name in sample_names for index, name in enumerate(names)])
    name_column, is_skipped = _find_annotations(content, names, is_text, is_labeled)
    if isinstance(content, Cells):
        is_skipped[name_column + 1 :] |= np.isin(content.column_names[name_column + 1 :], list(content.declarations))
    if is_skipped.any():
        skipped = dict.fromkeys(repr(names[index]) for index in np.flatnonzero(is_skipped))
        notes.append(f"Skipped columns that are not samples: {format_names(skipped)}.")
    columns = np.flatnonzero(~is_skipped)
    if len(columns) < 2:
        raise InputError(_SHAPE_MESSAGE)
    if isinstance(content, Cells):
        cells = content.take_subset(columns, np.arange(content.n_rows)).swap_axes(_SAMPLE_COLUMN)
        return _append_metadata(cells, content.sample_metadata, notes) if content.sample_metadata else cells
    samples = content.select(columns[1:].tolist())
    try:
        values = np.array([column.cast(pa.float64()).to_numpy() for column in samples.columns])
    except pa.ArrowException as error:
        raise InputError(_SHAPE_MESSAGE) from error
    feature_names = map(format_level, content.column(name_column).to_pylist())
    return pa.table([samples.column_names, *np.ascontiguousarray(values.T)], names=[_SAMPLE_COLUMN, *feature_names])


def _append_metadata(cells: Cells, metadata: SampleMetadata, notes: list[str]) -> Cells:
    """Add a column for each field of `metadata`, declared as not being a feature."""
    samples = get_column(cells, 0).to_pylist()
    names = deduplicate_names([*cells.column_names, *metadata])[cells.n_columns :]
    columns = {
        name: [values.get(sample) or None for sample in samples]
        for name, values in zip(names, metadata.values(), strict=True)
    }
    notes.append(f"Sample metadata, which --target, --group or --keep can name: {format_names(map(repr, names))}.")
    declarations = dict.fromkeys(names, ColumnDeclaration("set-aside"))
    return replace(cells.append_text_columns(columns), declarations=declarations)


def _is_numeric_column(column: pa.ChunkedArray) -> bool:
    try:
        column.cast(pa.float64())
    except pa.ArrowException:
        return False
    return True


def _move_header_to_sample_names(cells: Cells, label_keys: Sequence[set[str]], notes: list[str]) -> Cells:
    """Make the row that has the labels' sample names the header, and the rows above it sample metadata."""
    header = set(map(str.strip, cells.column_names[1:]))
    if not label_keys or any(
        2 * len(values & header) >= min(len(values), cells.n_columns - 1) for values in label_keys
    ):
        return cells
    for row in range(min(HEAD_ROWS, cells.n_rows - 1)):
        names = cells.get_row(row)
        for values in label_keys:
            matches = [name for name in map(str.strip, names[1:]) if name in values]
            if len(set(matches)) == len(matches) >= max(2, 0.8 * min(len(values), len(names) - 1)):
                notes.append(f"{cells.format_location(0, row)} has the sample names; the rows above it were skipped.")
                body = cells.take_subset(np.arange(cells.n_columns), np.arange(row + 1, cells.n_rows))
                metadata = parse_metadata_rows([cells.column_names, *map(cells.get_row, range(row))], names)
                return replace(body, column_names=names, sample_metadata=metadata)
    return cells


def _find_annotations(
    content: Content, names: list[str], is_text: np.ndarray, is_labeled: np.ndarray
) -> tuple[int, np.ndarray]:
    """Return the index of the column of feature names, and a mask of the other columns that are not samples."""
    counts = Counter(names)
    is_repeated = np.array([counts[name] > 1 for name in names])
    is_skipped = np.array([_ANNOTATION_NAME.fullmatch(name) is not None for name in names])
    if is_labeled.any():
        has_numeric_samples, first_sample = is_text[is_labeled].mean() < 0.5, int(is_labeled.argmax())
        is_skipped |= is_repeated
    else:  # A column of calls may follow each sample.
        numeric_count = np.count_nonzero(~is_text & ~is_skipped)
        has_numeric_samples = 2 * is_text.sum() <= len(names) or numeric_count >= max(3, len(names) / 4)
        first_sample = 3
    name_column = 0
    if has_numeric_samples:
        is_skipped |= is_text
        name_column = next(iter(np.flatnonzero((is_text & ~is_repeated)[:first_sample]).tolist()), 0)
        if is_labeled.any() and isinstance(content, Cells):
            is_skipped |= _has_text_beside_numbers(content, ~is_skipped & ~is_labeled, first_sample)
    is_skipped &= ~is_labeled
    is_skipped[:name_column], is_skipped[name_column] = True, False
    return name_column, is_skipped


def _has_text_beside_numbers(cells: Cells, is_candidate: np.ndarray, sample: int) -> np.ndarray:
    """Mask the candidates that have text where the column `sample` has a number, such as chromosomes 1, 2 and X."""

    def find_text(columns: np.ndarray) -> np.ndarray:
        return classify_cells(cells.get_block(columns), NUMERIC_MISSING_TOKENS, (len(columns), cells.n_rows)).text

    mask = np.zeros(cells.n_columns, dtype=bool)
    if is_candidate.any():
        mask[is_candidate] = (find_text(np.flatnonzero(is_candidate)) & ~find_text(np.array([sample]))).any(axis=1)
    return mask
