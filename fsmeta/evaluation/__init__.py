"""The select-encode-fit-score path that benchmarks, advice and published estimators share."""
