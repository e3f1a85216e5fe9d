"""Right-censored targets: their parsing, their risk sets and the base of their estimators."""
