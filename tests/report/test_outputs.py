import itertools
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from fsmeta.exceptions import InputError
from fsmeta.report import Benchmark, gain_figures, print_summary, rank_figures, write_report
from fsmeta.report.svg import apply_style, to_svg
from fsmeta.report.tables import Column, Table

html = pytest.importorskip("lxml.html")

UNSAFE_NAMES = [
    "<script>alert(1)</script>",
    r"$\frac{a$ & 50%_#",
    "[/bold]:smile:",
    "=1+1",
    "_数据\x1b[2J",
    'a id="b" url(#c)',
]
MODELS = ["../<b>K", "../<b>k"]


@pytest.fixture(scope="module")
def unsafe_benchmark(make_results):
    methods = {("none", "all"): 0, ("random", "0.5"): 0} | {(name, "0.5"): 0.01 for name in UNSAFE_NAMES}
    rows = make_results(datasets=3, methods=methods, models=MODELS).assign(tuning="best-on-test-fold")
    rows["dataset"] = "@" + rows["dataset"]
    rows.loc[2, ["status", "reason"]] = "error", "=<img src=x>\nline two"
    return Benchmark(rows)


@pytest.fixture(scope="module")
def report_directory(unsafe_benchmark, tmp_path_factory):
    with mpl.rc_context({"text.usetex": True}):
        page = write_report(unsafe_benchmark, tmp_path_factory.mktemp("report"))
        assert mpl.rcParams["text.usetex"]
    return page.parent


def test_page_is_self_contained_and_escapes_names(report_directory):
    page = html.parse(report_directory / "index.html").getroot()
    assert not page.xpath("//script | //img | //link | //b | //*[@src]")
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids))
    assert set(page.xpath("//@*[contains(name(), 'href')]")) <= {f"#{name}" for name in ids}
    assert len(page.xpath("//svg")) == len(list(report_directory.glob("figures/*.svg")))
    for texts in (page.xpath("//td/text()"), page.xpath("//svg//text/text()")):
        assert {name.replace("\x1b", " ") for name in UNSAFE_NAMES} <= set(texts)


def test_every_file_has_optimistic_warning(report_directory):
    files = [*report_directory.glob("*/*"), report_directory / "index.html"]
    assert {path.suffix for path in files} == {".svg", ".csv", ".tex", ".html"}
    assert not [path.name for path in files if "Optimistic" not in path.read_text(encoding="utf-8")]


def test_warning_is_above_each_figure(report_directory):
    for path in report_directory.glob("figures/*.svg"):
        texts = [text for text in ElementTree.parse(path).iterfind(".//{*}text") if "y" in text.attrib]
        top = min(texts, key=lambda text: float(text.get("y")))
        assert top.text.startswith("Optimistic"), path.name
        assert min(float(top.get("x")), float(top.get("y"))) > 0


def test_csv_escapes_formulas_but_not_numbers(report_directory):
    for path in report_directory.glob("*/*.csv"):
        texts = pd.read_csv(path).select_dtypes(exclude="number").to_numpy().ravel()
        assert not [text for text in texts if re.match(r"\s*[=+\-@]", str(text))], path.name
    assert pd.read_csv(report_directory / "data/scores.csv")["gain"].min() < 0


def test_similar_model_names_get_distinct_files(report_directory):
    assert sorted(path.name for path in report_directory.glob("tables/*--ranks.csv")) == [
        "b-k--ranks.csv",
        "b-k-2--ranks.csv",
    ]


def test_latex_is_escaped():
    frame = pd.DataFrame({"name": [r"[a]_\input{b}&$%"], "p": [1e-9]})
    latex = Table("t", "A\nB", frame, [Column("name", "Name"), Column("p", "p", "p")]).to_latex()
    assert r"{[}a{]}\_\textbackslash{}input\{b\}\&\$\% & \textless{}0.001 \\" in latex.splitlines()
    assert latex.startswith("% A B\n")


def test_terminal_prints_names_literally(unsafe_benchmark, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    print_summary(unsafe_benchmark)
    out = capsys.readouterr().out
    assert "Optimistic" in out
    assert "[/bold]:smile:" in out
    assert "\x1b" not in out


EDGE_CASES = {
    "one dataset": (lambda rows: rows[rows["dataset"] == "d0"], "tests are over its folds"),
    "one fold": (lambda rows: rows[(rows["dataset"] == "d0") & (rows["fold"] == 0)], "too few scores"),
    "only none": (lambda rows: rows[rows["selector"] == "none"], "only one method"),
    "one selector": (lambda rows: rows[rows["selector"] == "cfs"], "only one method"),
    "no controls": (lambda rows: rows[rows["selector"].isin(["anova", "cfs"])], "add the selector 'random'"),
    "no columns": (lambda rows: rows.assign(columns=None, auc=1.0, select_seconds=0.0), "Stability is undefined"),
    "none fails": (lambda rows: rows.assign(status=np.where(rows["size"] == "all", "memory", "ok")), "memory: 15"),
    "rest fail": (lambda rows: rows.assign(status=np.where(rows["size"] != "all", "crash", "ok")), "crash: 45"),
    "disjoint": (
        lambda rows: rows.assign(model=np.where(rows["size"] == "auto", "a", "b")),
        "with the ranked methods: cfs.",
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_page_explains_missing_results(make_results, tmp_path, case):
    modify, expected_text = EDGE_CASES[case]
    benchmark = Benchmark(modify(make_results(datasets=3, models=["knn"])))
    print_summary(benchmark)
    text = html.parse(write_report(benchmark, tmp_path)).getroot().text_content()
    assert expected_text in text
    assert not re.search(r"\bnan\b|Optimistic", text)


def test_new_report_removes_only_its_stale_files(make_results, tmp_path):
    rows = make_results(datasets=1, methods={("none", "all"): 0})
    write_report(Benchmark(rows), tmp_path)
    (tmp_path / "tables/mine.csv").write_text("mine")
    assert (tmp_path / "tables/tree--ranks.csv").exists()
    write_report(Benchmark(rows[rows["model"] == "knn"]), tmp_path)
    assert not (tmp_path / "tables/tree--ranks.csv").exists()
    assert (tmp_path / "tables/mine.csv").exists()


@pytest.mark.parametrize("methods", [3, 32])
def test_labels_do_not_overlap_when_all_methods_tie(methods):
    names = [f"a-long-selector-name @ {index}" for index in range(methods)]
    table = pd.DataFrame({"rank": 2.0, "time_rank": 2.0, "pareto": True, "share_kept": 0.5, "selector": names}, names)
    for figure in (
        rank_figures.critical_difference(table["rank"], 3.3),
        rank_figures.box_plot(table[["rank"]].T, "AUC"),
        rank_figures.plot_score_against_time(table),
        gain_figures.plot_size_curves(table, "rank", "AUC", zero=False),
    ):
        assert to_svg(figure).count("a-long-selector-name") == methods
        with apply_style():
            boxes = [text.get_window_extent() for text in figure.axes[0].texts]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_existing_user_file_is_not_overwritten(make_results, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not part of a report"):
        write_report(Benchmark(make_results(datasets=1, methods={("none", "all"): 0}, models=["knn"])), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
