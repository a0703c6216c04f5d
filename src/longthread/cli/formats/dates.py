"""Dates as files write them, in any order and with any language's words for the time of day."""

import re
import unicodedata
from datetime import UTC, date, datetime, time
from functools import cache

from babel import Locale
from dateutil import parser

from longthread.cli.formats.fields import bare, plain
from longthread.cli.formats.rows import quoted

NUMERIC_DATE = r"(\d{1,4})(?:[/.-] ?|年)(\d\d?)(?:[/.-] ?|月)(\d{1,4})(?:\.(?!\d)|日| BE\b)?"
CLOCK = r"(\d\d?)(?:[:.]| ?h ?)(\d\d)(?:[:.](\d\d))?"

_DATE_FIRST = re.compile(rf"(?:[^\W\d]{{2,9}}\.?,? )?{NUMERIC_DATE}(?!\d)(?P<rest>.*)")
_DATE_LAST = re.compile(rf"(?P<rest>.*[, ]){NUMERIC_DATE}")
_TIME = re.compile(rf"(?P<before>\D*){CLOCK}(?P<after>\D*)")
_JOINS = {"", "t", "at", "um", "uhr", "klo", "kl", "à", "às", "alas", "om", "h", "น", "ч"}
_LANGUAGES = (
    "en zh zh_Hant ja ko es pt de fr it nl ar he fa ur hi bn mr gu ta te th vi id ms fil tr el ru"
    " uk pl cs hu ro sv da nb fi"
)
_BUDDHIST_ERA = 543


def _text(value: object) -> str:
    return re.sub(r"[^\D0-9]", lambda digit: str(unicodedata.digit(digit[0])), plain(str(value)))


def _numeric(text: str) -> tuple[list[str], str] | None:
    """A date's three numbers, and what stands beside it."""
    if match := _DATE_FIRST.fullmatch(text):
        return [*match.groups()[:3]], match["rest"]
    if match := _DATE_LAST.fullmatch(text):
        return [*match.groups()[1:]], match["rest"]
    return None


def shows_day_first(value: object) -> bool | None:
    """Whether this date, by itself, shows that its file puts the day before the month."""
    found = _numeric(_text(value)) if isinstance(value, str) else None
    if not found or len(found[0][0]) > 2 or max(map(int, found[0][:2])) <= 12:
        return None
    return int(found[0][0]) > 12


def _day(numbers: list[str], day_first: bool | None, text: str) -> date:
    year, month, day = map(int, numbers)
    if len(numbers[0]) <= 2:
        first, second, year = year, month, day
        if day_first is None and first != second:
            raise LookupError(
                f"{text} could be day or month first; pass --day-first or --month-first"
            )
        day, month = (first, second) if day_first else (second, first)
        if month > 12 >= day:
            raise LookupError(f"{text} has its day and month the other way round from the rest")
        if len(numbers[2]) == 2:
            year += 2000 if year < 50 else 1900 if year >= 70 else 0
    return date(year - _BUDDHIST_ERA * (2500 < year < 2700), month, day)


@cache
def _periods() -> dict[str, float]:
    """The hour in the middle of each named part of the day, such as 下午 or "in the evening"."""
    middles: dict[str, float] = {}
    for locale in map(Locale.parse, _LANGUAGES.split()):
        own = {"am": 6.0, "pm": 18.0}
        for period, (rule, *_) in locale.day_period_rules[None].items():
            start = rule.get("from", rule.get("at", 0)) / 3600
            own[period] = start + (rule.get("before", start * 3600) / 3600 - start) % 24 / 2
        for width in ("abbreviated", "wide"):
            for period, word in locale.day_periods["format"][width].items():
                if period in own:
                    middles.setdefault(bare(word), own[period])
    return middles


def _clock(text: str) -> time | None:
    """None where there is more to it, such as a zone."""
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[1:4])
    words = "".join(
        word for word in map(bare, match.group("before", "after")) if word not in _JOINS
    )
    if words in ("am", "pm") and hour <= 12:
        hour = hour % 12 + 12 * (words == "pm")
    elif words and words in _periods() and hour <= 12:
        middle = _periods()[words]
        both = (hour % 12, hour % 12 + 12)
        hour = min(both, key=lambda h: abs((h + (minute + 0.5) / 60 - middle + 12) % 24 - 12))
    elif words:
        return None
    return time(hour, minute, second)


def _moment(text: str, day_first: bool | None) -> datetime | None:
    if epoch := re.fullmatch(r"(\d{9,10}|\d{13}|\d{16})(\.\d+)?", text):
        return datetime.fromtimestamp(float(text) / 10 ** max(len(epoch[1]) - 10, 0), UTC)
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?", text):
        return datetime.fromisoformat(text)
    if found := _numeric(text):
        day = _day(found[0], day_first, text)
        if clock := _clock(found[1]):
            return datetime.combine(day, clock)
        text = f"{day} {found[1].strip(' ,')}"
    elif text.isdecimal() and len(text) not in (8, 14):
        return None
    # A part that the text lacks is taken from the default, so two defaults bring it to light.
    one, other = (
        parser.parse(text, default=default, tzinfos=_no_names)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    return one if one == other else None


def to_moment(value: object, day_first: bool | None) -> datetime:
    """Raises ValueError with the cause."""
    try:
        moment = _moment(_text(value), day_first)
        if moment and 1900 <= moment.year < 2200 and moment.isoformat():
            return moment
    except (ValueError, ArithmeticError, IndexError):
        pass
    except LookupError as unclear:
        raise ValueError(*unclear.args) from None
    raise ValueError(f"{quoted(value)} is not a whole date; write it like 2026-03-14 09:30")


def _no_names(name: str | None, offset: int | None) -> int | None:
    """A zone given only by name, such as CST, is ambiguous: keep the clock time as it is."""
    return offset
