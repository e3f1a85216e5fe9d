"""Benchmarks: a study is planned as fold tasks, whose results go to a directory."""

lazy from fsmeta.bench.config import Study, read_study
lazy from fsmeta.bench.planner import Plan
lazy from fsmeta.bench.runner import run_study
lazy from fsmeta.results.merging import load_results
lazy from fsmeta.results.reader import Results

__all__ = ["Plan", "Results", "Study", "load_results", "read_study", "run_study"]
