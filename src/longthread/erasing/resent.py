"""A client that sends its whole history each turn still has the text that was erased.

Its copy is known by its id or its place, and by the words around the mark. So nothing of the text
has to be kept, and a person who says the thing anew is heard.
"""

from collections.abc import Sequence

import numpy as np
from langchain_core.messages import BaseMessage

from longthread.archive import erasures
from longthread.archive.chapters import Archive
from longthread.archive.indexes import folded_in
from longthread.memory.repeats import Prints, by_id, by_order, prints_of
from longthread.memory.text.messages import role_of, text_of
from longthread.memory.text.phrase import fits

_FEW = 50


def _as_it_is_now(message: BaseMessage, kept: Sequence[tuple[str, BaseMessage]]) -> BaseMessage:
    text = text_of(message)
    for left, erased in kept:
        if role_of(erased) == role_of(message) and left != text and fits(left, text):
            return erased.model_copy(update={"id": message.id})
    return message


def _by_place(
    messages: list[BaseMessage], kept: list[tuple[str, BaseMessage]], known: Prints, asks: bool
) -> list[BaseMessage]:
    kept = sorted(kept, key=lambda each: -len(each[0]))
    stays = np.isin(prints_of(messages)["text"], known["text"])
    stays[-1:] |= asks
    stays[np.flatnonzero(~stays)[len(kept) + _FEW :]] = True  # so many are new, and no copies
    tried = [m if stays[n] else _as_it_is_now(m, kept) for n, m in enumerate(messages)]
    numbered = [message.model_copy(update={"id": str(n)}) for n, message in enumerate(tried)]
    repeats = by_order(numbered, known, asks=asks)
    return [tried[n] if str(n) in repeats else message for n, message in enumerate(messages)]


def without_erased(
    messages: Sequence[BaseMessage],
    heard: int,
    archive: Archive,
    head: str | None,
    *,
    imports: bool = False,
) -> list[BaseMessage]:
    """`messages`, with each copy from before an erasure as it is now. The thread has the chapter
    `head` and the first `heard` of them. A run that `imports` answers nothing."""
    is_plain = len(messages) - heard < 2 and len(messages) < _FEW
    found = erasures.kept(archive, [message.id for message in messages] if is_plain else None)
    if not (kept := [(text_of(erased), erased) for erased in found]):
        return list(messages)
    own = {erased.id: [(left, erased)] for left, erased in kept}
    now = [_as_it_is_now(m, own[m.id]) if m.id in own else m for m in messages]
    archived = folded_in(archive, head or "").prints
    folded = by_id(now[:heard], archived)[0]
    known = np.concatenate([archived, prints_of([m for m in now[:heard] if m.id not in folded])])
    asks = not imports and any(message.type == "human" for message in messages[-1:])
    now[heard:] = _by_place(now[heard:], kept, known, asks)
    if any(new is not old for new, old in zip(now, messages, strict=True)):
        erasures.notify(archive)  # a server has stored this run's input
    return now
