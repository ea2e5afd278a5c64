"""Benchmarks of reports."""

from benchmarks.reports.novel import novel_lineages
from benchmarks.reports.scale import large_report

BENCHMARKS = {"report": large_report, "novel-lineages": novel_lineages}
