"""For a table that exceeds the memory: the samples to select on, and when a larger one no longer changes the answer."""

from collections.abc import Iterator
from dataclasses import replace

from fsmeta.advise.preparation import Run
from fsmeta.advise.search.plan import plan_search
from fsmeta.advise.strategies.base import Outcome
from fsmeta.data.sampled_dataset import SampledDataset

MIN_OVERLAP = 0.9  # Of two subsets, as the size of their intersection over that of their union.


def iter_growing_runs(run: Run) -> Iterator[Run]:
    """Yield `run` on each nested sample, from the smallest. A table that fits has only `run` itself."""
    if not isinstance(run.dataset, SampledDataset):
        yield run
        return
    subsampled_count = len(run.problem.models)
    for fraction in run.dataset.list_fractions():
        dataset = run.dataset.take_fraction(fraction)
        larger = replace(run, dataset=dataset, full_set=run.full_set if fraction == 1 else dataset.to_training_set())
        if run.strategy.states_bound:  # A search that must subsample the rows gains nothing from more.
            count = sum(plan_search(larger.full_set, run.problem, each).is_subsampled for each in run.problem.models)
            if count > subsampled_count:
                return
            subsampled_count = count
        yield larger


def is_same_answer(run: Run, smaller: Outcome, larger: Outcome) -> bool:
    """Compare the outcomes on two samples. Keeping all columns for lack of evidence is no answer yet."""
    for name, selection in larger.selections.items():
        first, second = set(smaller.selections[name].advice.columns), set(selection.advice.columns)
        is_undecided = not second or (selection.advice.selector == "none" and not run.strategy.has_verdicts)
        if is_undecided or len(first & second) < MIN_OVERLAP * len(first | second):
            return False
    return True


def describe_sample(run: Run, matching_row_count: int | None = None) -> Run:
    """Add a warning that names the rows of the answer. `matching_row_count` is that of a sample that gave the same."""
    if not isinstance(dataset := run.dataset, SampledDataset):
        return run
    message = (
        f"The advice, its scores and any bound are for a model that is trained on {run.full_set.n_rows:,} rows, a "
        f"sample from all {dataset.table_row_count:,} of the table. "
    )
    if matching_row_count:
        message += f"A sample of {matching_row_count:,} gave nearly the same columns."
    else:
        message += "More rows might change the columns; --memory limits the sample."
    return replace(run, dataset=replace(dataset, warnings=[message, *dataset.warnings]))
