"""Cuts long messages into the pieces that are searched, at the edges of sentences and blocks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import count_text, counting, estimate, split

WHOLE_TOKENS = 110  # a message up to this is one piece
_LONGEST_SENTENCE = 200
# A user packs several facts into a few sentences. Replies and results spread theirs out.
_USER_TOKENS, _OTHER_TOKENS = 60, 100
_OWN_RESULTS = "tool search_memory"  # copies of other lines

_ITEM = re.compile(r"\s*(?:[-*+•]\s|\d{1,3}[.)]\s|\|)")
_CODE = re.compile(r"^(?: {2}|\t)|[{};(\[]\s*$|\)(?: -> .+)?:\s*$|^\s*[})\]]")
_SENTENCE_END = re.compile(r"(?<=[^\d\W][.!?।؟] )|(?<=[\d)\"'`]{2}[.!?] )|(?<=[。！？\n])")


def _blocks(text: str) -> list[tuple[str, str]]:
    """Runs of lines that are all `code`, a `list` or prose, whose kind is empty."""
    runs: list[tuple[str, list[str]]] = []
    fenced = False
    for row in text.splitlines(keepends=True):
        before = runs[-1][0] if runs else ""
        fence = row.count("```") % 2 == 1
        if fenced or fence:
            kind = "list" if before == "list" and row[0] == " " else "code"
        elif not row.strip():
            kind = before
        elif _ITEM.match(row) or (before == "list" and row[0] in " \t"):
            kind = "list"
        else:
            kind = "code" if _CODE.search(row[-200:]) else ""
        fenced ^= fence
        if runs and kind == before:
            runs[-1][1].append(row)
        else:
            runs.append((kind, [row]))
    return [(kind, "".join(rows)) for kind, rows in runs]


def cut(text: str, tokens: int) -> Iterator[tuple[str, str]]:
    """Consecutive pieces of about `tokens`, each with its kind of block."""
    piece, size, held = "", 0, ""
    for kind, block in _blocks(text):
        units = block.splitlines(keepends=True) if kind else _SENTENCE_END.split(block)
        for n, unit in enumerate(units):
            long = count_text(unit) > _LONGEST_SENTENCE
            for part in split(unit, tokens) if long else [unit]:
                cost = count_text(part)
                # A heading or a few words of introduction stay with what follows them.
                full = size + cost > tokens or (n == 0 and kind != held)
                if full and size > tokens // 3 and part.strip():
                    yield held, piece
                    piece, size, held = "", 0, ""
                piece, size, held = piece + part, size + cost, held or kind
    if piece:
        yield held, piece


@counting(estimate)  # the index outlives any one model
def pieces(lines: Iterable[Line]) -> list[Line]:
    """What was said, without its secrets, and with long messages cut up."""
    found: list[Line] = []
    for line in lines:
        if line.role == "system" or line.speaker == _OWN_RESULTS or not line.text.strip():
            continue
        line = replace(line, text=mask(line.text))
        if count_text(line.text) <= WHOLE_TOKENS:
            found.append(line)
            continue
        parts = list(cut(line.text, _USER_TOKENS if line.role == "user" else _OTHER_TOKENS))
        found += (
            replace(line, text=text, block=kind, part=n, parts=len(parts))
            for n, (kind, text) in enumerate(parts)
        )
    return found
