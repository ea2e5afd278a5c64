"""Count the trees that some number of tips can have."""

from dataclasses import dataclass, field
from decimal import Decimal

from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.inference.counting import rooted_trees, unrooted_trees
from budwood.jobs.options import check_count
from budwood.jobs.outputs import check_files, write_files

MOST_TIPS = 50_000


@dataclass(frozen=True)
class CountResult:
    tips: int
    rooted: int = field(repr=False)  # Python refuses to print the larger ones.
    unrooted: int = field(repr=False)

    @property
    def table(self) -> str:
        return (
            "tips\trooted\tunrooted\n"
            f"{self.tips}\t{Decimal(self.rooted)}\t{Decimal(self.unrooted)}\n"
        )


def count(tips: int, output: FilePath | None = None, *, force: bool = False) -> CountResult:
    """Count the rooted and the unrooted binary trees on labelled tips, exactly."""
    check_count("the number of tips", tips)
    if tips > MOST_TIPS:
        raise InputError(f"trees are counted for up to {MOST_TIPS:,} tips, not {tips:,}")
    check_files(output, force=force)
    result = CountResult(tips, rooted_trees(int(tips)), unrooted_trees(int(tips)))
    if output is not None:
        write_files({output: [result.table]})
    return result
