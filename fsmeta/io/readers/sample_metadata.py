"""The sample metadata of expression matrices: GEO's `!Sample_` lines, and the rows below a GCT 1.3 header."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fsmeta.io.inference.cells import SampleMetadata

_GEO_PREFIX = "!Sample_"
_GCT_DIMENSIONS = re.compile(rb'"?#1\.3"?[\s,;]+\d+[\t ,;]+\d+[\t ,;]+(\d+)[\t ,;]+(\d+)[\t ,;]*\r?\n')
GCT_HEADER_LINE = 3


class GctDimensions(NamedTuple):
    annotation_column_count: int  # After the column of feature names.
    metadata_row_count: int  # After the header.


def parse_gct_dimensions(data: bytes) -> GctDimensions | None:
    match = _GCT_DIMENSIONS.match(data)
    return GctDimensions(int(match[1]), int(match[2])) if match else None


def parse_metadata_rows(rows: Iterable[list[str]], header: list[str]) -> SampleMetadata:
    """Return the metadata in `rows`, each of which has a field's name and then its value for each sample."""
    return {
        row[0].strip(): {sample: cell for sample, cell in zip(header[1:], row[1:], strict=False) if cell != "na"}
        for row in rows
        if row and row[0].strip()
    }


def parse_geo_metadata(rows: Iterable[list[str]], header: list[str]) -> SampleMetadata:
    """Return a field for each key of the `key: value` characteristics, and for each other line that varies."""
    metadata: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        if not row or not row[0].startswith(_GEO_PREFIX):
            continue
        field = row[0].removeprefix(_GEO_PREFIX)
        is_characteristic = field.startswith("characteristics")
        if not is_characteristic and len(set(row[1:])) < 2:
            continue
        # A sample that lacks a key has its later keys in earlier lines, so each cell is assigned by its own key.
        for sample, cell in zip(header[1:], row[1:], strict=False):
            key, separator, value = cell.partition(":")
            if is_characteristic and separator and key.strip():
                metadata[key.strip() + "_ch2" * field.endswith("_ch2")].setdefault(sample, value.strip())
            elif cell:
                metadata[field].setdefault(sample, cell)
    return dict(metadata)
