"""Selectors that read the weights or importances of one fitted model."""
