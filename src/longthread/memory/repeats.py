"""Tells new messages from those that a thread already holds, by their ids or by their order."""

from bisect import bisect_left
from collections.abc import Sequence
from hashlib import blake2b
from itertools import pairwise

import numpy as np
from langchain_core.messages import BaseMessage
from numpy.typing import NDArray

from longthread.memory.text.messages import created_at, role_of, text_of

Prints = NDArray[np.void]
PRINTS = np.dtype([("id", "<u8"), ("text", "<u8"), ("date", "<u8"), ("role", "S1")])
FROM_FILE = "imported"  # marks a message that its id tells apart, however a file repeats itself


def _hash(text: str) -> int:
    return (
        int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())
        if text
        else 0
    )


def prints_of(messages: Sequence[BaseMessage]) -> Prints:
    """Enough of each message to know it again."""
    rows = [
        (
            _hash(message.id or ""),
            _hash(f"{role_of(message)} {' '.join(text_of(message).split())}"),
            _hash(created_at(message)),
            role_of(message)[0],
        )
        for message in messages
    ]
    return np.array(rows, PRINTS)


def by_id(messages: Sequence[BaseMessage], known: Prints) -> tuple[set[str], set[str]]:
    """The ids of the messages that are known, and of those among them whose text differs."""
    own = prints_of(messages if len(known) else [])
    texts = dict(known[np.isin(known["id"], own["id"])][["id", "text"]].tolist())
    found = {
        message.id or "": texts[id_] != text
        for message, (id_, text) in zip(messages, own[["id", "text"]].tolist(), strict=False)
        if id_ and id_ in texts
    }
    return set(found), {id_ for id_, differs in found.items() if differs}


def by_order(messages: Sequence[BaseMessage], known: Prints, *, asks: bool) -> set[str]:
    """The ids of the messages that replay the conversation so far. `asks` says that the last one
    is to be answered. Words alone prove nothing: a person may well say "yes" twice."""
    said = [m for m in messages if m.type != "system" and FROM_FILE not in m.response_metadata]
    known = known[known["role"] != b"s"]
    if len(said) < 2 or not len(known):
        return set()
    own, places = prints_of(said), dict[int, list[int]]()
    for at in np.flatnonzero(np.isin(known["text"], own["text"])).tolist():
        places.setdefault(int(known["text"][at]), []).append(at)
    users, replies = (np.flatnonzero(known["role"] == role).tolist() for role in (b"u", b"a"))
    # A client may send only its latest messages, which are best matched from the end.
    for start in dict.fromkeys([0, max(len(known) - len(said) + asks, 0)]):
        matched: dict[int, int] = {}
        for n, (text, date) in enumerate(own[["text", "date"]].tolist()):
            later = places.get(text, [])
            k = bisect_left(later, start)
            if k < len(later) and (not date or known["date"][later[k]] in (0, date)):
                matched[n], start = later[k], later[k] + 1
        # A question that was answered, and comes last again, is being asked again.
        if asks and matched.get(len(said) - 1, len(known) - 1) < len(known) - 1:
            del matched[len(said) - 1]
        found = set(matched.values())
        whole = bool(users) and found.issuperset(users)
        anchored = not found.isdisjoint([*users[:1], *replies[-1:]])
        replied = not found.isdisjoint(replies)
        if (whole or (anchored and replied)) if asks else (whole and replied and len(found) > 2):
            repeats = {n for n in range(max(matched) + 1) if int(own["text"][n]) in places}
            # One that stands in another's very place is the same message, redacted or reformatted.
            for (n, at), (m, then) in pairwise([(-1, -1), *matched.items()]):
                repeats.update(range(n + 1, m) if m - n == then - at else ())
            return {said[n].id or "" for n in repeats}
    return set()
