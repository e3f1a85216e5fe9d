"""The sections of a benchmark's page."""

import json
from collections.abc import Iterator

import pandas as pd

from fsmeta.exceptions import format_names
from fsmeta.formatting import format_count, truncate_text
from fsmeta.report import findings, gain_figures, rank_figures
from fsmeta.report.benchmark import Benchmark
from fsmeta.report.blocks import WINS, BlockBuilder
from fsmeta.report.noise import build_noise_table
from fsmeta.report.page import Block, PageSection
from fsmeta.report.recovery import build_recovery_table
from fsmeta.report.stability import compute_stability
from fsmeta.report.tables import BEST_SELECTOR, GAIN, METHOD, MODEL, P_HOLM, VERDICT, Column, make_file_stems
from fsmeta.results.reader import Results

_MAX_EXPANDED_MODELS = 3
_NOISE_KINDS = (
    "The study added columns that carry no information beyond the original ones. Shuffled columns are independent of "
    "everything, correlated ones depend only on each other, and redundant ones are corrupted copies of originals."
)
_RECOVERY_MEASURES = (
    "Recall is the fraction of the relevant columns that a method selects. The other three are fractions of its "
    "selection: relevant columns (precision), redundant copies of them, and irrelevant columns."
)
_PROTOCOLS = {
    "best-on-test-fold": findings.OPTIMISTIC_DETAIL,
    "fixed": "Every selector and model ran with fixed settings.",
    "nested": "Settings were chosen by cross-validation inside each fold's training rows.",
}
_RECORD_COLUMNS = [  # Each is shown if any dataset has a value.
    Column("classes", "Classes", ",.0f"),
    Column("splits", "Folds", ",.0f"),
    Column("group_column", "Grouped by"),
    Column("copied_rows", "Copied rows", ",.0f"),
    Column("weight_column", "Weighted by"),
    Column("altered", "Changed by the study"),
]


def build_sections(benchmark: Benchmark) -> list[PageSection]:
    overall = benchmark.require_scores()
    builder = BlockBuilder(benchmark, overall)
    multiple_models = len(benchmark.by_model) > 1
    notes = ["Outside the per-model sections, a dataset's score is its mean over the models."] * multiple_models
    sections = [PageSection("Summary", list(_build_summary(benchmark, builder)))]
    sections.append(PageSection("Ranks", [*notes, *builder.build_ranks(), *builder.build_distributions()]))
    if overall.can_compare("none"):
        sections.append(PageSection("Against no selection", list(_build_wins(benchmark, builder))))
    if overall.can_compare("random"):
        note = "Each selector is paired with the random control of the same size, or else of the nearest column count."
        sections.append(PageSection("Against random columns", [note, *builder.build_control_test("random")]))
    for comparator in filter(overall.can_compare, _list_comparators(benchmark)):
        note = f"Each method is paired with {comparator} at the same size, or else at the nearest column count."
        sections.append(PageSection(f"Against {comparator}", [note, *builder.build_control_test(comparator)]))
    if recovery_table := build_recovery_table(benchmark):
        sections.append(PageSection("Ground truth", [_RECOVERY_MEASURES, recovery_table]))
    if noise_table := build_noise_table(benchmark):
        sections.append(PageSection("Noise columns", [_NOISE_KINDS, noise_table]))
    timed = overall.get_timed_labels()
    if overall.can_compare_times() or (timed and timed == overall.get_labels("")):
        sections.append(PageSection("Time", list(builder.build_times())))
    sections.append(PageSection("Subset size", list(builder.build_sizes())))
    sections.append(PageSection("Stability", list(_build_stability(benchmark, builder))))
    sections.append(PageSection("Failures", list(_build_failures(benchmark, builder))))
    if multiple_models:
        sections += _build_model_sections(benchmark)
    return [*sections, PageSection("Study", list(_build_study(benchmark, builder)))]


def _list_comparators(benchmark: Benchmark) -> list[str]:
    """Return the benchmark's comparator, unless it is a control and so has its section anyway."""
    return [comparator for comparator in [benchmark.comparator] if comparator and comparator not in findings.CONTROLS]


def _build_summary(benchmark: Benchmark, builder: BlockBuilder) -> Iterator[Block]:
    yield from filter(None, dict.fromkeys(source.study.get("description") for source in benchmark.sources))
    if warnings := benchmark.list_warnings():
        yield "Warnings:"
        yield warnings
    yield findings.list_findings(builder.comparison)
    if len(best := findings.find_best_selectors(benchmark)):
        caption = "Each model's best-ranked selector against no selection. Chosen post hoc, so gains are biased upward."
        yield builder.make_table("best-by-model", caption, best, [*BEST_SELECTOR, *GAIN, P_HOLM, VERDICT])
    if caveats := findings.list_caveats(benchmark):
        yield "Caveats:"
        yield caveats


def _build_wins(benchmark: Benchmark, builder: BlockBuilder) -> Iterator[Block]:
    yield from builder.build_control_test("none")
    if len(benchmark.by_model) == 1:
        yield from builder.build_wins()
    elif not builder.comparison.is_single_dataset and builder.comparison.gains().count().any():
        counts = {model: result.wins() for model, result in benchmark.by_model.items() if result.can_compare("none")}
        by_model = pd.concat(counts, names=["model"])
        order = builder.comparison.get_labels("") + builder.comparison.get_labels("random")
        pooled = by_model.groupby("method").sum().reindex(order).dropna()
        columns = [METHOD, Column("datasets", "Pairs", ",.0f"), *WINS[1:]]
        yield builder.make_win_table("wins", "Wins over all pairs of a dataset and a model.", pooled, columns)
        first = by_model.xs(pooled.index[0], level="method")
        caption = f"Wins and losses of {pooled.index[0]}, the best-ranked selector, with each model."
        yield builder.make_chart("wins-by-model", caption, gain_figures.wins(first))
        yield builder.make_win_table("wins-by-model", "Wins with each model.", by_model, [MODEL, METHOD, *WINS])


