"""Saved selections: their file, summaries of the kept columns, drift checks and a transformer."""
