"""Count binary trees with labelled tips."""

from math import perm


def rooted_trees(tips: int) -> int:
    """Return 1 * 3 * 5 * ... * (2 * tips - 3): each new tip may join any edge, or the root's."""
    return perm(2 * (tips - 1), tips - 1) >> (tips - 1)


def unrooted_trees(tips: int) -> int:
    return rooted_trees(max(tips - 1, 1))
