"""Selectors that score columns without fitting a classifier."""
