"""Puts the mark in place of a text, of the parts that were cut from it, and of its paraphrases."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter

from longthread.erasing.walking import Walker
from longthread.erasing.zones import Zone
from longthread.memory.summary.hiding import ASKED
from longthread.memory.summary.markdown import EARLIER, EDITED, FORGOTTEN, SECTIONS
from longthread.memory.text.phrase import MARK, Phrase, Span, letters, marked, merged

SUMMARIES = ("summary", "summary_before", "summary_after", "proposed")
_HEADINGS = "|".join([*SECTIONS, FORGOTTEN])
_FRAME = re.compile(
    rf"^#+ (?:{_HEADINGS})\r?$"
    rf"|^[-*+] (?:\((?:closed|important)\) )*(?:{EARLIER}|{ASKED}|(?:{_HEADINGS}): )?"
    rf"| ?\[t\d+(?:, t\d+)*\]|{re.escape(EDITED)}|\r?\n",
    re.MULTILINE,
)
_START_OF_A_NOTE = 20  # characters, by which a preview is known for one


def _parts(text: str, spans: Iterable[Span], kept: list[Span]) -> Iterator[Span]:
    """The spans, around what is `kept`."""
    for start, end in spans:
        within = slice(bisect_right(kept, start, key=itemgetter(1)), bisect_left(kept, (end, 0)))
        for first, last in [*kept[within], (end, end)]:
            if letters(text[start : max(first, start)]):
                yield start, first
            start = last


class Eraser(Walker):
    def __init__(
        self,
        phrase: Phrase,
        sources: Sequence[str] = (),
        notes: Mapping[str, list[Span]] | None = None,
    ) -> None:
        """The phrase was said in `sources`. `notes` has the parts of each note that tell of it."""
        self.phrase, self.sources, self.notes = phrase, sources, dict(notes or {})
        self._source = " ".join(map(letters, sources))
        each = "|".join(map(re.escape, sorted(self.notes, key=len, reverse=True))) or "(?!)"
        self._note = re.compile(rf"(?<![A-Za-z0-9])(?:{each})(?![A-Za-z0-9])")
        # Each checkpoint repeats most of the one before it.
        self._cached = lru_cache(4096)(self._edit)

    def _edit(self, text: str, is_summary: bool, zone: Zone) -> str:
        spans = self.phrase.spans(text)
        for found in self._note.finditer(text) if zone is not Zone.MESSAGE else []:
            spans += [(found.start() + a, found.start() + b) for a, b in self.notes[found[0]]]
        if zone is Zone.CUT:
            if len(text) >= _START_OF_A_NOTE and any(n.startswith(text) for n in self.notes):
                return MARK
            spans += self.phrase.fragments(text, self._source)
        if spans and is_summary:
            spans = list(
                _parts(text, merged(spans), [found.span() for found in _FRAME.finditer(text)])
            )
        return marked(text, spans)

    def edit(self, text: str, key: str, zone: Zone) -> str:
        return self._cached(text, key in SUMMARIES, zone)

    def edit_parts(self, texts: list[str]) -> list[str]:
        spans, edited, at = self.phrase.spans("\n".join(texts)), [], 0
        for text in texts:
            end = at + len(text)
            across = [(a, b) for a, b in spans if a < end and b > at and (a < at or b > end)]
            edited.append(marked(text, [(max(a - at, 0), min(b, end) - at) for a, b in across]))
            at = end + 1
        return edited
