"""`Name: text`. A line that is indented, or names no speaker, continues the message above."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from longthread.cli.formats import lines
from longthread.cli.formats.fields import key_of, role_for
from longthread.cli.formats.rows import NOTES, Conversation, Hints, Place, Row, Source, quoted

_TITLE_LINES = 3
_WORD = r"[^\s:：,;!?\"{}=]"
_COLON = r"\s{0,3}(?::(?!//|\d\d\b)|：)"
_UNDATED = re.compile(
    rf"(?P<bold>\*\*)?(?P<name>(?:[~@]\s?)?[^\W\d_]{_WORD}{{0,40}}(?:\s{_WORD}{{1,30}}){{0,3}}?"
    rf"|\+\d[\d\s()‑-]{{6,20}}){_COLON}(?(bold)(?:\*\*)?)(?P<text>.*)"
)
_DATED = re.compile(rf"(?P<name>[^:：]{{1,100}}?){_COLON}(?P<text>.*)")
# Words that head a line of text. They only spare an error where the speakers are already known.
_LABELS = re.compile(
    r"(?:note|nb|p\.?s\.?|tip|example|step|option|warning|error|important|update|edit|summary|pros"
    r"|cons|order|address|e-?mail|phone|tel|name|subject|total|price|amount|status|reason|link|url"
    r"|reference|ref|tracking|item|size|colou?r|date|time)s?(?: (?:\d+|number|no\.?|id))?"
)
_INTERNAL = re.compile(
    r"(?:^|[(\[])(?:internal|private)(?: note| comment)?(?:$|[)\]]| (?:by |from |\())"
)


class _Said(NamedTuple):
    name: str
    text: str
    at: str = ""

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def is_name_like(self) -> bool:
        words = self.name.split()
        is_sentence = len(words) > 1 and words[-1].islower() and words[-1].isalpha()
        return not is_sentence and not _LABELS.fullmatch(self.key)


def _said(line: str) -> _Said | None:
    if stamp := lines.stamp_of(line):
        match = _DATED.fullmatch(stamp.rest)
    else:
        match = _UNDATED.fullmatch(line)
    return match and _Said(match["name"].strip("*"), match["text"], stamp.at if stamp else "")


def _speakers(source: Source, said: list[_Said | None], hints: Hints) -> set[str]:
    """Raises where a name could as well be a word of the text."""
    named = {key_of(name) for name in (*hints.user, *hints.agent)}
    found = [(n, each) for n, each in enumerate(said, 1) if each]
    sure = named | {s.key for _, s in found if s.at or role_for(s.name) or _INTERNAL.search(s.key)}
    # A phrase that ends its line with a colon leads into a list.
    rest = [(n, s) for n, s in found if s.key not in sure and (s.text.strip() or s.is_name_like)]
    if len(named) > 1 or len({each.key for _, each in found if each.at}) > 1:
        doubtful = [(n, each) for n, each in rest if each.is_name_like]
    else:
        sides = {role_for(name) or name for name in sure if not _INTERNAL.search(name)}
        strangers = {each.key for _, each in rest}
        doubtful = [(n, each) for n, each in rest if _LABELS.fullmatch(each.key)]
        if len(sides - {"system", "tool"}) + len(strangers) > 2:
            doubtful = doubtful or rest
        sure |= strangers
    if doubtful:
        counts = Counter(each.key for _, each in doubtful)
        line, rarest = min(doubtful[::-1], key=lambda pair: counts[pair[1].key])
        raise source.problem(
            line,
            f"{quoted(rarest.name)} could be a speaker or part of the text; indent the line, or "
            "name the speakers with --user and --agent",
        )
    return sure


def _outside_code(shown: list[str]) -> list[str]:
    """With the lines between a pair of code fences blank."""
    fences = [n for n, line in enumerate(shown) if line.count("```") == 1]
    outside = list(shown)
    for start, end in zip(fences[::2], fences[1::2], strict=False):
        inside = filter(None, map(_said, shown[start + 1 : end]))
        if not any(each.at or role_for(each.name) for each in inside) and shown[end] == "```":
            outside[start + 1 : end] = [""] * (end - start - 1)
    return outside


def read(source: Source, hints: Hints) -> Conversation:
    shown = [lines.seen(line).replace("\u200e", "") for line in lines.split(source.text)]
    prose = _outside_code(shown)
    said = [*map(_said, prose)]
    speakers = _speakers(source, said, hints)
    starts = {n: each for n, each in enumerate(said) if each and each.key in speakers}
    used = [n for n, line in enumerate(shown) if line]
    leads = {n for n, after in pairwise(used) if after in starts}
    rules = {n for n in leads if lines.is_rule(shown[n])}
    is_ruled = len(rules) >= len(starts) - 1  # between all messages, a rule parts nothing
    chat = Conversation(open_cast=all(each.at for each in starts.values()))
    texts: dict[int, list[str]] = {}
    text: list[str] | None = None
    for n, line in enumerate(prose):
        what = lines.heading(line, before_message=n in leads)
        if n in starts:
            text = texts[n] = [starts[n].text]
        elif lines.stamp_of(line) or lines.looks_spoken(line, speakers):
            raise source.problem(n + 1, lines.unclear(line))
        elif text is None:
            chat.skip("title lines", bool(line))
            # A line with a colon could be a message, so it is never skipped as a title.
            is_title = starts and chat.skipped.total() <= _TITLE_LINES
            if line and (not is_title or re.search(r":\s|：", line)):
                cause = "expected an export, JSON, CSV with role and content columns, or Name: text"
                raise source.problem(n + 1, f"{cause}, and found {quoted(line)}")
        elif what or (n in rules and not is_ruled):
            cause = lines.unclear(line, what or "the start of another conversation")
            raise source.problem(n + 1, cause)
        elif n not in rules and not (n == used[-1] and lines.is_rule(line)):
            text.append(shown[n])
    for n, text in texts.items():
        if _INTERNAL.search(starts[n].key):
            chat.skip(NOTES)
        else:
            content = "\n".join(text).strip()
            chat.rows.append(Row(Place(source, n + 1), content, starts[n].name, at=starts[n].at))
    return chat