def _build_model_sections(benchmark: Benchmark) -> Iterator[PageSection]:
    stems = make_file_stems(benchmark.by_model)  # The separator "--" cannot occur within one, so names are unique.
    for model, comparison in benchmark.by_model.items():
        builder = BlockBuilder(benchmark, comparison, f"{stems[model]}--")
        content = list(builder.build_ranks())
        for control in filter(comparison.can_compare, [*findings.CONTROLS, *_list_comparators(benchmark)]):
            content += builder.build_control_test(control, with_chart=comparison.is_single_dataset)
        content += [*builder.build_wins(), *builder.build_sizes()]
        yield PageSection(f"Model: {model}", content, collapsed=len(benchmark.by_model) > _MAX_EXPANDED_MODELS)


def _build_stability(benchmark: Benchmark, builder: BlockBuilder) -> Iterator[Block]:
    indices = compute_stability(benchmark)
    if indices.empty:
        yield "Stability is undefined: it needs the stored columns of two or more folds, and some but not all kept."
        return
    yield "Stability is 1 if all folds of a dataset select the same columns, and about 0 for random subsets."
    yield "Kuncheva's index requires subsets of one size, and then equals Nogueira's."
    grouped = indices.groupby("method")
    table = grouped.mean().assign(datasets=grouped.size(), datasets_kuncheva=grouped["kuncheva"].count())
    table = table.sort_values("nogueira", ascending=False)
    figure = rank_figures.box_plot(indices["nogueira"].unstack(0)[table.index], "Nogueira's index", builder.controls)
    yield builder.make_chart("stability", "Stability over datasets.", figure)
    columns = [METHOD, Column("nogueira", "Nogueira", "z.3f"), Column("datasets", "Datasets", ",.0f")]
    columns += [Column("kuncheva", "Kuncheva", "z.3f"), Column("datasets_kuncheva", "Datasets", ",.0f")]
    yield builder.make_table("stability", "Mean stability over the datasets where it is defined.", table, columns)


def _build_failures(benchmark: Benchmark, builder: BlockBuilder) -> Iterator[Block]:
    if benchmark.failures.empty:
        yield "No fit failed."
        return
    yield f"{findings.FAILURE_RULE} In the mean over models, a failure with one model counts for the dataset."
    yield "The rank tables also give each method's rank over only the datasets where it ran."
    table = benchmark.failures.groupby(["method", "status"], sort=False).agg(
        folds=("folds", "sum"),
        datasets=("dataset", "nunique"),
        models=("model", lambda models: format_names(models.unique(), max_count=4)),
        reason=("reason", lambda reasons: truncate_text(reasons.mode().iloc[0], 200)),
    )
    columns = [METHOD, Column("status", "Status"), Column("folds", "Fits", ",.0f")]
    columns += [Column("datasets", "Datasets", ",.0f"), Column("models", "Models"), Column("reason", "Main reason")]
    caption = "Failed fits. The file data/failures.csv lists them by dataset."
    yield builder.make_table("failures", caption, table.sort_values("folds", ascending=False), columns)


def _describe_provenance(source: Results) -> str:
    if "pulled_from" not in source.study:
        versions = ", ".join(f"{package} {version}" for package, version in source.versions.items())
        return f"{_PROTOCOLS[source.tuning]} Seed {source.seed}. Run with {versions}."
    runs = [json.loads(text) for text in source.scores(columns=False).get("provenance", pd.Series()).unique()]
    flows, uploaders = (format_names(map(str, sorted({run[key] for run in runs}))) for key in ("flow_id", "uploader"))
    return (
        f"{format_count(len(runs), 'run')} pulled from {source.study['pulled_from']['server']}, with the flow ids "
        f"{flows} and the uploader ids {uploaders}. Each has the software, settings, tuning and seed of its own setup."
    )


def _build_study(benchmark: Benchmark, builder: BlockBuilder) -> Iterator[Block]:
    lines = [
        "Tests are two-sided, at the 0.05 level. A gain is in the score's own units, and positive means better.",
        "A win is any gain on a dataset. The plain paired t-test over its folds is anticonservative, because "
        "the training sets overlap; the corrected resampled t-test of Nadeau and Bengio accounts for that.",
    ]
    datasets = benchmark.metadata.datasets
    columns = [Column("dataset", "Dataset"), Column("family", "Family")]
    columns += [Column("rows", "Rows used", ",.0f"), Column("columns", "Columns", ",.0f")]
    for source in benchmark.sources:
        prefix = f"{source.name}: " if len(benchmark.sources) > 1 else ""
        lines.append(prefix + _describe_provenance(source))
    if benchmark.sources:
        datasets = datasets.join(benchmark.datasets[[*(column.key for column in _RECORD_COLUMNS), "checksum"]])
        columns += [column for column in _RECORD_COLUMNS if datasets[column.key].dropna().astype(bool).any()]
    yield lines
    yield builder.make_table("datasets", "The datasets.", datasets, columns)
