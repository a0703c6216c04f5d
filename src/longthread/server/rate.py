"""How many runs each user may start in a minute, counted in this process."""

import math
import os
from collections import deque
from time import monotonic

from cachetools import TTLCache
from starlette.exceptions import HTTPException

from longthread.errors import SetupError
from longthread.runtime import limits

_MINUTE = 60
_starts: TTLCache[str, deque[float]] = TTLCache(100_000, ttl=_MINUTE)


def allowed() -> int:
    given = os.getenv("LONGTHREAD_RUNS_PER_MINUTE") or str(limits.RUNS_PER_MINUTE)
    if not given.isdecimal() or not int(given):
        raise SetupError("LONGTHREAD_RUNS_PER_MINUTE must be a whole number above 0.")
    return int(given)


def count(user: str) -> None:
    """Raises a 429 past the limit. A refused run does not count."""
    now, starts = monotonic(), _starts.get(user, deque())
    while starts and starts[0] <= now - _MINUTE:
        starts.popleft()
    if len(starts) >= allowed():
        wait = math.ceil(starts[0] + _MINUTE - now)
        reason = f"A user may start {allowed()} runs a minute. Try again in {wait} s."
        raise HTTPException(429, reason, {"Retry-After": str(wait)})
    starts.append(now)
    _starts[user] = starts
