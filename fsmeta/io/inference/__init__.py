"""Inference of column types from untyped cells."""
