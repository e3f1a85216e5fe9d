"""`fsmeta bench`"""

import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fsmeta.cli import reading, server
from fsmeta.cli.shared import add_options, split_commas
from fsmeta.exceptions import InputError, format_names
from fsmeta.io.options import TASK_CHOICES
lazy from fsmeta.bench import reference
lazy from fsmeta.bench.baselines import add_selectors, copy_baselines
lazy from fsmeta.bench.config import read_study
lazy from fsmeta.bench.estimate import estimate_run
lazy from fsmeta.bench.planner import Plan
lazy from fsmeta.bench.runner import run_study
lazy from fsmeta.execution.local import LocalPool
lazy from fsmeta.execution.pool import resolve_job_count
lazy from fsmeta.report import leaderboard, print_summary
lazy from fsmeta.results.schema import MANIFEST

app = typer.Typer()


def _make_option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def _resolve_plugin_paths(names: list[str] | None, home: Path) -> list[str] | None:
    """Rewrite plug-in files that exist in the current directory as paths relative to the study's directory `home`."""

    def resolve_name(name: str) -> str:
        location, _, attribute = name.rpartition(":")
        if not location.endswith(".py") or os.path.isabs(location) or not os.path.isfile(location):
            return name
        if (home / location).is_file() and (home / location).samefile(location):
            return name
        return f"{Path(os.path.relpath(os.path.realpath(location), home.resolve())).as_posix()}:{attribute}"

    return names and [resolve_name(name) for name in names]


def _is_reference(source_names: list[str]) -> bool:
    """Return whether the only source is the word `reference`, and no file or directory of tables has that name."""
    path = Path("reference")
    return source_names == [path.name] and (not path.exists() or (path / MANIFEST).exists())


