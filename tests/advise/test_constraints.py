"""Constraints hold in the advice, in every fold and in the pipeline, alone and together."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from scipy.stats.contingency import association, crosstab
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold

from fsmeta import AutoSelector, FsmetaWarning, InputError, load_selection, recommend
from fsmeta.advise import measurement

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

GROUPS = {"bureau": ["bureau0", "bureau1", "bureau2"]}
COSTS = {"bureau": 3.0, "age": 1.0, "income": 8.0, "salary": 1.0, "city": 2.0, "region": 2.0}


def make_table(seed=0, row_count=500, is_regression=False):
    """The target follows age, income, city and bureau0. `birth`, `salary` and `region` nearly copy the first three."""
    rng = np.random.default_rng(seed)
    names = ["age", "income", *GROUPS["bureau"], "noise0", "noise1", "noise2"]
    X = pd.DataFrame(rng.normal(size=(row_count, len(names))), columns=names)
    X["birth"], X["salary"] = (X[name] + 0.1 * rng.normal(size=row_count) for name in ("age", "income"))
    X["city"] = rng.choice(list("abc"), row_count)
    X["region"] = X["city"].str.upper().mask(rng.random(row_count) < 0.05, "A")
    margin = 1.5 * X["age"] + 1.2 * X["income"] + X["bureau0"] + 2 * (X["city"] == "b") + rng.normal(size=row_count)
    return X, margin if is_regression else margin > 0.7


def compute_cost(columns):
    return sum(COSTS.get(name, 0) for name in columns) + COSTS["bureau"] * ("bureau0" in columns)


def assert_constraints(columns, X, constraints):
    assert len(columns) <= constraints.get("k", 99)
    assert set(constraints.get("require", ())) <= set(columns)
    if "feature_groups" in constraints:
        assert len(set(GROUPS["bureau"]) & set(columns)) in (0, 3)
        assert compute_cost(columns) <= constraints.get("max_cost", 99)
    if limit := constraints.get("max_correlation"):
        correlations = X[columns].select_dtypes("number").corr().abs().to_numpy()
        assert np.triu(correlations, 1).max(initial=0) <= limit
        assert not {"city", "region"} <= set(columns) or association(crosstab(X["city"], X["region"]).count) <= limit


@settings(max_examples=10, phases=[Phase.generate])
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "k": st.integers(2, 6),
            "require": st.sampled_from([["noise0"], ["birth", "region"]]),
            "max_cost": st.sampled_from([3, 6.5]),
            "max_correlation": st.just(0.7),
        },
    ),
    st.sampled_from(["score", "compact", "relevant"]),
    st.sampled_from([("logistic", False), ("knn", False), ("lightgbm", True)]),
    st.sampled_from(
        [{}, {"groups": np.arange(300) // 3}, {"times": np.arange(300)}, {"sample_weight": np.arange(300) % 3 + 1}]
    ),
)
def test_constraints_hold_in_the_advice_the_folds_and_the_pipeline(constraints, goal, model, row_values):
    assume(constraints)
    (X, y), results, measure_fold = make_table(0, 300, model[1]), [], measurement.measure_fold
    constraints |= {"feature_groups": GROUPS, "costs": COSTS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measurement, "measure_fold", lambda *each: results.append(measure_fold(*each)) or results[-1])
        recommendation = recommend(X, y, model[0], goal=goal, cv=2, **constraints, **row_values)
    advice = recommendation.primary_advice
    assert_constraints(advice.columns, X, constraints)
    assert advice.cost == compute_cost(advice.columns)
    assert (advice.expected_gain, advice.p_helps) == (None, None)
    assert len(results) == advice.measured.fold_count == 2
    for result in results:
        assert_constraints(X.columns[result[model[0]].subsets.advised].tolist(), X, constraints)
    fresh_X, fresh_y = make_table(1, 300, model[1])
    pipeline = recommendation.pipeline().fit(fresh_X, fresh_y, **row_values)
    assert_constraints(pipeline[:-2].get_feature_names_out().tolist(), fresh_X, constraints)
    json.dumps(recommendation.to_dict(), allow_nan=False)


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_substitute_for_a_required_column_is_dropped(model):
    recommendation = recommend(*make_table(0, 1500), model, goal="compact", tolerance=0.02, require=["birth"], cv=3)
    reasons = recommendation.explain_columns()
    assert reasons.loc[["birth", "age"], "status"].tolist() == ["kept", "redundant"]
    assert "birth" in reasons.loc["age", "reason"]


def test_compact_prefers_the_cheap_substitute():
    advice = recommend(
        *make_table(0, 1500), "logistic", goal="compact", tolerance=0.01, costs=COSTS, feature_groups=GROUPS
    )["logistic"]
    assert {"birth", "salary", *GROUPS["bureau"]} <= set(advice.columns)
    assert advice.cost == 6
    assert [point.cost for point in advice.curve] == sorted(point.cost for point in advice.curve)


def test_every_input_column_has_a_reason(set_limits):
    set_limits()
    X, y = make_table(0, 1000)
    table = X.assign(constant=1, label=y)
    costs = {"bureau0": 9, "income": 1, "salary": 2}
    recommendation = recommend(table, "label", "logistic", costs=costs, max_cost=1, require=["age"], k=3)
    reasons = recommendation.explain_columns()
    assert reasons.index.tolist() == table.columns.tolist() == list(recommendation.to_dict()["column_reasons"])
    expected = {
        "age": "kept",
        "birth": "redundant",
        "bureau0": "too costly",
        "noise1": "no signal",
        "constant": "excluded",
    }
    assert reasons["status"][list(expected)].to_dict() == expected
    kept = recommendation.primary_advice.columns
    scores = [
        recommend(X[columns], y, "logistic", require=columns).best.score
        for columns in (kept, [name for name in kept if name != "age"])
    ]
    assert reasons.loc["age", "loss"] == pytest.approx(scores[0] - scores[1], abs=0.005)


def test_adjusted_tests_ignore_the_batch_and_warn_of_confounding():
    rng, batch = np.random.default_rng(0), np.arange(120) % 2
    y, values = batch ^ (rng.random(120) < 0.2), rng.normal(size=(120, 200))
    values[:, :10] += 1.5 * y[:, None]
    values[:, 10:100] += 2 * batch[:, None]
    X = pd.DataFrame(values).add_prefix("x").assign(batch=np.array(["A", "B"])[batch])
    columns = recommend(X, y, "logistic", goal="relevant", adjust=["batch"], measure=False).primary_advice.columns
    assert columns[:10] == list(X)[:10] and len(columns) <= 13
    with pytest.warns(FsmetaWarning, match="too confounded"):
        recommend(X, batch, "logistic", goal="relevant", adjust="batch", measure=False)


def make_claims(seed, row_count):
    """The rate follows x0 and x1. `tenure` only follows the exposure."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 6))).add_prefix("x").assign(years=rng.uniform(0.05, 2, row_count))
    X["tenure"] = X["years"] + rng.normal(0, 0.2, row_count)
    return X, pd.Series(rng.poisson(X["years"] * np.exp(-1 + 0.5 * X["x0"] - 0.4 * X["x1"])))


