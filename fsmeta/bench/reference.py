"""The reference benchmark: a study whose results for the built-in selectors ship with fsmeta."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsmeta import selectors
from fsmeta.bench.baselines import add_selectors
from fsmeta.bench.config import Study, read_study
from fsmeta.results.sources import packaged

STUDY_FILE = Path(__file__).with_name("shipped") / "study.toml"
RESULTS_DIRECTORY = STUDY_FILE.with_name("results")
NOISE_COPY_COUNT = 3  # Shuffled copies of each column in a padded table.
WIDE_TABLE_NOISE_COPY_COUNTS = {"hiva": 0.25, "tissue_gene_expression": 1, "hepatic_injury_qsar": 1}


def build_reference_study(selector_names: Sequence[str] = (), overrides: Mapping[str, Any] | None = None) -> Study:
    """Return the reference study, with `selector_names` after its selectors. `overrides` are as in `read_study`."""
    study = add_selectors(read_study(STUDY_FILE, overrides), selector_names)
    for entry in study.selectors:
        entry.sizes = study.sizes  # A selector that picks its own size gets them as upper bounds.
        if len(tasks := selectors.registry.get_capabilities(entry.name).tasks) == 1:
            entry.task = tasks[0]
    tables, study.datasets = study.datasets, []
    for table in tables:
        name = table.source.rpartition("/")[2]
        padding = {
            "name": f"{name}-padded",
            "shuffled_copies": WIDE_TABLE_NOISE_COPY_COUNTS.get(name, NOISE_COPY_COUNT),
        }
        study.datasets += [table, table.model_copy(update={"family": name, **padding})]
    return study


def check_data_packages(study: Study) -> None:
    """Raise InputError unless every table of the reference `study` is installed. A rank needs all of them."""
    for table in study.datasets:
        packaged.check_installed(table.source.partition(":")[2])
