"""Selection times are compared only if one machine measured them."""

import json
from collections.abc import Sequence

import pandas as pd

from fsmeta.results.reader import Results

OTHER_MACHINE_NOTE = "Times from different machines are not compared: each dataset keeps those of one machine."


def find_incomparable_times(scores: pd.DataFrame, sources: Sequence[Results]) -> pd.Series:
    """Flag the rows that were not timed by the machine that timed the most results on their dataset."""
    timed = scores[scores["select_seconds"].notna() & (scores["selector"] != "none")]
    origins = timed.reindex(columns=["directory", "run", "provenance"]).astype(object).fillna("")
    by_directory = {"": sources[0]} | {str(source.directory): source for source in sources}
    machines = pd.Series("", timed.index, dtype=object)
    for (directory, run, provenance), indices in origins.groupby(list(origins), sort=False).groups.items():
        if provenance:  # OpenML records no machine. One uploader is the closest equivalent.
            machines[indices] = f"uploader {json.loads(provenance).get('uploader')}"
        else:  # A run that recorded no machine is comparable only with those of its own directory.
            machines[indices] = by_directory[directory].runs[int(run or 0)].get("machine", f"directory {directory}")
    main_machines = machines.groupby(timed["dataset"]).transform(lambda each: each.value_counts().index[0])
    return (machines != main_machines).reindex(scores.index, fill_value=False)
