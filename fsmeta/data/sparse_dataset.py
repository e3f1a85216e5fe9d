"""Give a dataset the features of a sparse table, and the inferences that apply to those."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fsmeta.data.dataset import Dataset
from fsmeta.data.dependence.inference import Dependence, infer_dependence
from fsmeta.data.dependence.structure import add_groups
from fsmeta.data.leakage.detection import add_leakage
from fsmeta.data.screening import iter_column_blocks, order_by_screening
from fsmeta.data.sparse_features import SparseFeatures
from fsmeta.exceptions import InputError, format_names
from fsmeta.formatting import format_count
from fsmeta.io.options import ReadOptions
from fsmeta.io.roles import ColumnRole
from fsmeta.io.sparse_table import SparseTable

_MAX_LEAKAGE_COLUMNS = 200


def add_sparse_features(
    dataset: Dataset, table: SparseTable, roles: Mapping[str, ColumnRole], categorical: Collection[str]
) -> Dataset:
    """Make each column that has none of `roles` a feature. An empty one stays, since it can change a model's fit."""
    if nominal := sorted(set(categorical) - roles.keys() - {dataset.target}):
        raise InputError(f"A sparse table's features are numbers, so {format_names(nominal)} cannot be categorical.")
    names, numeric = table.columns.tolist(), ColumnRole("numeric", "numbers")
    columns = np.flatnonzero([name not in roles for name in names])
    features = SparseFeatures.from_table(table).take_columns(columns).take_rows(dataset.source_rows)
    if features.find_constant_columns().all():
        raise InputError(f"No feature column remains: all {features.width:,} columns of the sparse table are constant.")
    notes = list(dataset.notes)
    if missing_count := int(np.isnan(features.values.data).sum()):
        notes.append(f"Named models read {format_count(missing_count, 'missing or infinite value')} as zero.")
    all_roles = {name: roles.get(name, numeric) for name in names}
    return replace(dataset, columns=features, roles=all_roles, notes=notes, source_columns=columns)


def add_sparse_inferences(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Infer copied rows, and leaks among the columns that are most related to the target."""
    dependence = Dependence(dataset.rows.groups)
    if not options.no_group:
        dependence = infer_dependence(dataset.columns, dataset.rows, dataset.task)
    dataset = add_groups(dataset, dependence, pd.DataFrame())
    if options.gap and dataset.rows.times is None:
        dataset = replace(dataset, rows=dataset.rows._replace(times=dataset.source_rows.astype(np.float64)))
    order = order_by_screening(dataset.to_training_set())[:_MAX_LEAKAGE_COLUMNS]
    block = dataset.columns.take_columns(np.sort(next(iter_column_blocks(order, len(dataset.y))))).to_dense()
    no_columns = pd.DataFrame(index=dataset.source_rows)
    return replace(add_leakage(replace(dataset, columns=block), no_columns, dependence), columns=dataset.columns)
