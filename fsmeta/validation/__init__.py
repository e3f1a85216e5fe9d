"""Validation of a meta-model on held-out families, and comparison with baselines."""
