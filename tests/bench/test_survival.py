import numpy as np
import pytest
from lifelines.utils import concordance_index

from fsmeta.bench import Results
from fsmeta.openml.plan import make_plan
from tests.survival_tables import make_table


def test_study_is_scored_and_reported_but_not_published_or_learned_from(cli, tmp_path):
    X, y = make_table(150, 6)
    X.assign(days=y["days"], status=y["status"]).to_csv(tmp_path / "trial.csv", index=False)
    options = "--target days --event status --selectors anova,random --sizes 2 --models cox --folds 3 --predictions"
    outcome = cli("bench", tmp_path / "trial.csv", *options.split(), "--jobs", 1, "--out", tmp_path / "results")
    assert outcome.status == 0, outcome.err

    results = Results(tmp_path / "results")
    scores = results.scores().query("selector == 'anova'").sort_values("fold")
    assert set(scores["columns"]) == {("c0", "c1")}
    folds = results.predictions("trial", "anova", "2", "cox")
    expected = [concordance_index(y["days"][each.rows], -each.predicted, y["status"][each.rows]) for each in folds]
    assert scores["c_index"].tolist() == pytest.approx(expected)
    assert (folds[0].actual == np.where(y["status"], y["days"], -y["days"])[folds[0].rows]).all()

    assert "concordance" in cli("report", tmp_path / "results").out
    assert "OpenML cannot evaluate survival runs" in make_plan(results).rejections["trial"]
    assert "no meta-learning for survival" in cli("meta", "build", tmp_path / "results", "--out", tmp_path / "meta").err
