"""Selectors that combine many rankings or fits."""
