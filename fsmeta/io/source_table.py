"""A file's content as a typed frame, joined with its labels and linked to the original cells."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import (
    deduplicate_names,
    find_case_sensitive_names,
    find_column,
    find_columns,
    is_key_name,
    make_numbered_names,
)
from fsmeta.io.conventions import Conventions, Inheritance
from fsmeta.io.inference.cells import Cells, ColumnDeclaration, Content, get_declarations
from fsmeta.io.inference.column_types import ColumnTypeOverrides, TypedFrame, build_typed_frame
from fsmeta.io.inference.missing_markers import MissingMarkers
from fsmeta.io.label_join import join_labels
from fsmeta.io.options import ReadOptions
from fsmeta.io.readers.formats import Source, list_input_files, read_inheriting_file
from fsmeta.io.roles import TARGET_NAMES, ColumnRole, find_target
from fsmeta.io.streams.opening import BoundedSource, open_large_table


class SourcePart(NamedTuple):
    """The columns that come from one file or sheet."""

    content: Content
    column_indices: Mapping[str, int]  # Indices into `content`, by column name in the frame.
    rows: np.ndarray | None = None  # The row of `content` for each row of the frame, or -1; None for the identity.


@dataclass(frozen=True, eq=False)
class SourceTable:
    frame: pd.DataFrame  # All rows and columns.
    parts: Sequence[SourcePart]
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)  # Only the roles that the file layout implies.
    sample_column: str | None = None  # The column of sample names in a transposed or joined table.
    inputs: Sequence[str] = ()  # Paths of the input files.
    unit_columns: Collection[str] = ()  # Numeric in `frame`, but with a unit in the source, which output keeps.
    conventions: Conventions = field(default_factory=Conventions)  # How the file was read.

    def add_declared_options(self, options: ReadOptions) -> ReadOptions:
        """Return `options` with the weight and group columns that the file declares."""
        return add_declared_options(self.roles, options)


def add_declared_options(roles: Mapping[str, ColumnRole], options: ReadOptions) -> ReadOptions:
    declared = {role.kind: name for name, role in roles.items() if role.kind in ("weight", "group")}
    return replace(options, weight=declared.get("weight", options.weight), group=declared.get("group", options.group))


def read_source_table(
    source: Source,
    columns: Collection[str],
    options: ReadOptions,
    notes: list[str],
    inherited: Inheritance | None = None,
) -> SourceTable:
    """Read a file that needs no target column, for example to pass it to `write_columns`.

    Parameters
    ----------
    source : str or path
        A file, or "-" for standard input.
    columns : collection of str
        The columns whose types are inferred. The others are read as text, so they cannot raise an error. Names that the
        file lacks are ignored.
    options : ReadOptions
        How to parse the file. The options that name a target, group, time or weight column are ignored.
    notes : list of str
        Receives the messages about what was skipped or retyped.
    inherited : Inheritance, optional
        The columns and conventions of an earlier file of the same table. `options` override the conventions.

    Returns
    -------
    SourceTable
        All rows and columns of the file.
    """
    inherited = inherited or Inheritance()
    if isinstance(source, BoundedSource) and (
        large := open_large_table(source.path, options, source.memory, inherited)
    ):
        content, labels, options = large.sample_rows(source.seed, notes), None, large.stream.options
    else:
        content, labels, options = read_inheriting_file(os.fspath(source), options, notes, inherited)
    inputs = list_input_files(source, options)
    return read_content(content, labels, options, notes, inputs, columns=columns, inherited=inherited)


def read_content(
    content: Content,
    labels: Content | None,
    options: ReadOptions,
    notes: list[str],
    inputs: Sequence[str] = (),
    *,
    columns: Collection[str] | None = None,
    inherited: Inheritance | None = None,
) -> SourceTable:
    """Infer the types of `content` and join `labels`. Given `columns`, type only those and choose no target."""
    inherited = inherited or Inheritance()
    join = None if labels is None else join_labels(content, labels, options.transpose, notes)
    label_headers = dict(enumerate(labels.column_names)) if labels is not None else {}
    if join:
        del label_headers[join.label_key]
    # On a name collision, the column of the labels keeps its name.
    content_names = deduplicate_names(map(str.strip, content.column_names))
    unique_names = deduplicate_names([*map(str.strip, label_headers.values()), *content_names])
    label_names, content_names = unique_names[: len(label_headers)], unique_names[len(label_headers) :]
    names = [*content_names, *label_names]

    key = content_names[join.key] if join else content_names[0] if options.transpose else None
    roles = {} if key is None else {key: ColumnRole("set-aside", "the sample's name")}
    declared = get_declarations(content)
    declarations = {
        name: declared[header]
        for name, header in zip(content_names, content.column_names, strict=True)
        if header in declared
    }
    categorical = {name for name, declaration in declarations.items() if declaration.is_nominal}
    if columns is None:
        roles |= get_declared_roles(declarations, names, options, notes)
        target = _choose_target(content_names, label_names if join else None, roles, options)
        used = find_columns([*options.keep, *filter(None, [options.time, options.weight])], names)
        used |= {name for name, role in roles.items() if role.kind in ("target", "weight")}
        excluded = find_columns([*options.drop, *filter(None, [options.group])], names) | roles.keys()
        overrides = ColumnTypeOverrides(target, categorical | find_columns(options.categorical, names), excluded - used)
    else:
        text = set(names).difference(columns).union(inherited.nominal)
        overrides = ColumnTypeOverrides(None, categorical.union(options.categorical), text, inherited)
    markers = MissingMarkers([*inherited.conventions.missing, *options.missing])
    typed = _build_frame(content, content_names, overrides, options.decimal, markers, notes)
    frame, unit_columns = typed.frame, typed.unit_columns
    parts = [SourcePart(content, {name: index for index, name in enumerate(content_names)})]
    if join and labels is not None:
        parts.append(SourcePart(labels, dict(zip(label_names, label_headers, strict=True)), join.rows))
        label_names.insert(join.label_key, "")
        label_overrides = overrides._replace(text={*overrides.text, ""})
        label_frame, label_unit_columns, _ = _build_frame(
            labels, label_names, label_overrides, options.decimal, markers, notes
        )
        unit_columns |= label_unit_columns
        frame = pd.concat([frame, label_frame.drop(columns="").reindex(join.rows).reset_index(drop=True)], axis=1)
    if unmatched := [repr(marker) for marker in options.missing if marker not in markers.matched]:
        notes.append(f"No cell matches --missing {format_names(unmatched)}.")
    return SourceTable(
        frame, parts, roles, key, inputs, unit_columns, _describe_reading(content, typed, names, options)
    )


def _describe_reading(content: Content, typed: TypedFrame, names: list[str], options: ReadOptions) -> Conventions:
    """Return the given `options` together with those that were detected."""
    conventions = replace(Conventions.from_options(options), case_sensitive_columns=find_case_sensitive_names(names))
    if marks := typed.decimal_marks:
        conventions = replace(conventions, decimal=marks.main_mark, other_decimal_columns=marks.other_columns)
    if isinstance(content, Cells) and content.dialect:
        conventions = replace(conventions, delimiter=content.dialect.delimiter, encoding=content.dialect.encoding)
    if isinstance(content, Cells) and content.column_names == make_numbered_names(content.n_columns):
        conventions = replace(conventions, header=0)
    return conventions


def get_declared_roles(
    declarations: Mapping[str, ColumnDeclaration], names: list[str], options: ReadOptions, notes: list[str]
) -> dict[str, ColumnRole]:
    """Return the roles that the file declares, except where `options` overrule them."""
    named = filter(None, [options.target, options.group, options.time, options.weight])
    overruled = {*(find_column(name, names) for name in named), *find_columns([*options.keep, *options.drop], names)}
    is_taken = {
        "target": options.target is not None or options.labels is not None,
        "weight": options.weight is not None,
        "group": options.group is not None or options.no_group,
    }
    roles = {}
    for name, (kind, _) in declarations.items():
        if kind is None or name in overruled:
            continue
        if is_taken.get(kind, True):
            description = "not a feature" if kind == "set-aside" else f"a {kind} column"
            roles[name] = ColumnRole("set-aside", f"{description} according to the file; --keep would use it")
            continue
        is_taken[kind], roles[name] = True, ColumnRole(kind, "declared in the file")  # type: ignore[arg-type]
        if kind != "target":
            notes.append(f"The file declares {name!r} as the {kind} of each row; --drop {name!r} ignores it.")
    return roles


def _choose_target(
    content_names: list[str], label_names: list[str] | None, roles: dict[str, ColumnRole], options: ReadOptions
) -> str:
    """Return the target's name, and add its role and those of the other `label_names` to `roles`."""
    if declared := next((name for name, role in roles.items() if role.kind == "target"), None):
        return declared
    names = [*content_names, *(label_names or ())]
    if label_names is not None and options.target is None:
        if not label_names:
            raise InputError("The labels contain only sample names; they need a second column with the classes.")
        target, reason = find_target(names, options, [*content_names, *filter(is_key_name, label_names[1:])])
        reason += " in the labels"
    else:
        metadata = [name for name, role in roles.items() if options.transpose and name != names[0]]
        excluded = [name for name in roles if name not in metadata or name.lower() not in TARGET_NAMES]
        target, reason = find_target(names, options, excluded)
        if metadata and options.target is None and target.lower() not in TARGET_NAMES:
            raise InputError(f"Name the target with --target or --labels. Sample metadata: {format_names(metadata)}.")
    roles |= dict.fromkeys(label_names or (), ColumnRole("set-aside", "came with the labels; --keep would use it"))
    roles[target] = ColumnRole("target", reason)
    return target


def _build_frame(
    content: Content,
    names: list[str],
    overrides: ColumnTypeOverrides,
    decimal: str | None,
    markers: MissingMarkers,
    notes: list[str],
) -> TypedFrame:
    if isinstance(content, Cells):
        return build_typed_frame(replace(content, column_names=names), overrides, decimal, markers, notes)
    frame = content.rename_columns(names).to_pandas(use_threads=False, ignore_metadata=True)
    return TypedFrame(markers.mask_frame(frame), set())
