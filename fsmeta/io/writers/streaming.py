"""Export of some columns of a stream, with one type for each column over all batches."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fsmeta.io.conventions import Inheritance
from fsmeta.io.inference.cells import Cells, Content, count_rows
from fsmeta.io.readers.formats import list_input_files
from fsmeta.io.source_table import SourcePart, SourceTable, read_content
from fsmeta.io.streams.base import StepTracker, TableStream
from fsmeta.io.streams.reservoir import Reservoir
from fsmeta.io.writers.column_types import cast_losslessly, get_type_name
from fsmeta.io.writers.output import infer_output_types, write_batches
from fsmeta.io.writers.tables import SourceColumn, to_typed_array

_TYPED_SUFFIXES = (".parquet", ".xlsx")
_LONG_INTEGER = "long integer"  # One that a float cannot hold.


class WrittenStream(NamedTuple):
    row_count: int
    sample: SourceTable  # Uniform, of the written columns.
    types: dict[str, str]  # As `infer_output_types` would give for all rows.


@dataclass(frozen=True)
class StreamExport:
    stream: TableStream
    names: Sequence[str]  # In output order.
    parsed_names: Collection[str]  # The columns whose text may be parsed as numbers.
    types: Mapping[str, str]  # As for `write_columns`.
    inherited: Inheritance

    def write_to(self, path: Path, sample_size: int, notes: list[str], track_step: StepTracker) -> WrittenStream:
        has_types, reservoir = path.name.lower().endswith(_TYPED_SUFFIXES), Reservoir(sample_size)
        export, rng = self._resolve_types(track_step) if has_types else self, np.random.default_rng(0)
        samples: list[SourceTable] = []

        def iter_columns() -> Iterator[list[SourceColumn]]:
            for batch in self.stream.iter_batches(self.names, notes, track_step("Writing")):
                reservoir.add_batch(batch, rng.random(count_rows(batch)))
                yield export._list_columns(batch, has_types)
            # Parsing may refuse the cells, and there must then be no output.
            samples.append(export._parse_batch(reservoir.collect_rows().content, notes))

        write_batches(iter_columns(), path, list_input_files(self.stream.source, self.stream.options))
        types = infer_output_types(samples[0], self.names) | dict(export.types)
        return WrittenStream(reservoir.seen_count, samples[0], types)

    def _parse_batch(self, batch: Content, notes: list[str]) -> SourceTable:
        options = self.stream.options
        return read_content(batch, None, options, notes, columns=self.parsed_names, inherited=self.inherited)

    def _list_columns(self, batch: Content, has_types: bool) -> list[SourceColumn]:
        table = self._parse_batch(batch, []) if has_types and isinstance(batch, Cells) else None
        part = SourcePart(batch, {name: index for index, name in enumerate(batch.column_names)})
        headers = dict(zip(self.stream.names, self.stream.headers, strict=True))
        return [
            SourceColumn(
                name,
                headers[name],
                part,
                part.column_indices[name],
                table.frame[name] if table else None,
                table is not None and name in table.unit_columns,
                self.types.get(name),
            )
            for name in self.names
        ]

    def _resolve_types(self, track_step: StepTracker) -> StreamExport:
        """Return this export with types that hold in every batch. Unless they are stored, that takes a pass."""
        stored = self.stream.stored_types
        undecided = [
            name
            for name in self.names
            if name not in stored or self.types.get(name) not in (None, get_type_name(stored[name]))
        ]
        found: defaultdict[str, set[str | None]] = defaultdict(set)
        for batch in self.stream.iter_batches(undecided, [], track_step("Checking column types")) if undecided else ():
            for column in replace(self, names=undecided)._list_columns(batch, has_types=True):
                if (array := to_typed_array(column)).null_count < len(array):
                    type_name = get_type_name(array.type)
                    is_long = type_name == "integer" and cast_losslessly(array, "float") is array
                    found[column.name].add(_LONG_INTEGER if is_long else type_name)
        types = dict(self.types)
        for name in undecided:
            if name not in stored:
                types[name] = _unify_types(found[name] or {types.get(name)})
            elif found[name] - {types[name], *[_LONG_INTEGER] * (types[name] == "integer")}:
                del types[name]
        parsed_names = [name for name in self.parsed_names if types.get(name) != "text"]
        return replace(self, types=types, parsed_names=parsed_names)


def _unify_types(type_names: set[str | None]) -> str:
    for unified, members in (("integer", {"integer", _LONG_INTEGER}), ("float", {"integer", "float"})):
        if type_names <= members:
            return unified
    return "boolean" if type_names == {"boolean"} else "text"
