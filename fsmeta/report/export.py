"""Write a benchmark's page, and its figures and tables as files."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from fsmeta.exceptions import InputError
from fsmeta.report import findings
from fsmeta.report.benchmark import Benchmark
from fsmeta.report.page import Chart, PageSection, render_page
from fsmeta.report.sections import build_sections
from fsmeta.report.tables import Table, to_csv
from fsmeta.storage import read_json, write_atomically, write_json

_PAGE_NAME = "index.html"
_MANIFEST_FORMAT = 1
_REPORT_FILE_PATTERN = re.compile(r"(figures|tables|data)/[a-z0-9-]+\.(svg|csv|tex)")


def write_report(benchmark: Benchmark, directory: str | os.PathLike[str]) -> Path:
    """Write the HTML page of a benchmark, and each figure and table as a file.

    Parameters
    ----------
    benchmark : Benchmark
        The results to report.
    directory : path-like
        The output directory. A previous report in it is replaced; no other file is overwritten.

    Returns
    -------
    Path
        The path of the page.

    Examples
    --------
    >>> from fsmeta.report import Benchmark, write_report
    >>> write_report(Benchmark.read("results"), "report").as_posix()
    'report/index.html'
    """
    sections = build_sections(benchmark)
    warning = findings.OPTIMISTIC if benchmark.optimistic else ""
    files = dict(render_block_files(sections, warning, metric=benchmark.metric))
    files["data/scores.csv"] = to_csv(_build_score_table(benchmark), warning)
    if len(benchmark.failures):
        files["data/failures.csv"] = to_csv(benchmark.failures, warning)
    banner = findings.OPTIMISTIC_DETAIL if benchmark.optimistic else ""
    page = render_page(benchmark.name, sections, lead=findings.format_scope(benchmark), warning=banner, files=True)
    return write_files(files, page, Path(directory))


def write_files(files: dict[str, str], page: str, directory: Path) -> Path:
    """Replace the report in `directory` with `page` and `files`, by relative path. Return the path of the page."""
    if directory.is_file():
        raise InputError(f"{directory} is a file, but a report needs a directory.")
    manifest = directory / "files.json"
    previous = read_json(manifest, _MANIFEST_FORMAT).get("files", []) if manifest.exists() else []
    files = files | {_PAGE_NAME: page}
    if conflicts := [name for name in files if name not in previous and (directory / name).exists()]:
        raise InputError(f"{directory / conflicts[0]} is not part of a report. Move it, or change --out.")
    # Delete stale files, such as the figures of a model that was removed from the study.
    for name in previous:
        if name not in files and _REPORT_FILE_PATTERN.fullmatch(str(name)):
            (directory / name).unlink(missing_ok=True)
    write_json(manifest, {"files": list(files)}, _MANIFEST_FORMAT)
    for name, content in files.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8", newline="\n")
    return directory / _PAGE_NAME


def render_block_files(sections: Sequence[PageSection], warning: str = "", **fields: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the content of each figure and table. `fields` are further columns of the CSV files."""
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Chart):
            yield f"figures/{block.name}.svg", block.svg
        elif isinstance(block, Table):
            yield f"tables/{block.name}.csv", to_csv(block.frame.assign(**fields), warning)
            yield f"tables/{block.name}.tex", block.to_latex(warning)


def _build_score_table(benchmark: Benchmark) -> pd.DataFrame:
    """Return the data behind the figures: one row per model, method and dataset."""
    tables = {}
    for model, comparison in benchmark.by_model.items():
        scores = comparison.scores.unstack().to_frame(benchmark.metric)
        tables[model] = scores.join(comparison.outcomes) if comparison.can_compare("none") else scores
    return pd.concat(tables, names=["model"]).reset_index()
