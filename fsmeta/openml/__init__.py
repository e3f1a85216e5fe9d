"""Datasets, tasks and suites from OpenML, and results published back to it as runs."""
