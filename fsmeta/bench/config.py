"""The study configuration. docs/reference/studies.md describes every key."""

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from fsmeta.exceptions import InputError
from fsmeta.io.readers.raw import make_missing_file_error
from fsmeta.metrics import get_metric
from fsmeta.results.options import DatasetEntry, PreparationOptions, Section, SplitOptions, StorageOptions
from fsmeta.selectors.sizes import DEFAULT_SIZES, resolve_size
lazy from fsmeta.data.tasks import get_task

DEFAULT_SELECTORS = ("random", "anova", "info-gain", "cfs", "fcbf", "mrmr", "relieff", "tree", "forest", "lasso")
DEFAULT_MODELS = {
    "classification": ("naive-bayes", "knn", "tree", "logistic"),
    "regression": ("linear", "knn", "tree"),
    "survival": ("cox", "lightgbm"),
}


def _parse_sizes(value: Any) -> list[str]:
    labels: list[str] = []
    for size in value if isinstance(value, list | tuple) else [value]:
        if size == "ladder":
            labels += DEFAULT_SIZES
        else:
            resolve_size(size, 1)
            labels.append(size if isinstance(size, str) else format(Decimal(str(size)), "f"))
    return list(dict.fromkeys(labels))


def _parse_bytes(amount: Any) -> int:
    if not (match := re.fullmatch(r"(\d*\.?\d+) ?([MG])(i?)B?", str(amount), re.IGNORECASE)):
        raise InputError(f'limits.memory must be given with its unit, as in "500MB" or "4GB", not {amount!r}.')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (2 if match[2] in "Mm" else 3))


def _make_shorthand(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Sizes = Annotated[list[str], BeforeValidator(_parse_sizes), Field(min_length=1)]
MetricName = Annotated[str, AfterValidator(lambda name: get_metric(name).name)]
TaskName = Annotated[str, AfterValidator(lambda name: get_task(name).name)]


class EstimatorEntry(Section):
    name: str
    label: str = ""
    settings: dict[str, JsonValue] = {}
    grid: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] | bool = False
    sizes: Sizes | None = None
    task: TaskName | None = Field(default=None, exclude_if=lambda task: task is None)  # It runs on this task only.

    @model_validator(mode="after")
    def _set_default_label(self) -> Self:
        self.label = self.label or self.name.rpartition(":")[2]
        return self


class ModelEntry(EstimatorEntry):
    selectors: list[str] | None = None


class TuningOptions(Section):
    protocol: Literal["fixed", "nested", "best-on-test-fold"] | None = None
    metric: MetricName | None = None  # By task if None.
    folds: int = Field(default=3, ge=2)
    size: bool = False


class FitLimits(Section):
    seconds: PositiveFloat = Field(default=3600, allow_inf_nan=False)
    memory: Annotated[PositiveInt, BeforeValidator(_parse_bytes)] | None = None


class Study(Section):
    """A benchmark's configuration. The parameters are the keys of a study file: see docs/reference/studies.md.

    Parameters
    ----------
    name, description : str
        Shown in reports.
    seed : int, default=0
        The seed of samples, splits, selectors and models.
    datasets : list of str or dict
        Sources, each optionally with its own `prepare` options.
    suite, tasks
        An OpenML suite or study, and a list of OpenML task ids.
    catalogue : str, optional
        A CSV file that assigns each dataset to a family.
    selectors, models : list of str or dict
        Names or plug-in references, each optionally with a label, settings, a grid and sizes.
    sizes : list, optional
        Subset sizes: counts, fractions or powers of the width.
    prepare, splits, tuning, limits, store : dict, optional
        The tables of the same names in a study file.

    Examples
    --------
    >>> from fsmeta.bench import Study
    >>> Study(datasets=["sklearn:wine"], sizes=[5, 0.25], splits={"folds": 3}).sizes
    ['5', '0.25']
    """

    name: str = "benchmark"
    description: str = ""
    seed: int = Field(default=0, ge=0, lt=2**31)
    datasets: list[Annotated[DatasetEntry, _make_shorthand("source")]] = []
    suite: int | str | None = None
    tasks: list[PositiveInt] = []
    catalogue: str | None = None
    prepare: PreparationOptions = PreparationOptions()
    splits: SplitOptions = SplitOptions()
    selectors: list[Annotated[EstimatorEntry, _make_shorthand("name")]] = [
        EstimatorEntry(name=name) for name in DEFAULT_SELECTORS
    ]
    sizes: Sizes = list(DEFAULT_SIZES)
    models: list[Annotated[ModelEntry, _make_shorthand("name")]] = Field(
        [ModelEntry(name=name) for name in DEFAULT_MODELS["classification"]], min_length=1
    )
    tuning: TuningOptions = TuningOptions()
    limits: FitLimits = FitLimits()
    store: StorageOptions = StorageOptions()

    def list_dataset_entries(self) -> list[DatasetEntry]:
        """Return `datasets`, followed by one entry for each of `tasks` and one for `suite`."""
        sources = [f"openml-task:{task_id}" for task_id in self.tasks]
        if self.suite is not None:
            sources.append(f"openml-suite:{self.suite}")
        return [*self.datasets, *(DatasetEntry(source=source) for source in sources)]


def read_study(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and validate a study file.

    Parameters
    ----------
    path : Path or None
        A TOML file. None gives the default study.
    overrides : mapping, optional
        Values that replace those of the file, under keys such as "seed" or "splits.folds". None values are ignored.

    Returns
    -------
    Study

    Examples
    --------
    >>> from pathlib import Path
    >>> from fsmeta.bench import read_study
    >>> _ = Path("filters.toml").write_text('selectors = ["anova", "cfs"]')
    >>> study = read_study(Path("filters.toml"), {"splits.folds": 10})
    >>> study.name, study.splits.folds
    ('filters', 10)
    """
    content: dict[str, Any] = {}
    if path is not None:
        if not path.is_file():
            raise make_missing_file_error(str(path))
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{path} is not valid TOML: {error}") from error
        content.setdefault("name", path.resolve().parent.name if path.stem == "study" else path.stem)
    for location, value in (overrides or {}).items():
        section, _, key = location.rpartition(".")
        if value is not None and isinstance(table := content.setdefault(section, {}) if section else content, dict):
            table[key] = value
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        messages = [_format_error(each["loc"], each["msg"]) for each in error.errors()[:5]]
        raise InputError("\n  ".join([f"{path or 'The study'} is not valid:", *messages])) from error


def _format_error(location: tuple[int | str, ...], message: str) -> str:
    # Omit the union branches that Pydantic includes in a location.
    steps = [f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location if "[" not in str(step)]
    return f"{''.join(steps).lstrip('.')}: {message.removeprefix('Value error, ')}".removeprefix(": ")
