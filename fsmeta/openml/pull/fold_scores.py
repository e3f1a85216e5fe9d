"""Assign the values in a page of evaluations to their folds.

The listing concatenates a run's values without fold numbers, and SQL does not define their order: the server's code has
been seen to reverse it. Only a run's own description numbers its folds, at the cost of one request. So the order is
determined from a few runs of each page, and any run for which that leaves doubt is requested separately.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from math import isclose

from fsmeta.openml import client
from fsmeta.openml.client import XmlElement
from fsmeta.openml.pull.listings import list_fold_values

SAMPLE_SIZE = 3

type FoldKey = tuple[int, int]  # A repeat and a fold.
type FoldValues = dict[str, dict[FoldKey, float]]  # By metric and fold.


class FoldScorePage:
    """The scores of `run_ids`, whose tasks all have the folds `fold_keys`. `measures` has OpenML's name by metric."""

    def __init__(self, run_ids: Collection[int], fold_keys: Sequence[FoldKey], measures: Mapping[str, str]) -> None:
        self._measures, self._fold_count = measures, len(fold_keys)
        self._listed = {
            metric: list_fold_values(measure, run_ids, is_holdout=len(fold_keys) == 1)
            for metric, measure in measures.items()
        }
        sortings = sorted(fold_keys), sorted(fold_keys, key=lambda key: key[::-1])
        orders = {tuple(keys[::step]) for keys, step in product(sortings, (1, -1))}
        self._orders = dict.fromkeys(measures, orders)  # Those that agree with every run requested so far.
        self._requested: dict[int, FoldValues] = {}
        if len(fold_keys) > 1:
            self._request_sample()

    def get_scores(self, run_id: int) -> FoldValues:
        """Return no metric if the run is pending or rejected, and omit a fold in which a metric is undefined."""
        if run_id in self._requested:
            return self._requested[run_id]
        scores = {}
        for metric, listed in self._listed.items():
            if (values := listed.get(run_id)) is None:
                continue
            orders = self._orders[metric] if len(values) == self._fold_count else ()
            assignments = {frozenset(zip(order, values, strict=True)) for order in orders}
            if len(assignments) != 1:
                return self._request_run(run_id)
            scores[metric] = dict(assignments.pop())
        return scores

    def _request_sample(self) -> None:
        """From each part of the page, request the run whose values distinguish its folds best."""
        run_ids = sorted({run_id for listed in self._listed.values() for run_id in listed})

        def count_distinct_values(run_id: int) -> int:
            value_lists = [listed.get(run_id, []) for listed in self._listed.values()]
            return min(len(set(values)) * (len(values) == self._fold_count) for values in value_lists)

        for part in range(SAMPLE_SIZE):
            if candidates := run_ids[len(run_ids) * part // SAMPLE_SIZE : len(run_ids) * (part + 1) // SAMPLE_SIZE]:
                self._request_run(max(candidates, key=count_distinct_values))

    def _request_run(self, run_id: int) -> FoldValues:
        scores = client.find_parsed_xml(f"run/{run_id}", "run", client.UNKNOWN_RUN_CODE, self._parse_run) or {}
        for metric, by_fold in scores.items():
            if len(values := self._listed[metric].get(run_id, [])) == self._fold_count:
                self._orders[metric] = {
                    order
                    for order in self._orders[metric]
                    if all(
                        key in by_fold and isclose(by_fold[key], value, rel_tol=1e-9)
                        for key, value in zip(order, values, strict=True)
                    )
                }
        self._requested[run_id] = scores
        return scores

    def _parse_run(self, run: XmlElement) -> FoldValues:
        metrics = {measure: metric for metric, measure in self._measures.items()}
        scores: FoldValues = {}
        for item in (run.get("output_data") or {}).get("evaluation", []):
            if item["name"] in metrics and "@fold" in item and item.get("value"):
                key = int(item["@repeat"]), int(item["@fold"])
                scores.setdefault(metrics[item["name"]], {})[key] = float(item["value"])
        return scores
