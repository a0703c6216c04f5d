"""A token count that needs no vocabulary, and errs a little on the high side."""

import re

import numpy as np

from longthread.memory.text import rates

_POINTS = 0x20000  # any later code point costs what the last of these does
_COST = np.zeros(_POINTS, np.uint16)
for _first, _last, _cost in rates.SCRIPTS:
    _COST[_first : _last + 1] = _cost

_KIND = np.full(_POINTS, ord(rates.OTHER), np.uint16)
_KIND[2:128] = range(2, 128)
for _first, _last in rates.ACCENTS:
    _KIND[_first : _last + 1] = ord(rates.ACCENT)

_PAIR = np.zeros((128, 128), np.int16)
for _before, _after, _cost in rates.PAIRS:
    _PAIR[np.ix_([*map(ord, _before)], [*map(ord, _after)])] += _cost

_RUNS = [(re.compile(pattern), cost) for pattern, cost in rates.RUNS]


def estimate(text: str) -> int:
    """Each text is read as the start of a line, so the counts of lines add up, rounding aside."""
    points = np.frombuffer(f"\n{text}".encode("utf-32-le", "surrogatepass"), "<u4")
    kinds = _KIND.take(points, mode="clip")
    total = int(_COST.take(points, mode="clip").sum())
    total += int(_PAIR.take(kinds[:-1] * 128 + kinds[1:]).sum())
    total += sum(cost * pattern.subn("", text)[1] for pattern, cost in _RUNS)
    return -(-total // 100)
