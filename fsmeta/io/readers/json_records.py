"""Reader for JSON and JSON Lines.

It uses the json module, because the readers of pandas and Arrow convert text to dates and round long integers.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.inference.cells import Cells, build_typed_cells
from fsmeta.io.limits import check_size

_COMMENT = r"(?://|#|```)[^\n]*"  # Also the fence of a Markdown code block.
_START = re.compile(rf'(?:\s|{_COMMENT})*+(?:\[\s*(?:[{{\[\]]|[-\d"][^\]]*\]\s*\Z)|\{{\s*["}}])'.encode())
_SEPARATOR = re.compile(rf"(?:[\s\x1a\ufeff]|({_COMMENT}))*")
_LAYOUT_MESSAGE = "The JSON is not a table. Expected an array of objects, one object per line, or an object of columns."


def is_json(data: bytes) -> bool:
    return _START.match(data) is not None


def read_json(data: bytes, notes: list[str]) -> Cells:
    documents = list(_iter_documents(data.decode(), notes))
    records = documents if len(documents) > 1 else _find_records(documents[0], notes)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {number:,} is not an object. {_LAYOUT_MESSAGE}")
    if {dict, list} & set(map(type, chain.from_iterable(map(dict.values, records)))):
        array_names: dict[str, None] = {}
        records = [dict(_iter_leaves(record, "", array_names)) for record in records]
        if array_names:
            notes.append(f"The arrays in {format_names(map(repr, array_names))} were read as text.")
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if not names:
        raise InputError("The JSON has no records.")
    check_size(len(records), len(names))
    values = np.array([list(map(record.get, names)) for record in records], dtype=object).T
    try:
        return build_typed_cells(names, values, np.arange(1, len(records) + 1))
    except UnicodeEncodeError as error:
        raise InputError(f"The JSON string {error.object!r} has an unpaired surrogate.") from error


def _iter_documents(text: str, notes: list[str]) -> Iterator[Any]:
    decoder, index, has_comments = json.JSONDecoder(), 0, False
    while separator := _SEPARATOR.match(text, index):
        has_comments |= separator[1] is not None
        if (index := separator.end()) == len(text):
            break
        try:
            document, index = decoder.raw_decode(text, index)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The file is not valid JSON: {error}.") from error
        yield document
    if has_comments:
        notes.append("Skipped the comments around the JSON records.")


def _find_records(document: list | dict, notes: list[str]) -> list:
    """Return the rows of a single document, which may have any of the named layouts of `DataFrame.to_json`."""
    if isinstance(document, list):
        return document
    if isinstance(document.get("columns"), list) and _is_list_of(document.get("data"), list):
        if any(len(row) != len(document["columns"]) for row in document["data"]):
            raise InputError(f"Each row of 'data' needs {len(document['columns']):,} values, one for each column.")
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    values = list(document.values())
    if _is_list_of(values, dict):
        row_keys = dict.fromkeys(chain.from_iterable(values))
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, row_keys)):  # The outer keys number the rows.
            return values
        check_size(len(row_keys), len(document))
        return [{name: column.get(key) for name, column in document.items()} for key in row_keys]
    if len(keys := [key for key, value in document.items() if _is_list_of(value, dict)]) == 1:
        if others := [repr(key) for key in document if key != keys[0]]:
            notes.append(f"Read the records under {keys[0]!r}, not {format_names(others)}.")
        return document[keys[0]]
    if not keys and _is_list_of(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    raise InputError(_LAYOUT_MESSAGE)


def _is_list_of(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, item_type) for item in value)


def _iter_leaves(record: dict, prefix: str, array_names: dict[str, None]) -> Iterator[tuple[str, Any]]:
    """Yield each scalar with its dotted path, and each array as JSON text, whose path is added to `array_names`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _iter_leaves(value, f"{prefix}{key}.", array_names)
        elif isinstance(value, list):
            array_names[prefix + key] = None
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + key, value
