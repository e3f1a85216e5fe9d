"""Count the selected columns by the labels that their dataset gives them."""

from collections import Counter
from collections.abc import Iterator

from fsmeta.report.benchmark import Benchmark


def iter_label_counts(benchmark: Benchmark, label_field: str) -> Iterator[tuple[str, str, Counter, Counter]]:
    """Yield the method, the dataset, and the label counts of all and of the selected columns, for each stored subset.

    `label_field` names the field of `benchmark.datasets` that has one label for each column.
    """
    results = benchmark.results
    if "columns" not in results or label_field not in benchmark.datasets:
        return
    rows = results[(results["status"] == "ok") & results["columns"].notna()]
    for name, dataset in benchmark.datasets.dropna(subset=label_field).iterrows():
        labels = dict(zip(dataset["column_names"], dataset[label_field], strict=True))
        totals = Counter(labels.values())
        for method, subset in rows.loc[rows["dataset"] == name, ["method", "columns"]].itertuples(index=False):
            yield method, name, totals, Counter(map(labels.get, subset))
