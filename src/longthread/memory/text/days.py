"""Days as any language names them: outright, or from the day on which they were said."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from longthread.memory.text.vocabulary import WEEKDAYS, WORD_END, WORD_START, Vocabulary

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_ORDINAL = r"(?:st|nd|rd|th|er|\.?[oa°]|-?го|-?е)"
_YEAR = r"(?:19|20)\d\d"
_IN_DIGITS = re.compile(
    rf"""(?<![\d.,/-])(?:
    (?P<iso>{_YEAR})[-/.](?P<m>1[0-2]|0?[1-9])[-/.](?P<d>{_DAY})
    |(?P<a>{_DAY})(?:/|[.-](?=\d\d?[.-]{_YEAR})|\.(?=\d\d\.(?!\d)))(?P<b>{_DAY})
        (?:[/.-](?P<y>{_YEAR})|/(?P<short>\d\d))?
    |(?:(?P<cy>{_YEAR})[年년]\ ?)?(?P<cm>1[0-2]|0?[1-9])[月월](?:\ ?(?P<cd>{_DAY})[日일号號]?)?
    )(?!\d)""",
    re.VERBOSE,
)
_DAY_ALONE = re.compile(rf"(?<![\d.,])({_DAY})(?:{_ORDINAL}\b|[日일号號]| ?(?:[.,!?](?!\d)|$))")


class Day(NamedTuple):
    start: int
    end: int
    readings: list[tuple[int, int]]  # month and day, which is 0 if only the month is named
    year: int


@lru_cache(maxsize=32)
def _named(words: Vocabulary) -> re.Pattern[str]:
    of = rf"(?:{words.ofs.pattern} )?"
    return re.compile(
        rf"(?:(?<![\d.,:])(?P<before>{_DAY})(?P<mark>{_ORDINAL}|\.)?[ -]?(?P<of>{of}))?"
        rf"(?:{WORD_START}|(?<= [בל]))(?P<month>{words.months.pattern}){WORD_END}(?!\d)"
        rf"(?(before)|(?:\.? (?:the )?(?P<after>{_DAY}){_ORDINAL}?(?!\w|[:.,]\d))?)"
        rf"(?:[.,]?[ -]{of}(?P<year>{_YEAR})(?!\d))?"
    )


def dates(text: str, folded: str, words: Vocabulary, *, sure: bool) -> Iterator[Day]:
    """The dates in a text. With `sure`, none that might be other words, as in "2 may be lost"."""
    for match in _IN_DIGITS.finditer(folded):
        part = {name: int(digits or 0) for name, digits in match.groupdict().items()}
        either = [(part["a"], part["b"]), (part["b"], part["a"])]
        named = (part["m"] or part["cm"], part["d"] or part["cd"])
        year = part["iso"] or part["y"] or part["cy"] or (part["short"] and 2000 + part["short"])
        if readings := [pair for pair in [named, *either] if 0 < pair[0] <= 12]:
            yield Day(*match.span(), readings, year)
    for match in _named(words).finditer(folded):
        name, day = match["month"], int(match["before"] or match["after"] or 0)
        is_word = name in ("may", "march") and text[match.start("month")].islower()
        if day or match["year"]:
            doubtful = is_word and not (match["mark"] or match["of"] or match["year"])
        else:
            doubtful = is_word or len(name) < 4 or not words.in_full.get(name)
        if not (sure and doubtful):
            yield Day(*match.span(), [(words.months[name], day)], int(match["year"] or 0))


@lru_cache(maxsize=32)
def _weekday(words: Vocabulary) -> re.Pattern[str]:
    return re.compile(rf"{WORD_START}({words.weekdays.pattern})(?:{WORD_END}|(\w{{1,3}})\b)")


def weekdays(
    text: str, folded: str, words: Vocabulary, *, sure: bool
) -> Iterator[tuple[re.Match[str], int]]:
    """Each day of the week that is named, with Monday as 0. A name in full may have an ending."""
    for match in _weekday(words).finditer(folded):
        name, in_full = match[1], words.in_full.get(match[1])
        capital = text[match.start()].isupper()
        if match[2]:
            counts = in_full and (not sure or match[2] == "s")
        elif sure:
            counts = in_full or (capital and len(name) > 2)
        else:
            counts = capital or len(name) > 2 or not name.isascii()
        if counts:
            yield match, words.weekdays[name]


def keys(day: date) -> set[str]:
    return {f"{day.month}/{day.day}", f"{day.month}/0", str(day.year), WEEKDAYS[day.weekday()]}


def _month(today: date, shift: int, day: int = 1) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
    return date(year, month + 1, day)


@lru_cache(maxsize=32)
def _span(words: Vocabulary) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<![\d.,])(\d{{1,3}})[ -]?|\ban? )({words.units.pattern})")


def implied(text: str, folded: str, words: Vocabulary, today: date | None) -> set[str]:
    """The keys of the days that a text may mean without naming them in full."""
    found: set[str] = set()
    named, rest = list(dates(text, folded, words, sure=False)), list(folded)
    for said in named:
        rest[said.start : said.end] = "§" * (said.end - said.start)
        # One end of a range borrows its month from the other: "14 to 16 March".
        before = re.search(
            r"(\d\d?)\S{0,2} ?[^\s\d]{1,5} ?$", folded[max(said.start - 14, 0) : said.start]
        )
        after = re.match(r" ?[^\s\d]{1,7} ?(\d\d?)(?!\d)", folded[said.end : said.end + 14])
        for month, day in said.readings:
            found |= {f"{month}/{int(end[1])}" for end in (before, after) if end and day}
            years = [today.year + n for n in (0, 1 if month < today.month else 0)] if today else []
            for year in [said.year] if said.year else years:
                with suppress(ValueError):
                    found |= keys(date(year, month, day)) if day else {str(year)}
    if not today:
        return found

    shifts = {words.relative[match[0]] for match in words.relative.alone.finditer(folded)}
    for count, unit in _span(words).findall(folded):
        shifts |= {(words.units[unit], sign * int(count or 1)) for sign in (1, -1)}
    for _, weekday in weekdays(text, folded, words, sure=False):
        ahead = (weekday - today.weekday()) % 7
        shifts |= {("day", ahead + weeks) for weeks in (-7, 0, 7)}
    for unit, shift in shifts:
        with suppress(ValueError, OverflowError):
            if unit == "year":
                found.add(str(today.year + shift))
            elif unit == "month":
                found |= {f"{_month(today, shift).month}/0", str(_month(today, shift).year)}
                found.add(f"{_month(today, shift).month}/{today.day}")
            else:
                found |= keys(today + timedelta(shift * (7 if unit == "week" else 1)))
    # "The 14th" is the nearest one, before or after today.
    for day in {int(day) for day in _DAY_ALONE.findall("".join(rest))}:
        for shift in (0, 1 if day < today.day else -1):
            with suppress(ValueError):
                found.add(f"{_month(today, shift, day).month}/{day}")
    return found | (keys(today) - set(WEEKDAYS))
