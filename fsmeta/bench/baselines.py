"""Start a results directory from stored results, so that a study computes only what those lack."""

from collections.abc import Sequence
from pathlib import Path

from fsmeta.bench.config import EstimatorEntry, Study
from fsmeta.exceptions import InputError
from fsmeta.results import schema
from fsmeta.results.reader import Results
from fsmeta.results.writer import lock_directory
from fsmeta.storage import write_atomically


def add_selectors(study: Study, names: Sequence[str]) -> Study:
    """Return `study` with the selectors `names` after its own. One that it already has is not repeated."""
    known = {name for entry in study.selectors for name in (entry.name, entry.label)}
    added = [EstimatorEntry(name=name) for name in dict.fromkeys(names) if name not in known]
    return study.model_copy(update={"selectors": [*study.selectors, *added]})


def copy_baselines(baseline_directory: Path, output_directory: Path) -> None:
    """Copy the finished results in `baseline_directory`, unless `output_directory` already has results."""
    baselines = Results(baseline_directory)
    if not baselines.finished or "pulled_from" in baselines.study:
        raise InputError(f"--baselines needs the finished results of `fsmeta bench`; {baseline_directory} has none.")
    with lock_directory(output_directory):
        if (output_directory / schema.MANIFEST).exists():
            return
        for name in ("datasets.parquet", "scores.parquet", schema.MANIFEST):  # The manifest marks a complete copy.
            content, path = (baseline_directory / name).read_bytes(), output_directory / name
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} is not part of a results directory. Choose another --out.")
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
