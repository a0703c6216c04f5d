"""Chooses the lines that are worth their tokens, and joins them into what the model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from longthread import prompts
from longthread.memory.quoting import day_heading, heading, recalled_block, spoken
from longthread.memory.recall.index import Index
from longthread.memory.recall.ranking import Ranking
from longthread.memory.text.messages import Line
from longthread.memory.text.tokens import count_messages, count_text

# The chance of being needed, for each token, at which a line is worth
WORTH_SENDING = 1 / 140_000
WORTH_A_RECENT_MESSAGE = 1 / 60_000
# The chance at which a piece brings the rest of its code or list, or the one that it introduces.
_LIKELY_PART, _LIKELY_INTRODUCTION = 0.04, 0.12
_OVERHEAD = 15  # tokens: the frame of a line, and the distraction of one more
_CANDIDATES = 300


@dataclass(frozen=True)
class Room:
    free: int  # tokens that nothing else wants
    most: int  # with those that recent messages can give up


def _block(lines: Sequence[Line], at: int) -> range:
    """The code or list that the piece is part of, or introduces, with the piece itself."""
    line = lines[at]
    first, last = at - line.part, min(at - line.part + line.parts, len(lines)) - 1
    start = end = at
    while line.block and start > max(first, 0) and lines[start - 1].block == line.block:
        start -= 1
    kind = line.block or (lines[at + 1].block if at < last else "")
    while kind and end < last and lines[end + 1].block == kind:
        end += 1
    return range(start, end + 1)


def _joined(pieces: Sequence[Line]) -> Line:
    """Pieces of one message, with a mark wherever something is left out."""
    text, following = "", 0
    for piece in pieces:
        text += piece.text if piece.part == following else f"{prompts.CUT} {piece.text}"
        following = piece.part + 1
    text += prompts.CUT if following < pieces[-1].parts else ""
    rank = min(piece.rank for piece in pieces)
    return replace(pieces[0], text=text.strip(), part=0, parts=1, block="", rank=rank)


def pack(index: Index, ranking: Ranking, room: Room, mark: Callable[[Line], Line]) -> list[Line]:
    """The lines to recall, in the order that they were said. `mark` may change or empty a text."""
    chances = ranking.chances
    worth = ranking.need * chances / (index.features["tokens"] + _OVERHEAD)
    count = min(len(worth), max(_CANDIDATES, room.most // 20))
    best = np.argpartition(-worth, count - 1)[:count]
    order = sorted(best[worth[best] >= WORTH_SENDING].tolist(), key=lambda at: (-worth[at], -at))
    chosen: dict[int, Line] = {}
    texts: set[tuple[str, str]] = set()
    days, threads = set[str](), {""}
    used = count_messages(recalled_block([Line("", 0, "", "", "2000-01-01", "")]))

    def take(places: Sequence[int], limit: int) -> None:
        nonlocal used
        marked = {at: mark(index.lines[at]) for at in places if at not in chosen}
        new, cost = {at: line for at, line in marked.items() if line.text}, 0
        opened = {line.thread: line for line in new.values() if line.thread not in threads}
        for line in opened.values():
            # The first from elsewhere makes this thread's own lines need a heading as well.
            cost += count_text(heading(line, None) + "\n") * (2 if len(threads) == 1 else 1)
        for at, line in new.items():
            adjoins = line.parts > 1 and line.part and (at - 1 in chosen or at - 1 in new)
            cost += count_text(spoken(line if adjoins else _joined([line])) + "\n")
        for day in {line.day for line in new.values()} - days:
            cost += count_text(day_heading(day, max(days, default=day)) + "\n")
        if used + cost <= limit:
            used += cost
            threads.update(opened)
            chosen.update(new)
            days.update(line.day for line in new.values())
            texts.update((index.lines[at].text, line.day) for at, line in new.items())

    least = {at: _LIKELY_PART if index.lines[at].block else _LIKELY_INTRODUCTION for at in order}
    likely = [at for at in order if chances[at] >= least[at]]
    for at in sorted(likely, key=lambda at: -chances[at]):
        take([at], room.most)
        take(_block(index.lines, at), max(room.free, room.most * 2 // 5))
    for at in order:
        line = index.lines[at]
        limit = room.most if worth[at] >= WORTH_A_RECENT_MESSAGE else room.free
        fits = used + int(index.features["tokens"][at]) // 2 < limit
        if fits and (line.text, line.day) not in texts:
            take([at], limit)
    places = {at: n for n, at in enumerate(sorted(chosen, key=lambda at: -chances[at]), 1)}
    said = [replace(chosen[at], rank=places[at]) for at in sorted(chosen)]
    return [_joined([*pieces]) for _, pieces in groupby(said, lambda x: (x.id, x.parts > 1 or x))]
