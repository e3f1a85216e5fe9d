"""Plug-in estimators for tests, controlled by files in the directory $BENCH_SIGNALS."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

from fsmeta.selectors import Ranking, Selector


def _append_line(name, text):
    with Path(os.environ["BENCH_SIGNALS"], name).open("a") as file:
        file.write(f"{text}\n")


class FirstColumnsSelector(Selector):
    def _rank(self, sample, counts):
        _append_line("ranked", sample.n_rows)
        return Ranking.by_picks(np.arange(sample.width), sample.width)


class CountingClassifier(GaussianNB):
    def fit(self, X, y):
        _append_line("fitted", X.shape[1])
        return super().fit(X, y)


class ThresholdClassifier(GaussianNB):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.15).astype(int)]


class FailingClassifier(GaussianNB):
    """Fails on single-column input until the file `fixed` exists."""

    def __init__(self, failure_mode="raise", *, priors=None, var_smoothing=1e-9):
        super().__init__(priors=priors, var_smoothing=var_smoothing)
        self.failure_mode = failure_mode

    def fit(self, X, y):
        if X.shape[1] == 1 and not Path(os.environ["BENCH_SIGNALS"], "fixed").exists():
            if self.failure_mode == "crash":
                os._exit(7)
            raise ArithmeticError("one column is too few")
        return super().fit(X, y)


class BlockingClassifier(GaussianNB):
    """On more than 100 rows, records its process ids and blocks until the file `unblocked` exists."""

    def fit(self, X, y):
        if len(X) > 100:
            _append_line("blocked", f"{os.getpid()} {os.getppid()}")
            while not Path(os.environ["BENCH_SIGNALS"], "unblocked").exists():
                time.sleep(0.05)
        return super().fit(X, y)


class EncodingSelector(Selector):
    """Uses the encoding, and reports that ranking only two columns would take one second less."""

    def _rank(self, sample, counts):
        return replace(Ranking.by_score(sample.encoded[0], 0), spare_seconds={2: 1})
