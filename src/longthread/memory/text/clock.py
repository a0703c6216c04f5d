"""Times of day, as digits and as phrases."""

import re
from collections.abc import Iterator
from itertools import pairwise

from longthread.memory.text.words import fold

TIME = re.compile(
    r"""(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])
    (?:(?:[:h]|\.(?=\d\d\ ?(?:[ap]\.?m\b|uhr\b))|[時点點시]\ ?(?=\d\d[分분]))
        (?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?)?(?!\d)
      |(?=\ ?[ap]\.?m\b))
    (?:\ ?(?P<half>[ap])\.?m\b)?""",
    re.VERBOSE,
)
# Locale data has no words for these. A phrase that they miss is quoted in place of its note.
_HALF_PAST = "half|demie?|media|meia|mezz[ao]|bucuk|jumatate|ruoi|μιση|साढ़े|و?ا?ل?نصف|و?نیم|ו?חצי"
_HALF_TO = "half(?! past)|halb|halv|wpoł|pul|puoli|fel|setengah|пол|половин\\w+|пів"
_QUARTER = "quarter|quart|[cq]uarto|viertel|kwart|kvart|kwadrans|ceyrek|четверт\\w+|و?ا?ل?ربع|ו?רבע"
_PHRASES = {
    re.compile(fold(rf"\b(?:{_HALF_PAST})\b|[半반]|ครึ่ง")): [30],
    re.compile(fold(rf"\b(?:{_HALF_TO})\b")): [-30],
    re.compile(fold(rf"\b(?:{_QUARTER})\b|刻")): [15, -15],
}
_TO = re.compile(r"\b(?:to|till?|before|moins|menos|meno|vor|voor|без)\b")
_PAST = re.compile(r"\b(?:past|after|nach|over|et|y|e)\b")
_NEAR = 18  # characters between the parts of one phrase


def _either_half(hour: int, minutes: int) -> list[str]:
    """Eight o'clock may be morning or evening. Twenty o'clock is not in doubt."""
    hours = [hour, hour + 12] if 0 < hour <= 12 else [hour]
    return ["{}:{:02}".format(*divmod((h * 60 + minutes) % 1440, 60)) for h in hours]


def readings(match: re.Match[str]) -> list[str]:
    """What a match of `TIME` may mean, on the 24-hour clock."""
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if match["half"]:
        return [f"{hour % 12 + 12 * (match['half'] == 'p')}:{minute:02}"]
    return _either_half(hour, minute)


def implied(folded: str) -> Iterator[str]:
    """The times that a text's bare numbers may stand for: "at 8", "half past 8", "10 to 9"."""

    def allowed(minutes: int, words: str) -> bool:
        before, after = _TO.search(words), _PAST.search(words)
        return bool(before) == bool(after) or (minutes < 0) == bool(before)

    folded = TIME.sub(lambda match: match[0] if match["minute"] is None else " ", folded)
    numbers = list(re.finditer(r"(?<![\d.,:])\d\d?(?![.,:]?\d)", folded))
    for number in numbers:
        if (hour := int(number[0])) > 24:
            continue
        start = max(number.start() - _NEAR, 0)
        if not TIME.match(folded, number.start()):
            yield from _either_half(hour, 0)
        for phrase, shifts in _PHRASES.items():
            if found := phrase.search(folded, start, number.end() + _NEAR):
                between = (
                    folded[found.end() : number.start()] + folded[number.end() : found.start()]
                )
                for minutes in shifts:
                    if len(shifts) == 1 or allowed(minutes, between):
                        yield from _either_half(hour, minutes)
    for one, other in pairwise(numbers):
        if other.start() - one.end() > _NEAR:
            continue
        between = folded[one.end() : other.start()]
        for hour, minutes in (int(one[0]), int(other[0])), (int(other[0]), int(one[0])):
            if hour <= 24 and minutes < 60:
                back = _TO.search(between)
                yield from _either_half(hour, -minutes if back else minutes)


def has_half(folded: str) -> bool:
    return any(phrase.search(folded) for phrase, shifts in _PHRASES.items() if len(shifts) == 1)
