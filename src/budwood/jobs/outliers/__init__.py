"""`budwood.outliers`: judge sets of sequences or trees, and write them without their outliers."""

from budwood.jobs.outliers.job import outliers
from budwood.jobs.outliers.result import JudgedSet, OutliersResult

__all__ = ["JudgedSet", "OutliersResult", "outliers"]
