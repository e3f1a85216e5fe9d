"""No sentence, table or JSON field of an answer disagrees with another."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fsmeta import recommend
from fsmeta.advise.evidence import NO_SIGNAL
from fsmeta.advise.text.formatting import build_table, wrap_paragraphs

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

VERDICT_CLAUSES = {"helps": r"is likely to help ([^.]*?)(?:, and |\.)", "unclear": r"may help ([^.]*?)(?:, and |\.)"}


def make_table(seed, row_count, strength, is_regression, has_outlier):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 14))).add_prefix("c")
    margin = X.to_numpy() @ (strength * 0.6 ** np.arange(14)) + rng.normal(size=row_count)
    X.loc[3, "c0"] += 1000 * has_outlier
    return X, margin if is_regression else margin > 0


def check_measurement(measured, sign):
    assert measured["difference"] == pytest.approx(measured["score"] - measured["baseline_score"], abs=1e-4)
    assert measured["interval"][0] <= measured["difference"] <= measured["interval"][1]
    return sign * measured["difference"]


def check_advice(answer, advice, headline, sign):
    gain, keeps_all = check_measurement(advice["cross_validated"], sign), advice["columns"] == answer["features"]
    reported_gain = check_measurement(advice["measured"], sign)
    assert keeps_all == (advice["selector"] == "none")
    assert gain == reported_gain == 0 or not keeps_all
    assert set(advice["stability"]) <= set(advice["columns"])
    assert advice["droppable"] <= len(answer["features"]) - len(advice["columns"]) or keeps_all
    if answer["goal"] == "score":
        assert (advice["verdict"] == "no-gain") == keeps_all
        assert keeps_all or (
            advice["p_helps"] > 0.5 and max(sign * np.array(advice["cross_validated"]["interval"])) >= 0
        )
        assert advice["verdict"] != "helps" or (gain > 0 and advice["p_helps"] >= 0.75)
        for verdict, pattern in VERDICT_CLAUSES.items():
            is_named = advice["model"] in "".join(re.findall(pattern, headline))
            assert is_named == (
                advice["verdict"] == verdict and (reported_gain >= 0 or advice["measured"]["source"] != "test")
            )
    if answer["goal"] == "compact":
        is_claimed = advice["model"] in "".join(re.findall(r"For ([^.]*?) columns lose at most", headline))
        assert is_claimed == (not keeps_all and -reported_gain <= advice["tolerance"])
        if not keeps_all:
            assert advice["compact"]["loss"] == pytest.approx(-gain) and -gain <= advice["tolerance"]
            assert advice["compact"]["columns"] == advice["columns"]
    if answer["goal"] == "relevant":
        assert set(advice["columns"]) == {
            name for name, entry in answer["relevance"].items() if entry["q_value"] <= 0.1
        }
        assert headline.startswith(f"{len(advice['columns'])} of the 14")
        assert not (advice["columns"] and NO_SIGNAL in answer["warnings"])


@settings(max_examples=12, phases=[Phase.generate])
@given(
    st.integers(0, 999),
    st.sampled_from([24, 120, 300]),
    st.sampled_from([0, 0.4, 2]),
    st.sampled_from([(False, "auc"), (False, "log_loss"), (False, "average_precision"), (True, "r2"), (True, "rmse")]),
    st.sampled_from(["score", "compact", "relevant"]),
    st.booleans(),
    st.booleans(),
)
def test_answer_agrees_with_itself(seed, row_count, strength, task, goal, has_outlier, has_test_set):
    (is_regression, metric), sign = task, -1 if task[1] in ("log_loss", "rmse") else 1
    X, y = make_table(seed, row_count, strength, is_regression, has_outlier)
    test = make_table(seed + 1, 60, strength, is_regression, False) if has_test_set else None
    models = ["knn", "linear" if is_regression else "logistic"]
    recommendation = recommend(X, y, models, goal=goal, metric=metric, test=test, cv=3, keep=list(X))
    answer, headline = recommendation.to_dict(), recommendation.strategy.format_headline(recommendation)
    assert len(wrap_paragraphs([headline])) <= 3
    assert "however" not in str(recommendation)
    entries = {advice["model"]: advice for advice in answer["advice"]}
    for advice in entries.values():
        check_advice(answer, advice, headline, sign)

    scores, best = (
        {name: each["cross_validated"]["score"] for name, each in entries.items()},
        answer["best_model_score"],
    )
    assert sign * scores[answer["best_model"]] == max(sign * score for score in scores.values())
    assert best["interval"][0] <= best["score"] == pytest.approx(scores[answer["best_model"]], rel=1e-5, abs=1e-6)
    assert not (NO_SIGNAL in answer["warnings"] and metric == "auc" and best["interval"][0] > 0.65)
    cells = {column.label: column.cells for column in build_table(recommendation)}
    assert [float(cell) for cell in cells["advice"]] == pytest.approx(
        [each["measured"]["score"] for each in entries.values()], abs=1e-3
    )
    assert [int(re.search(r"\d+", cell)[0]) for cell in cells["Keep"]] == [
        len(each["columns"]) for each in entries.values()
    ]
    kept = [name for name, reason in answer["column_reasons"].items() if reason["status"] == "kept"]
    assert kept == entries[answer["primary_model"]]["columns"]
