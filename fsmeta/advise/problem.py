"""What a strategy is asked, apart from the rows that it is given."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from fsmeta.advise.limits import WorkLimits
from fsmeta.advise.models import RequestedModel
from fsmeta.data.column_space import ColumnSpace
from fsmeta.data.splits import Split
from fsmeta.data.training_set import TrainingSet
from fsmeta.evaluation.scoring import Scorer
from fsmeta.meta.goals import DEFAULT_TOLERANCE

FOLD_COUNT = 5
MAX_LEAD_FRACTION = 0.05  # The default tolerance is at most this fraction of a model's lead over a constant.
_SEED_OFFSET = 200  # These folds differ from those of the landmarkers and of verification.


def ignore_step(step: str) -> None:
    pass


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """It holds no rows. With the default `mapper` and `log`, it is picklable."""

    models: Sequence[RequestedModel]
    scorer: Scorer
    space: ColumnSpace
    seed: int = 0
    tolerance: float | None = None  # None for the default.
    fdr: float = 0.1
    has_exposure: bool = False  # Whether the target is a rate, and the weights hold its exposure.
    is_measured: bool = True  # Otherwise a search computes a forecast only if it needs the ranking selectors.
    limits: WorkLimits = WorkLimits()  # noqa: RUF009
    # These apply only to the whole table, and are reset in an outer fold.
    splits: Sequence[Split] | None = None  # Those of the user's `cv`.
    deadline: float | None = None  # A value of `time.monotonic`, until which further verification is welcome.
    mapper: Callable = map
    log: Callable[[str], None] = ignore_step
    # These save work in an outer fold: the models to select for, and those that are scored with all columns anyway.
    selected: Collection[str] | None = None
    keeping: Collection[str] = ()

    @property
    def selected_models(self) -> list[RequestedModel]:
        return [model for model in self.models if self.selected is None or model.name in self.selected]

    @property
    def has_forecast(self) -> bool:
        """Whether there is a meta-model, and no constraint that its candidates may break."""
        return all(model.predictor for model in self.models) and not self.space.is_constrained

    @property
    def is_unitless(self) -> bool:
        """Whether the metric is independent of the target's unit."""
        return self.scorer.is_default or self.models[0].task.has_classes

    def get_mapper(self, model: RequestedModel) -> Callable:
        return self.mapper if model.is_known else map  # Other estimators may not be thread-safe.

    def get_splits(self, train: TrainingSet) -> Sequence[Split]:
        return self.splits or make_default_splits(train, FOLD_COUNT, self.seed)

    def get_tolerance(self, lead: float = float("inf")) -> float:
        """Return the acceptable loss of a model whose score exceeds that of a constant by `lead`."""
        if self.tolerance is not None:
            return self.tolerance
        default = DEFAULT_TOLERANCE * (1 if self.is_unitless else self.scorer.scale)
        return min(default, max(MAX_LEAD_FRACTION * lead, 0))


def make_default_splits(training_set: TrainingSet, fold_count: int, seed: int) -> list[Split]:
    return training_set.splits(fold_count, (seed + _SEED_OFFSET) % 2**31)
