"""What the two formats of plain text share: the stamp that starts a line, and its lookalikes."""

import re
from collections.abc import Collection
from typing import NamedTuple

from longthread.cli.formats.dates import CLOCK, NUMERIC_DATE
from longthread.cli.formats.fields import MARKS, key_of, spaced
from longthread.cli.formats.rows import quoted

_MONTH = r"[^\W\d_]{3,9}\.?"
DAY = rf"(?:{NUMERIC_DATE}|{_MONTH} \d\d?,? \d{{4}}|\d\d?\.? {_MONTH},? \d{{4}})"
_WORDS = r"(?:\s?[^\s\d\[\]:,–-]{1,12}+){0,3}\s?"  # such as "klo", "p. m." or "下午"
_SUFFIX = r"(?:\.\d{1,6})?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?(?:Z|\s?UTC|\s?[+-]\d\d:?\d\d)?"
_STAMPS = {
    "[": re.compile(r"\[(?P<at>[^\]]{0,12}?\d[^\]]{3,50})\]\s*(?:[-–]\s)?"),
    "-": re.compile(
        rf"(?P<at>{DAY}[,،]?\s?{_WORDS}{CLOCK}{_WORDS}|{CLOCK}{_WORDS},\s{DAY})\s[-–—](?:\s+|$)"
    ),
    " ": re.compile(rf"(?P<at>{DAY},?(?:\s|T){CLOCK}{_SUFFIX})(?:\s[-–|]|:)?\s+"),
}
_DATED = re.compile(rf"{DAY}|\d\d?:\d\d|\d\d?/\d\d?")
_WHOLE = re.compile(rf"(?=.*?{DAY}).*?(?:\d:\d\d|\s{CLOCK})")
_LABEL = re.compile(r"(.{1,120}?)(?::(?:\s|$)|：)")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")  # from a terminal's log
# WhatsApp sets its own words apart from a person's with U+200E.
_UNSEEN = re.compile(rf"(?!(?<=: )\u200e|\u200e<)[{MARKS}]|^\u200b")


class Stamp(NamedTuple):
    form: str
    at: str
    rest: str

    @property
    def is_whole(self) -> bool:
        """With both a day and a time."""
        return bool(_WHOLE.match(self.at))


def split(text: str) -> list[str]:
    """Into lines, less any indent that they all share."""
    lines = _COLOUR.sub("", spaced(text)).split("\n")
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[indent:].rstrip() for line in lines]


def seen(line: str) -> str:
    return line if line.isascii() else _UNSEEN.sub("", line)


def stamp_of(line: str) -> Stamp | None:
    for form, pattern in _STAMPS.items():
        if (match := pattern.match(line)) and _DATED.search(match["at"]):
            return Stamp(form, match["at"].strip(), line[match.end() :])
    return None


def looks_spoken(line: str, speakers: Collection[str]) -> bool:
    """Whether a line that no reader took starts as a message does: `date Name:`, or a known
    speaker with only numbers and punctuation around the name."""
    if not (match := _LABEL.match(line)) or line[0].isspace():
        return False
    label = key_of(match[1])
    if re.match(r"[\[(]\s?\d[^\])]{3,}[\])]\s*\S", label) or (
        re.match(r"\W?\d", label) and _WHOLE.match(label)
    ):
        return True
    words = re.sub(r"(?<=\d)\s?[ap]\.?\s?m\b", "", label)
    name = re.search(r"[^\W\d_](?:.*[^\W\d_])?", words)
    ends = (label[n + 1 :] for n, letter in enumerate(label) if letter == " ")
    dated = bool(_DATED.search(label)) and any(end in speakers for end in ends)
    return dated or bool(name and name[0] != label and name[0] in speakers)


def unclear(line: str, what: str = "the start of a message") -> str:
    return f"{quoted(line)} looks like {what}, and is not understood; indent the line if it is text"


_RULE = r"[-=*_#~–—]"
_BOUNDARY = re.compile(
    r"[\W_]*+(?:(?:new|next|end of|start of)\s)?(?:conversation|ticket|chat|session|thread|case"
    r"|transcript|dialogue)\b(?:\s(?:id|no\.?|number|started|ended))?(?:[\s:#]*+[\w-]*\d.{0,60})?[\W_]*",
    re.IGNORECASE,
)
_DAY_ALONE = re.compile(rf"[\W_]*+(?:[^\W\d]{{3,9}},?\s)?{DAY}[\W_]*")


def heading(line: str, *, before_message: bool) -> str:
    """What a line in the midst of the messages seems to announce, if anything."""
    if len(line) > 120 or not line or line[0].isspace():
        return ""
    framed = re.match(rf"{_RULE}{{3}}|#|\[", line)
    if _BOUNDARY.fullmatch(line) and (framed or (before_message and re.search(r"\d", line))):
        return "the start of another conversation"
    return "a date for what follows" if before_message and _DAY_ALONE.fullmatch(line) else ""


def is_rule(line: str) -> bool:
    return bool(re.fullmatch(rf"{_RULE}{{3,}}", line))
