"""Find the sequences that are not homologous to the majority, and tips on long branches."""

from budwood.families.outliers.branches import find_long_branches
from budwood.families.outliers.methods import Settings, find_outliers, memory_of_judging
from budwood.families.outliers.verdict import Verdict

__all__ = ["Settings", "Verdict", "find_long_branches", "find_outliers", "memory_of_judging"]
