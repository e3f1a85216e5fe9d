"""Statistics, figures and pages."""

lazy from fsmeta.report.benchmark import Benchmark
lazy from fsmeta.report.export import write_report
lazy from fsmeta.report.terminal import print_summary

__all__ = ["Benchmark", "print_summary", "write_report"]
