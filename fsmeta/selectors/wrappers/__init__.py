"""Selectors that search over subsets of columns with a model."""