@pytest.mark.parametrize(
    "model", ["linear", "lightgbm", LGBMRegressor(objective="poisson", n_estimators=20, num_leaves=4, n_jobs=1)]
)
def test_exposure_is_scored_by_the_weighted_deviance_of_the_rate(model):
    (X, y), (fresh_X, fresh_y) = make_claims(0, 2000), make_claims(1, 2000)
    recommendation = recommend(
        X, y, model, exposure="years", k=2, cv=KFold(2, shuffle=True, random_state=0), test=(fresh_X, fresh_y)
    )
    advice, rates = recommendation.primary_advice, recommendation.pipeline().fit(X, y).predict(fresh_X)
    assert (advice.columns, advice.measured.metric) == (["x0", "x1"], "poisson_deviance")
    expected = mean_poisson_deviance(fresh_y / fresh_X["years"], rates, sample_weight=fresh_X["years"])
    assert advice.measured.score == pytest.approx(expected, rel=1e-4)


def test_column_that_only_follows_the_exposure_is_not_relevant():
    X, y = make_claims(0, 4000)
    amounts = y * np.random.default_rng(0).gamma(2, 500, len(y))
    recommendation = recommend(
        X.drop(columns="years"), amounts, "linear", exposure=X["years"], goal="relevant", fdr=0.01
    )
    assert (recommendation.primary_advice.columns, recommendation.metric.name) == (["x0", "x1"], "tweedie_deviance")


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (
            {"require": ["age", "bureau1"], "feature_groups": GROUPS, "k": 3},
            "are 4 with their feature groups, but k is 3",
        ),
        ({"require": ["income"], "costs": {"income": 8}, "max_cost": 5}, "cost 8.*is 5"),
        ({"require": ["city", "region"], "max_correlation": 0.8}, "'city' and 'region' have an association"),
        ({"require": ["age"], "drop": ["age"]}, "'age' is dropped"),
        ({"require": ["agee"]}, "Did you mean 'age'"),
        ({"feature_groups": {"a": ["age"], "b": ["age"]}}, "two feature groups"),
        ({"feature_groups": {"all": list(make_table()[0])}, "k": 5}, "No column or feature group is within k=5"),
        ({"costs": {"age": -1}}, "zero or more"),
        ({"max_cost": 3}, "needs costs"),
        ({"max_correlation": 70}, "at most 1"),
        ({"k": 0}, "A size is"),
        ({"exposure": "age"}, "finite numbers of zero or more"),
    ],
)
def test_impossible_constraints_are_refused_before_any_fit(constraints, message, monkeypatch):
    monkeypatch.delattr("fsmeta.evaluation.subset_evaluator.SubsetModel")
    X, y = make_table()
    with pytest.raises(InputError, match=message):
        recommend(X, y.astype(int), **constraints)


