import threading
import time
import warnings

import psutil
import pytest
from sklearn.naive_bayes import GaussianNB

from fsmeta import FsmetaWarning, InputError, recommend
from fsmeta.advise.evidence import BUDGET_EXPIRED


def test_budget_extends_verification(planted, set_limits):
    set_limits(verification_repeats=2)
    advice = recommend(*planted, "naive-bayes", budget="10m", measure=False).primary_advice
    assert advice.checked_fits >= 40
    assert {"c7", "c31"} <= set(advice.columns)


def test_expired_budget_keeps_all_columns_or_refuses_a_limit(planted):
    with pytest.warns(FsmetaWarning, match="budget expired"):
        expired = recommend(*planted, "knn", budget=1e-9)
    assert (expired["knn"].verdict, len(expired["knn"].columns), expired.warnings) == ("unclear", 40, [BUDGET_EXPIRED])
    with pytest.raises(InputError, match="budget expired"):
        recommend(*planted, "knn", budget=1e-9, k=3)


def test_expiry_during_a_fit_leaves_no_work_and_no_warning_filter(planted):
    class BlockedClassifier(GaussianNB):
        def fit(self, X, y):
            time.sleep(600)

    X, y = planted
    children, thread_count = psutil.Process().children(), threading.active_count()
    with warnings.catch_warnings(record=True, action="always") as caught:
        recommend(X.assign(fee=X["c0"].where(y == "yes")), y, BlockedClassifier(), budget=4)
        warnings.warn("from the caller", stacklevel=1)
    messages = [str(warning.message) for warning in caught]
    assert "leakage" in messages[0] and messages[-1] == "from the caller"
    assert set(psutil.Process().children()) <= set(children)
    for thread in threading.enumerate()[thread_count:]:
        thread.join(10)
        assert not thread.is_alive()


def test_input_error_of_the_budgeted_process_reaches_the_caller(planted):
    class FailingClassifier(GaussianNB):
        def fit(self, X, y):
            raise ValueError("no fit")

    with pytest.raises(InputError, match=r"cannot be fitted.*no fit"):
        recommend(*planted, FailingClassifier(), budget="10m")
