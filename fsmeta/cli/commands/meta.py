"""`fsmeta meta build | train | evaluate`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import server
from fsmeta.cli.shared import add_options
from fsmeta.exceptions import InputError
lazy from fsmeta.data.tasks import CLASSIFICATION, get_task
lazy from fsmeta.meta.build import build_meta_dataset
lazy from fsmeta.meta.dataset import MetaDataset, combine_meta_datasets, get_shipped_directory
lazy from fsmeta.meta.training import train_meta_model
lazy from fsmeta.storage import write_atomically
lazy from fsmeta.validation.holdout import Validation
lazy from fsmeta.validation.live import LiveOptions, evaluate_live
lazy from fsmeta.validation.scorecard import (
    build_ablation_table,
    build_scorecard,
    format_scorecard,
    serialize_scorecard,
)

app = typer.Typer()
meta = typer.Typer(help="Build a meta-dataset from benchmarks, train a meta-model on it, and evaluate it.")
app.add_typer(meta, name="meta", no_args_is_help=True)

Directories = Annotated[
    list[Path] | None, Argument(metavar="[DIR]...", help="Meta-datasets to add to the shipped one.")
]
OutputDirectory = Annotated[Path, Option("--out", "-o", metavar="DIR")]
Alone = Annotated[bool, Option("--alone", help="Exclude the shipped meta-dataset.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Default: one for each core.")]
TaskName = Annotated[
    str | None, Option("--task", metavar="NAME", help="classification or regression. Default: the task of DIR.")
]
Skip = Annotated[Path | None, Option(metavar="FILE", help="Families to exclude, one per line.")]


@meta.command()
@add_options(server.OPTIONS)
def build(
    results: Annotated[list[Path], Argument(metavar="DIR...", help="Results directories of `fsmeta bench`.")],
    output_directory: OutputDirectory = Path("meta-dataset"),
    data: Annotated[Path | None, Option(metavar="DIR", help="The directory that contains the datasets.")] = None,
    task_name: TaskName = None,
    jobs: Jobs = None,
    **arguments: Any,
) -> None:
    """Join each benchmarked fold's meta-features and landmarkers to its gains."""
    server.apply_options(arguments)
    dataset = build_meta_dataset(results, data, output_directory, jobs, _log_message, task_name)
    print(f"Wrote {_describe_dataset(dataset)} to {output_directory}.\nNext: fsmeta meta train {output_directory}")


@meta.command()
def train(
    directories: Directories = None,
    output_directory: OutputDirectory = Path("meta-model"),
    alone: Alone = False,
    skip: Skip = None,
    task_name: TaskName = None,
    jobs: Jobs = None,
) -> None:
    """Train a meta-model. With no DIR, this rebuilds a shipped one: for classification, unless --task is given."""
    dataset = _load_datasets(directories, alone, skip, task_name)
    _log_message(f"Training on {_describe_dataset(dataset)}.")
    train_meta_model(dataset, jobs).save(output_directory)
    print(f"Wrote the meta-model to {output_directory}.\nNext: fsmeta recommend SOURCE --meta-model {output_directory}")


@meta.command()
def evaluate(
    directories: Directories = None,
    alone: Alone = False,
    only: Annotated[Path | None, Option(metavar="FILE", help="Hold out and score only these families.")] = None,
    skip: Skip = None,
    ablate: Annotated[bool, Option("--ablate", help="Also exclude each group of inputs in turn.")] = False,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Also run AutoSelector and grid search on datasets in this directory.")
    ] = None,
    count: Annotated[int, Option(metavar="N", min=1, help="How many of those datasets to sample.")] = 100,
    max_columns: Annotated[int, Option(metavar="N", min=1, help="Sample this many columns of a wider one.")] = 3000,
    shuffled_copies: Annotated[
        int, Option(metavar="N", min=0, help="Pad those datasets with N shuffled copies of each column.")
    ] = 0,
    outcomes_path: Annotated[
        Path | None, Option("--outcomes", metavar="FILE", help="Write each fold's outcome to this Parquet file.")
    ] = None,
    cache: Annotated[Path, Option(metavar="DIR", help="The cache for the grid search's results.")] = Path(".rival"),
    compact: Annotated[bool, Option(help="With --data, also run the compact goal.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    task_name: TaskName = None,
    jobs: Jobs = None,
) -> None:
    """Score the meta-model and baseline strategies on held-out families."""
    dataset = _load_datasets(directories, alone, skip, task_name)
    _log_message(f"Evaluating on {_describe_dataset(dataset)}.")
    validation = Validation(dataset, _read_families(only, dataset), jobs)
    scorecard = build_scorecard(outcomes := validation.outcomes, dataset.task)
    if ablate:
        scorecard |= build_ablation_table(validation.run_ablation())
    if data is not None:
        options = LiveOptions(data, count, max_columns, shuffled_copies, cache, compact)
        outcomes = evaluate_live(validation, options, _log_message)
        scorecard |= {f"Live. {title}": rows for title, rows in build_scorecard(outcomes, dataset.task).items()}
    print(
        json.dumps(serialize_scorecard(scorecard), indent=1) if as_json else format_scorecard(scorecard, dataset.task)
    )
    if outcomes_path is not None:
        with write_atomically(outcomes_path) as temporary_path:
            outcomes.to_parquet(temporary_path, index=False)


def _load_datasets(
    directories: list[Path] | None, alone: bool, skip: Path | None, task_name: str | None
) -> MetaDataset:
    if alone and not directories:
        raise InputError("--alone needs a meta-dataset directory. `fsmeta meta build` creates one.")
    datasets = {path.resolve(): MetaDataset.load(path) for path in directories or ()}
    task = get_task(task_name) if task_name else next((each.task for each in datasets.values()), CLASSIFICATION)
    for path, dataset in datasets.items():
        if dataset.task.name != task.name:
            raise InputError(f"{path} is for {dataset.task.name}, but the meta-model is for {task.name}.")
    if not alone:
        datasets = {(path := get_shipped_directory(task).resolve()): MetaDataset.load(path), **datasets}
    dataset = combine_meta_datasets(list(datasets.values()))
    return dataset.take_folds(~dataset.folds["family"].isin(_read_families(skip, dataset)).to_numpy())


def _read_families(path: Path | None, dataset: MetaDataset) -> set[str]:
    if path is None:
        return set()
    available = set(dataset.folds["family"])
    listed = available & {line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()}
    if not listed or listed == available:
        raise InputError(f"{path} must list some of the meta-dataset's families, but not all.")
    return listed


def _describe_dataset(dataset: MetaDataset) -> str:
    folds = dataset.folds
    return f"{len(folds):,} folds of {folds['key'].nunique():,} datasets in {folds['family'].nunique():,} families"


def _log_message(message: str) -> None:
    print(message, file=sys.stderr)
