"""What a language calls its numbers, months, days and money, from Unicode's locale data.

A conversation is read in its own languages only: "on" is ten in Turkish, and "due" two in Italian.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import Any, Generic, TypeVar

from longthread.memory.text.dates import MONTHS
from longthread.memory.text.words import LETTER, UNSPACED, fold_in_place, plain

T = TypeVar("T")

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
# Hebrew and Arabic join their prepositions to the next word.
WORD_START = rf"(?:(?<!{LETTER})|(?<=\b[ובלהوبل])|(?=[{UNSPACED}]))"
WORD_END = rf"(?:(?!{LETTER})|(?<=[{UNSPACED}]))"

_SIGNS = {
    "$": "$ us$ usd buck bucks 美元 ドル 달러",
    "€": "€ eur",
    "£": "£ gbp quid",
    "¥": "¥ jpy cny yen yuan 元 円 块",
    "r$": "r$ brl reais",
    "₹": "₹ inr rs rs. रुपये",
    "₽": "₽ rub руб",
    "₩": "₩ krw 원",
    "₺": "₺ tl",
    "₪": "₪ ils",
    "zł": "zł pln",
    "chf": "chf",
}
# A currency's everyday name is the word that it shares with its namesakes.
_NAMESAKES = {"$": "USD CAD", "€": "EUR", "£": "GBP EGP", "₹": "INR PKR", "₽": "RUB BYN"}
# Everyday words that the locale data lacks.
_MORE_NUMBERS = {"en": {"both": 2, "twice": 2, "couple": 2, "pair": 2, "dozen": 12}}
_MORE_SCALES = {"k": 10**3, "grand": 10**3, "lakh": 10**5, "crore": 10**7, "bn": 10**9}
_MORE_DAYS = {
    "en": {"tonight": 0, "this morning": 0, "this evening": 0, "last night": -1, "fortnight": 14},
    "es": {"pasado mañana": 2},
    "it": {"dopodomani": 2},
    "pl": {"pojutrze": 2},
    "pt": {"depois de amanhã": 2},
}
_RELATIVE = re.compile(r"(in )?(\d+) (day|week|month|year)( ago)?")


def _key(word: str) -> str:
    return re.sub("[ -]", "", fold_in_place(plain(word)))


def _branches(words: Iterable[str]) -> str:
    """A pattern for any of the words, longest first. As a tree, it is quick however many."""
    rests: dict[str, list[str]] = {}
    for word in words:
        rests.setdefault(word[:1], []).append(word[1:])
    ways = [
        ("[ -]?" if first == " " else re.escape(first)) + _branches(rest)
        for first, rest in rests.items()
        if first
    ]
    if "" in rests:
        return f"(?:{'|'.join(ways)})?" if ways else ""
    return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways) or '(?!)'})"


class Words(Generic[T]):
    """Words with their meanings. `pattern` matches any of them in folded text."""

    def __init__(self, pairs: Iterable[tuple[str, T]]) -> None:
        spellings = {fold_in_place(plain(w)).replace("-", " ").strip(): m for w, m in pairs}
        self._meanings = {_key(word): meaning for word, meaning in spellings.items() if word}
        self.pattern = f"(?:{_branches(filter(None, spellings))})"

    def get(self, word: str) -> T | None:
        return self._meanings.get(word.replace(" ", "").replace("-", ""))

    def __getitem__(self, word: str) -> T:
        return self._meanings[word.replace(" ", "").replace("-", "")]

    @cached_property
    def alone(self) -> re.Pattern[str]:
        return re.compile(WORD_START + self.pattern + WORD_END)


@cache
def _locale(language: str) -> Any:
    from babel import Locale

    return Locale(language)


def _calendar(language: str) -> Mapping[str, Any]:
    name = "nb" if language == "no" else language
    info: dict[str, Any] = import_module(f"dateparser.data.date_translation_data.{name}").info
    return info


def _spellings(language: str) -> dict[int, set[str]]:
    from unicode_rbnf import FormatPurpose, RbnfEngine
    from unicode_rbnf.engine import RbnfError

    if language not in RbnfEngine.get_supported_languages():
        return {}
    engine, found = RbnfEngine.for_language(language), dict[int, set[str]]()
    cardinals = [
        *range(102),
        *range(110, 120),
        *range(200, 1001, 100),
        2000,
        5000,
        10**6,
        2 * 10**6,
    ]
    for purpose, wanted in (FormatPurpose.CARDINAL, cardinals), (FormatPurpose.ORDINAL, range(32)):
        for number in wanted:
            with suppress(RbnfError, ValueError):  # not every language spells out ordinals
                forms = engine.format_number(number, purpose).text_by_ruleset.values()
                found.setdefault(number, set()).update(f for f in forms if not re.search(r"\d", f))
    # Some words change inside a longer number: "cien" becomes "ciento" in "ciento uno".
    for rest in (1, *range(10, 20)):
        for form in found.pop(100 + rest):
            if form.startswith(starts := tuple(found[100])) and " " not in form and rest > 1:
                found[rest].add(form[max(len(s) for s in starts if form.startswith(s)) :])
            elif " " in form and found[100].isdisjoint([form.split()[0], form.rpartition(" ")[0]]):
                found[100].update({form.split()[0]} - found[1])
    return found


def _scales(language: str, spellings: Mapping[int, set[str]]) -> Iterator[tuple[str, int]]:
    """Each word that multiplies the number before it: hundred, million, K."""
    for by_plural in _locale(language).compact_decimal_formats.values():
        for size, form in (pair for forms in by_plural.values() for pair in forms.items()):
            if zeros := form.pattern.count("0"):
                word = form.pattern.partition(";")[0].replace("0", "").strip("'. \xa0\u200f")
                yield word, int(size) // 10 ** (zeros - 1)
    for scale in (100, 1000, 10**6):
        for times in (1, 2, 5):
            for form in spellings.get(times * scale, ()):
                starts = [start for start in spellings[times] if form.startswith(start)]
                if starts:
                    yield form[max(map(len, starts)) :], scale


def _currencies(language: str) -> Iterator[tuple[str, str]]:
    from babel.numbers import get_currency_name

    for sign, codes in _NAMESAKES.items():
        for count in (1, 2, 5):
            names = [get_currency_name(code, count, _locale(language)) for code in codes.split()]
            shared = set.intersection(*(set(re.split("[ -]", name)) for name in names))
            yield from ((word, sign) for word in sorted(shared) if len(word) > 2)


class Vocabulary:
    """The words of some languages, and of English. Where two clash, the later language wins."""

    def __init__(self, languages: Iterable[str]) -> None:
        numbers: dict[str, int] = {}
        scales, relative = dict(_MORE_SCALES), dict[str, tuple[str, int]]()
        currencies = {word: sign for sign, words in _SIGNS.items() for word in words.split()}
        months, weekdays, units = dict[str, int](), dict[str, int](), dict[str, str]()
        full, hours, ands, ofs = {"sept": False}, dict[str, int](), [], ["of", "de", "di"]
        for language in ["en", *languages]:
            locale, calendar, spelled = _locale(language), _calendar(language), _spellings(language)
            numbers |= {word: n for n, words in spelled.items() for word in sorted(words)}
            numbers |= _MORE_NUMBERS.get(language, {})
            scales |= dict(_scales(language, spelled))
            currencies |= dict(_currencies(language))
            for names, english, cldr, first in (
                (months, MONTHS, locale.months, 1),
                (weekdays, WEEKDAYS, locale.days, 0),
            ):
                for number, name in enumerate(english, first):
                    wide = [cldr[context]["wide"][number] for context in ("format", "stand-alone")]
                    for word in [*calendar[name], *wide]:
                        if not word[0].isdigit():
                            names[word] = number
                            full[word] = word in wide or len(word) > 5
            for meaning, words in calendar["relative-type"].items():
                if found := _RELATIVE.fullmatch(meaning):
                    shift = int(found[2]) * (-1 if found[4] else 1)
                    relative |= dict.fromkeys(words, (found[3], shift))
            relative |= {w: ("day", n) for w, n in _MORE_DAYS.get(language, {}).items()}
            units |= {word: unit for unit in ("day", "week", "month") for word in calendar[unit]}
            periods = locale.day_periods["format"]["wide"]
            hours |= {periods[p]: h for p, h in (("noon", 12), ("midnight", 0)) if p in periods}
            ands.append(locale.list_patterns["standard"]["2"].format("", ""))
            ofs += calendar.get("pertain", [])
        weekdays |= {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
        # "Thousand" is a number by itself. "K" is not.
        alone = {w: n for w, n in scales.items() if len(w) > 5 or re.match(f"[{UNSPACED}]", w)}
        self.numbers = Words((alone | numbers).items())
        self.scales = Words(scales.items())
        self.currencies = Words(currencies.items())
        self.months = Words(months.items())
        self.weekdays = Words(weekdays.items())
        self.in_full = Words(full.items())  # whether a month's or day's name is no abbreviation
        self.relative = Words(relative.items())  # "tomorrow" is ("day", 1)
        self.units = Words(units.items())
        self.hours = Words(hours.items())
        self.ands = Words((word, True) for word in ands if word.strip().isalpha())
        self.ofs = Words((word, True) for word in ofs)


@lru_cache(maxsize=32)
def vocabulary(languages: frozenset[str] = frozenset()) -> Vocabulary:
    return Vocabulary(sorted(languages - {"en"}))