@app.command()
@add_options({name: option for name, option in reading.OPTIONS.items() if name != "task"}, server.OPTIONS)
def bench(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="STUDY.toml | SOURCE...", help="A study file, `reference`, or files, directories, openml:ID."),
    ] = None,
    suite: Annotated[str | None, _make_option("ID", "An OpenML suite or study, by id or alias.")] = None,
    task: Annotated[list[str] | None, _make_option("ID,...|TYPE", "OpenML tasks; or the name of a task type.")] = None,
    data: Annotated[Path | None, _make_option("DIR", "The directory of the study's datasets.")] = None,
    selectors: Annotated[list[str] | None, _make_option("A,B", "No selection is always included.")] = None,
    baselines: Annotated[
        Path | None, _make_option("DIR", "Reuse these results of the study; --selectors then adds to its own.")
    ] = None,
    sizes: Annotated[list[str] | None, _make_option("0.25,20,d^0.5", "Fractions, counts or powers of d.")] = None,
    models: Annotated[
        list[str] | None,
        _make_option("A,B", "Default: knn, tree; naive-bayes, logistic or linear. Survival: cox, lightgbm."),
    ] = None,
    folds: Annotated[int | None, _make_option("N", "Default: 5.")] = None,
    repeats: Annotated[int | None, _make_option("N", "Default: 1.")] = None,
    no_own_splits: Annotated[bool, Option("--no-own-splits", help="Ignore the splits of OpenML tasks.")] = False,
    max_rows: Annotated[int | None, _make_option("N", "Use a stratified sample of larger datasets.")] = None,
    seed: Annotated[int | None, _make_option("N", "Default: 0.")] = None,
    predictions: Annotated[bool, Option("--predictions", help="Store predictions; tasks always do.")] = False,
    time_limit: Annotated[float | None, _make_option("SECONDS", "For one fit. Default: 3600.")] = None,
    memory_limit: Annotated[str | None, _make_option("4GB", "Per worker. Default: half the memory.")] = None,
    out: Annotated[
        Path | None, _make_option("DIR", "Default: results, beside the study file or here; reference-results.")
    ] = None,
    jobs: Annotated[int | None, _make_option("N", "Worker processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, _make_option("URL", "Run on the Dask cluster at this address.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run failed results again.")] = False,
    prune: Annotated[bool, Option("--prune", help="Delete stored results that are no longer in the study.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the fits and estimate the time.")] = False,
    **arguments: Any,
) -> None:
    """Compare selectors with no selection. Run it again to resume, or to add to a study.

    `fsmeta bench reference --selectors mine.py:Mine` ranks a selector against the shipped results of the built-in ones.
    """
    task_type = next((value for value in task or () if value in TASK_CHOICES), "auto")
    task_ids = [value for value in task or () if value != task_type]
    read_options = reading.read_options(arguments | {"task": task_type}).get_changed_options()
    server.apply_options(arguments)
    source_names, tasks = server.split_sources_and_tasks(sources, task_ids)
    file = Path(source_names.pop(0)) if source_names and source_names[0].lower().endswith(".toml") else None
    if (file and source_names) or any(source.lower().endswith(".toml") for source in source_names):
        raise InputError("Give either one study file or SOURCEs. A study lists its own under `datasets`.")
    home = file.parent if file else Path()
    is_reference = _is_reference(source_names)
    selector_names = _resolve_plugin_paths(split_commas(selectors), home)
    overrides = {
        "datasets": None if is_reference else source_names or None,
        "suite": suite,
        "tasks": tasks or None,
        "selectors": None if is_reference or baselines else selector_names,
        "sizes": split_commas(sizes),
        "models": _resolve_plugin_paths(split_commas(models), home),
        "seed": seed,
        "splits.folds": folds,
        "splits.repeats": repeats,
        "splits.own": False if no_own_splits else None,
        "prepare.max_rows": max_rows,
        "store.predictions": predictions or None,
        "limits.seconds": time_limit,
        "limits.memory": memory_limit,
        **{f"prepare.{key}": value for key, value in read_options.items()},
    }
    directory = out or (Path("reference-results") if is_reference else home / "results")
    if is_reference:
        changes = [value for key, value in overrides.items() if not key.startswith("limits.")]
        if data or baselines or any(value is not None for value in changes):
            raise InputError("The reference benchmark fixes its datasets, models, sizes and splits. Give --selectors.")
        baselines = reference.RESULTS_DIRECTORY

    def make_plan() -> Plan:
        if is_reference:
            reference.check_data_packages(study := reference.build_reference_study(selector_names or (), overrides))
        else:
            study = read_study(file, overrides)
            study = add_selectors(study, selector_names) if baselines and selector_names else study
        return Plan(study, home, data)

    if dry_run:
        stored = baselines if baselines and not (directory / MANIFEST).exists() else directory
        print(estimate_run(make_plan(), stored, jobs=jobs, retry_failed=retry_failed))
        return
    with ExitStack() as stack:
        pool = None
        if scheduler is None:  # Importing takes seconds, both here and in each worker, so let the two overlap.
            pool = stack.enter_context(closing(LocalPool(resolve_job_count(jobs))))
            pool.start_workers("fsmeta.bench.fold_task", "fsmeta.selectors.base")
        plan = make_plan()
        if baselines:
            copy_baselines(baselines, directory)
        try:
            summary = run_study(
                plan,
                directory,
                scheduler=scheduler,
                retry_failed=retry_failed,
                prune=prune,
                pool=pool,
                show_notes=not is_reference,
            )
        except KeyboardInterrupt:
            print(f"Interrupted. Completed results are in {directory}; rerun to resume.", file=sys.stderr)
            raise typer.Exit(130) from None
    counts = f"{summary.computed:,} results computed ({summary.failed:,} failed), {summary.reused:,} reused"
    counts += f", {summary.unsupported:,} unsupported" if summary.unsupported else ""
    print(f"{counts}, in {directory}")
    if summary.changed:
        names = format_names(summary.changed)
        print(f"Computed again, because the stored results are for other data, splits or encoding: {names}.")
    if not is_reference:
        print()
        return print_summary(directory)
    if summary.unreadable:
        raise InputError(f"A rank needs every table, but these are unreadable: {format_names(summary.unreadable)}.")
    featured = [entry.label for entry in plan.study.selectors if {entry.name, entry.label} & {*(selector_names or ())}]
    boards = leaderboard.read_leaderboards(directory)
    page = leaderboard.write_leaderboards(boards, featured, directory / "leaderboard")
    leaderboard.print_leaderboards(boards, featured, page)
