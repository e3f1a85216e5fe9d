"""The findings of a benchmark as text, for both the terminal and the HTML page."""

from functools import partial

import pandas as pd

from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count, format_p_value
from fsmeta.report.benchmark import Benchmark
from fsmeta.report.comparison import Comparison, Control, Ranking
from fsmeta.report.pairwise import BradleyTerryRanking
from fsmeta.report.stats import ALPHA

OPTIMISTIC = "Optimistic: settings were chosen on the test fold"
OPTIMISTIC_DETAIL = (
    f"{OPTIMISTIC}, so scores are too high, especially for methods with large parameter grids. "
    "These results serve only to reproduce that protocol."
)
FAILURE_RULE = (
    "A method that failed in any fold of a dataset takes the last rank on that dataset, shared with any others that "
    "failed. Its means, gains and paired tests use only the datasets where it ran."
)
INCOMPLETE_RULE = (
    "Not every method ran on every dataset with every model. Each gain uses the datasets and models that its pair "
    "shares, and ranks come from a Bradley-Terry fit to those comparisons, with intervals from a bootstrap of "
    "families. Mean scores would not be comparable, and are not shown."
)
CONTROLS: dict[Control, str] = {"none": "no selection", "random": "random columns"}

_format_labels = partial(format_names, max_count=8)


def format_scope(benchmark: Benchmark) -> str:
    datasets, models = benchmark.results[["dataset", "model"]].nunique()
    counts = {"dataset": datasets, "method": len(benchmark.metadata.methods), "model": models}
    direction = "lower" if benchmark.metadata.sign < 0 else "higher"
    parts = ", ".join(format_count(count, noun) for noun, count in counts.items())
    return f"{parts}. Score: {benchmark.metric_name} ({direction} is better)."


def format_friedman_test(ranking: Ranking | BradleyTerryRanking) -> str:
    if (test := ranking.test) is None:
        return "Friedman's test needs two or more methods and two or more datasets."
    statistics = (
        f"Friedman chi-squared = {test.chi2:.2f}, {format_p_value(test.chi2_p)}; "
        f"Iman-Davenport F({test.f_degrees[0]}, {test.f_degrees[1]}) = {test.f:.2f}, {format_p_value(test.f_p)}"
    )
    verdict = "The ranks differ" if ranking.differs else "The ranks do not differ significantly"
    return f"{verdict} ({statistics}). Nemenyi's critical distance is {ranking.distance:.2f}."


def format_control_test(comparison: Comparison, control: Control) -> str:
    name = CONTROLS.get(control, control)
    if not comparison.find_control_labels(control):
        return f"There is no comparison with {name}: add the selector '{control}' to the study."
    table = comparison.versus(control)
    if table["p"].isna().all():
        return f"There are too few scores for a test against {name}."
    test = "corrected t-test over folds" if comparison.is_single_dataset else "Wilcoxon"
    # The smallest two-sided p-value of n signs is 2 / 2^n, before Holm's correction.
    if not comparison.is_single_dataset and 2.0 ** (1 - table["pairs"].max()) * table["p"].count() >= ALPHA:
        return f"Against {name}: Wilcoxon-Holm cannot reach significance with {len(comparison.scores):,} datasets."
    verdicts = get_verdicts(comparison, table)
    better, worse = (_format_labels(table.index[verdicts == verdict]) for verdict in ("better", "worse"))
    if not better and not worse:
        return f"No method differs significantly from {name} ({test}, Holm)."
    return f"Better than {name} ({test}, Holm): {better or 'no method'}. Worse: {worse or 'no method'}."


def get_verdicts(comparison: Comparison, versus: pd.DataFrame) -> pd.Series:
    """Return "better", "worse" or "unclear". The direction is that of the test, since an outlier can flip the mean."""
    direction = versus["gain" if comparison.is_single_dataset else "rank_biserial"]
    return direction.gt(0).map({True: "better", False: "worse"}).where(versus["p_holm"] < ALPHA, "unclear")


def format_pareto_front(comparison: Comparison) -> str:
    table = comparison.build_time_table()
    scope = f", of the {len(table)} timed methods" * (len(table) < len(comparison.get_labels("")))
    front = f"Pareto-optimal in score and time{scope}: {_format_labels(table.index[table['pareto']])}."
    if not (comparison.ranking.differs or comparison.time_ranking.differs):
        return front
    both = _format_labels(table.index[table["best_on_time"] & table["best_on_score"]])
    return f"In the best group on both score and time: {both or 'no selector'}. {front}"


def list_findings(comparison: Comparison) -> list[str]:
    ranking = comparison.ranking
    if len(ranking.average) == 1:
        return ["There is only one method, so there is nothing to compare it with."]
    best = _format_labels(ranking.average.index[ranking.average == ranking.average.min()])
    if not comparison.is_complete:
        lines = [f"Best Bradley-Terry rank: {best}."]
    elif comparison.is_single_dataset:
        lines = [f"Best mean score: {best}. With one dataset, the tests are over its folds."]
    else:
        lines = [f"Best average rank: {best}. {format_friedman_test(ranking)}"]
    if ranking.differs and len(ranking.best) > 1:
        lines.append(f"Within that distance of the best: {_format_labels(ranking.best[1:])}.")
    selectors = comparison.get_labels("")
    lines += [format_control_test(comparison, name) for name in CONTROLS if selectors or comparison.can_compare(name)]
    if comparison.can_compare_times():
        lines.append(format_pareto_front(comparison))
    return lines


def list_caveats(benchmark: Benchmark) -> list[str]:
    lines = list(benchmark.notes)
    results = benchmark.results
    if failed := int(benchmark.failures["folds"].sum()):
        status_counts = benchmark.failures.groupby("status")["folds"].sum()
        statuses = ", ".join(f"{status}: {count:,}" for status, count in status_counts.items())
        lines.append(f"{failed:,} of {format_count(len(results), 'fit')} failed ({statuses}). {FAILURE_RULE}")
    if partial_count := int(((results["status"] == "ok") & (results["reason"].fillna("") != "")).sum()):
        lines.append(f"In {format_count(partial_count, 'fit')}, some grid settings failed and were skipped.")
    if benchmark.overall and not benchmark.overall.is_complete:
        lines.append(INCOMPLETE_RULE)
        if (is_unranked := benchmark.overall.ranking.average.isna()).any():
            names = _format_labels(is_unranked.index[is_unranked])
            lines.append(f"Not ranked, sharing no dataset and model with the ranked methods: {names}.")
    families = benchmark.metadata.datasets["family"]
    if families.nunique() < len(families):
        lines.append(
            f"The {len(families):,} datasets come from {families.nunique():,} families. Intervals resample "
            "families, but the tests treat datasets as independent, so their p-values are too small."
        )
    return lines


def find_best_selectors(benchmark: Benchmark) -> pd.DataFrame:
    """Compare each model's best-ranked selector with no selection, for the models that have both."""
    rows = {}
    for model, comparison in benchmark.by_model.items():
        if comparison.get_labels("none") and (selectors := comparison.get_labels("")):
            versus = comparison.versus()
            baseline = comparison.scores[comparison.get_labels("none")[0]].mean()
            versus = versus.assign(verdict=get_verdicts(comparison, versus), baseline=baseline)
            rows[model] = {"method": selectors[0], **versus.loc[selectors[0]]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
