"""Turn the user's constraints into the `ColumnSpace` of a dataset, or refuse them with the conflict named."""

from collections.abc import Iterable, Mapping

import numpy as np

from fsmeta.data.column_space import ColumnSpace, FeasibleSubset
from fsmeta.data.dataset import Dataset
from fsmeta.data.training_set import TrainingSet
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.column_names import find_column
from fsmeta.io.constraints import Constraints


def build_column_space(
    dataset: Dataset,
    constraints: Constraints,
    withheld: Mapping[str, str],
    max_count: int | None,
    *,
    requires_covariates: bool,
    minimizes_cost: bool,
) -> ColumnSpace:
    """Resolve the names in `constraints`. A member of a feature group that is not a feature is left out of it."""
    source_names = list(dataset.roles or dataset.columns.names)
    names = [name for name in dataset.columns.names if name not in withheld]
    known, visible = set(source_names), set(names)

    def find_names(requested: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(name if name in known else find_column(name, source_names) for name in requested))

    groups, owners = {}, dict[str, str]()
    for group, members in constraints.feature_groups.items():
        for name in (found := find_names(members)):
            if owners.setdefault(name, group) != group:
                raise InputError(f"The column {name!r} is in two feature groups, {owners[name]!r} and {group!r}.")
        groups[group] = [name for name in found if name in visible]
    covariates, required = find_names(constraints.adjust), find_names(constraints.list_required_columns())
    for name in (name for name in (*required, *covariates) if name not in visible):
        role = dataset.roles.get(name)
        description = f"the {role.kind}" if role and role.kind != "set-aside" else f"excluded ({role and role.reason})"
        raise InputError(f"{name!r} is {description}, so it can be neither required nor a covariate.")
    costs = {name if name in groups else find_names([name])[0]: cost for name, cost in constraints.costs.items()}
    return ColumnSpace(
        names,
        withheld,
        list(dict.fromkeys([*required, *covariates * requires_covariates])),
        groups,
        costs,
        max_count,
        constraints.max_cost,
        constraints.max_correlation,
        covariates,
        minimizes_cost and any(costs.values()),
    )


def check_feasibility(space: ColumnSpace, train: TrainingSet) -> None:
    """Raise InputError if no subset of the columns of `train` meets the limits of `space`."""
    required = space.required_columns
    prefix = f"The required columns ({format_names(space.list_names(required), 6)})"
    if len(required) > (space.max_count or np.inf):
        raise InputError(f"{prefix} are {len(required):,} with their feature groups, but k is {space.max_count:,}.")
    if not space.is_affordable(cost := space.compute_cost(required)):
        raise InputError(f"{prefix} cost {cost:g}, but --max-cost (in Python, max_cost) is {space.max_cost:g}.")
    if conflict := space.find_conflict(required, train):
        raise InputError(
            "The required columns {!r} and {!r} have an association of {:.3f}".format(*conflict)
            + f", but --max-correlation (in Python, max_correlation) is {space.max_correlation:g}."
        )
    if not len(required) and not any(map(FeasibleSubset(space, train).can_add, np.unique(space.units).tolist())):
        limits = {"k": space.max_count, "max_cost": space.max_cost, "max_correlation": space.max_correlation}
        listed = " and ".join(f"{name}={value:g}" for name, value in limits.items() if value is not None)
        raise InputError(f"No column or feature group is within {listed} on its own.")
