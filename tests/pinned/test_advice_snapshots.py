import json

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import fsmeta
from tests.pinned.tables import make_table

TOLERANCE = 1e-3

pytestmark = pytest.mark.filterwarnings("ignore::fsmeta.FsmetaWarning")

# By snapshot name: the arguments of make_table and of recommend.
CASES = {
    "numeric": ({"seed": 1}, {"model": ["knn", "naive-bayes", "logistic"]}),
    "nominal": ({"seed": 2, "column_count": 10, "nominal_count": 5}, {"model": ["naive-bayes", "tree"]}),
    "missing": ({"seed": 3, "nominal_count": 2, "missing_rate": 0.1}, {"model": ["knn", "logistic"]}),
    "wide": ({"seed": 4, "row_count": 60, "column_count": 200, "signal": 1.8}, {"model": ["knn", "logistic"]}),
    "multiclass": ({"seed": 5, "row_count": 160, "class_count": 4, "signal": 1.8}, {"model": ["knn", "tree"]}),
    "no-signal": ({"seed": 6, "signal": 0.0}, {"model": "knn"}),
    "groups": ({"seed": 7}, {"model": "knn", "groups": np.arange(120) // 4}),
    "times": ({"seed": 8}, {"model": "naive-bayes", "times": np.arange(120)}),
    "compact": ({"seed": 9, "signal": 2.0}, {"model": ["logistic", "knn"], "goal": "compact"}),
    "estimator": ({"seed": 10}, {"model": KNeighborsClassifier(9)}),
    "accuracy": ({"seed": 11}, {"model": "naive-bayes", "metric": "accuracy", "random_state": 3}),
    "column-options": ({"seed": 12}, {"model": "knn", "keep": ["x9"], "drop": ["x1"]}),
    "relevant": ({"seed": 14}, {"model": "knn", "goal": "relevant"}),
    "measured": ({"seed": 15}, {"model": ["knn", "logistic"], "measure": True}),
}


def remove_prose(recommendation):
    """Keep every key, but replace messages by their count or type, so that rewording changes no snapshot."""
    return recommendation | {
        "warnings": len(recommendation["warnings"]),
        "set_aside": list(recommendation["set_aside"]),
        "column_reasons": {name: entry["status"] for name, entry in recommendation["column_reasons"].items()},
        "suspects": list(recommendation["suspects"]),
        "roles": sorted({(*role, role["kind"]) for role in recommendation["roles"].values()}),
        "advice": [advice | {"why": len(advice["why"])} for advice in recommendation["advice"]],
    }


@pytest.mark.parametrize("name", CASES)
def test_recommendation_matches_snapshot(name, assert_snapshot):
    table_arguments, arguments = CASES[name]
    recommendation = fsmeta.recommend(*make_table(**table_arguments), **{"measure": False} | arguments)
    assert_snapshot(f"advice-{name}", remove_prose(recommendation.to_dict()), TOLERANCE)


def test_command_line_json_with_identifier_constant_and_leakage_matches_snapshot(cli, tmp_path, assert_snapshot):
    X, y = make_table(seed=13, column_count=8)
    table = X.assign(id=np.arange(len(X)), constant=1, leakage=X["x7"] + 50 * (y == "class_1"), label=y)
    table.to_csv(tmp_path / "table.csv", index=False)
    status, stdout, stderr = cli("recommend", tmp_path / "table.csv", "--target", "label", "--model", "knn", "--json")
    assert status == 0, stderr
    assert_snapshot("advice-command-line", remove_prose(json.loads(stdout)), TOLERANCE)
