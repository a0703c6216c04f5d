"""Calendar dates in running text."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_MONTH = "|".join([*MONTHS, "sept", *_NUMBERS])
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
DATE = re.compile(
    rf"\b(?:(\d{{4}})-(\d\d)-(\d\d)(?!\d)"
    rf"|(?:{_DAY} (?:of )?)?({_MONTH})\b(?:\.? (?:the )?{_DAY}\b(?!:\d))?(?:,? (\d{{4}})\b)?)",
    re.IGNORECASE,
)
_DAYS_AGO = {"yesterday": (1, 1), "last week": (14, 3), "last month": (60, 14)}
TIME_WORDS = re.compile(
    r"\b(ago|last|next|since|recently|tomorrow|tonight|\w+day|week(end)?s?|months?|years?)\b",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    """A date as it was said. Zero stands for a part that was left out."""

    year: int
    month: int
    day: int
    text: str


def mentions(text: str) -> Iterator[Mention]:
    for match in DATE.finditer(text):
        year, month, day, before, name, after, named_year = match.groups()
        if year:
            yield Mention(int(year), int(month), int(day), match[0])
        # "may", "march" and "Jan" are also words and names: alone, they need "in" before them.
        elif before or after or named_year or text.endswith(("in ", "In "), 0, match.start()):
            number = _NUMBERS.get(name.casefold()[:3], 0)
            yield Mention(int(named_year or 0), number, int(before or after or 0), match[0])


def periods(question: str, first: date, today: date) -> list[tuple[date, date]]:
    """The spans of days that a question names, in a conversation that began on `first`."""
    spans = [
        (today - timedelta(start), today - timedelta(end))
        for words, (start, end) in _DAYS_AGO.items()
        if words in question.lower()
    ]
    for said in list(mentions(question))[:4]:
        for year in [said.year] if said.year else range(first.year, today.year + 1)[-20:]:
            try:
                start = date(year, said.month, said.day or 1)
                spans.append((start, start + timedelta(0 if said.day else 30)))
            except (ValueError, OverflowError):
                continue
    return spans
