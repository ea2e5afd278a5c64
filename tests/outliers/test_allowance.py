import time

import pytest

from budwood.core.allowance import Allowance
from budwood.core.errors import InputError
from budwood.core.workers import ordered_map


def test_items_in_hand_never_pass_the_budget_together():
    allowance, in_hand = Allowance(100, 20), []

    def work(size):
        with allowance.lend(size, "it"):
            in_hand.append(size)
            time.sleep(0.002)
            total = sum(in_hand)
            in_hand.remove(size)
        return total

    assert max(ordered_map(work, [50, 10, 80, 40, 40, 5, 70] * 3, 4)) == 80
    with pytest.raises(InputError, match="it would take about"):
        work(81)