def test_auto_selector_takes_constraints_by_index_and_passes_on_kept_columns():
    X, y = make_table()
    assert AutoSelector("logistic", k=2, require=[5]).fit(X.iloc[:, :8].to_numpy(), y).get_support(True).tolist() == [
        0,
        5,
    ]
    assert "noise0" in AutoSelector("knn", keep=["noise0"]).fit(X, y).get_feature_names_out()


def test_saved_answer_is_a_transformer(tmp_path):
    X, y = make_table()
    recommendation = recommend(X, y, ["logistic", "tree"], k=3, measure=False)
    recommendation.save(tmp_path / "selection.json", model="tree")
    fresh_X = make_table(1)[0]
    pd.testing.assert_frame_equal(
        load_selection(tmp_path / "selection.json").transform(fresh_X), fresh_X[recommendation["tree"].columns]
    )


def test_commands_read_constraint_files_and_measure_a_named_selector(cli, tmp_path):
    (X, y), (fresh_X, fresh_y) = make_table(), make_table(1)
    X.assign(y=y).to_csv(tmp_path / "in.csv", index=False)
    fresh_X.assign(y=fresh_y).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "groups.csv").write_text("column,group\nbureau0,bureau\nbureau1,bureau\nbureau2,bureau\n")
    (tmp_path / "costs.csv").write_text("Name;Cost\nbureau;3,5\nincome;8\nsalary;1,25\n", encoding="utf-8-sig")
    command = "select", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--model", "logistic", "--json"
    files = "--feature-groups", tmp_path / "groups.csv", "--costs", tmp_path / "costs.csv"
    (advice,) = json.loads(cli(*command, *files, "--max-cost", 5, "--require", "noise0,age").out)["advice"]
    assert advice["cost"] == 4.75
    assert list(pd.read_csv(tmp_path / "out.csv")) == [*advice["columns"], "y"]
    (advice,) = json.loads(cli(*command, "--selector", "anova", "-k", 4, "--test", tmp_path / "test.csv").out)["advice"]
    assert (advice["selector"], len(advice["columns"]), advice["measured"]["source"]) == ("anova", 4, "test")
    assert advice["cross_validated"]["difference"] < 0
