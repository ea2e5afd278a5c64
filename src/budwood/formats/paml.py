"""An amino-acid matrix as PAML lays it out: the lower triangle, the frequencies, then free text."""

import re
from itertools import combinations, takewhile

from budwood.core.errors import InputError

_STATES = 20
_RATES = _STATES * (_STATES - 1) // 2
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")


def leading_numbers(text: str) -> list[str]:
    """Return the numbers before the first other word, with the digits that they have."""
    return list(takewhile(_NUMBER.fullmatch, re.split(r"[\s,]+", text.strip())))


def parse_paml(text: str) -> tuple[list[str], list[str]]:
    """Return the rates of the upper triangle, row by row, and the frequencies."""
    numbers = leading_numbers(text)
    if len(numbers) < _RATES + _STATES or len(numbers) in (_STATES**2, _STATES**2 + _STATES):
        raise InputError(
            f"a matrix in PAML's layout has {_RATES} rates, as a lower triangle, then {_STATES} "
            f"frequencies; this has {len(numbers)} numbers"
        )
    pairs = combinations(range(_STATES), 2)
    rates = [numbers[high * (high - 1) // 2 + low] for low, high in pairs]
    return rates, numbers[_RATES : _RATES + _STATES]
