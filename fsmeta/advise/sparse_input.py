"""The default models, the work limits and the note for a table that stays sparse."""

from itertools import accumulate

from fsmeta.advise.limits import WorkLimits
from fsmeta.advise.models import LINEAR_MODELS, RequestedModel
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.subset_model import takes_sparse_input
from fsmeta.exceptions import format_names

# A search makes no fit that its order needs, so a lower limit leaves the work to measure on every fold.
SPARSE_LIMITS = WorkLimits(search_cost=6.0)
_MAX_DEFAULT_COST = 1.5  # Of one fit of each default model on all columns.
SPARSE_NOTE = (
    "The table stays sparse, so there is no forecast: columns are screened by a univariate score on each fold's "
    "training rows, and the models compare the leading ones with all columns. Signal that lies only in an interaction "
    "is missed."
)


def choose_default_models(models: list[RequestedModel], train: TrainingSet, notes: list[str]) -> list[RequestedModel]:
    """Return the linear model and the cheapest others that take sparse input, and add a note on the rest."""

    def estimate_cost(model: RequestedModel) -> float:
        return model.estimate_fit_seconds(train, train.n_rows, train.width)

    usable = [model for model in models if takes_sparse_input(model.estimator)] or models
    usable.sort(key=lambda model: (model.family not in LINEAR_MODELS, estimate_cost(model)))
    count = sum(total <= _MAX_DEFAULT_COST for total in accumulate(map(estimate_cost, usable)))
    chosen = {model.name for model in usable[: max(count, 1)]}
    if omitted := [model.name for model in models if model.name not in chosen]:
        notes.append(
            f"Left out, since they need dense input or are slow on this sparse table: {format_names(omitted)}. "
            "--model (in Python, model=) names any of them."
        )
    return [model for model in models if model.name in chosen]
