"""Exact values (ids, amounts, dates, addresses, URLs), which a summary may copy but not invent."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import NamedTuple

from longthread.memory.text import clock, days, identifiers
from longthread.memory.text.numerals import in_digits, quantities
from longthread.memory.text.vocabulary import WEEKDAYS, Vocabulary, vocabulary
from longthread.memory.text.words import fold_in_place, plain

_STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Place|Square"
_NAME = re.compile(
    rf"""(?P<url>(?:https?://|www\.)[!#-&(*-;=?-\\^-~]*[\w/=#%&-])
    |(?<![\w.+-])(?P<email>[\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}})+)
    |(?<![\w.-])(?P<host>(?:[a-z0-9-]{{1,63}}\.){{1,4}}(?:com|org|net|io|dev)\b(?:/[\w/-]*)?)
    |\b(?P<address>\d{{1,5}}(?:\ [A-Z][a-z]+){{1,3}})\ (?:{_STREET})\b
    |(?P<phone>(?:\+\d{{1,3}}|\(\d{{2,4}}\))(?:[\ -]\d{{2,6}}){{2,4}}\b)
    |(?<![\d.,])(?P<dotted>\d{{1,3}}(?:\.\d{{1,3}}){{2,3}})(?![\d,]|\.\d)
    |(?P<word>[A-Za-z0-9]+(?:[-_/][A-Za-z0-9]+)*)""",
    re.VERBOSE | re.ASCII,
)
# Made of digits and letters, and yet a quantity, a range, a time or a date.
_MEASURE = re.compile(
    r"""\d{1,4}(?:[-/]\d{1,2})?(?:-?[a-z]{1,9}(?:[-/][a-z]+)*|[AP]M|[KMGT]B?)?|\d+|\d\d?h\d\d
    |\d\d?(?:[ap]m)?-\d\d?(?:[ap]m)?|\d+(?:USD|EUR|GBP)|(?:USD|EUR|GBP|INR|Rs)\d+
    |(?:19|20)\d\d[-/]\d\d?[-/]\d\d?(?:T\d\d)?|\d\d?/\d\d?/\d{2,4}|\d\d?-\d\d?-(?:19|20)\d\d""",
    re.VERBOSE,
)
_TOKEN = re.compile(r"[a-z]+|\d+(?:[.,]\d\d?(?![.,]?\d))?")
_LONGEST_JOINED = 24


class Value(NamedTuple):
    kind: str
    key: str  # equal for two spellings of one value
    text: str
    start: int = 0
    also: tuple[str, ...] = ()  # other keys that it may have: 3/4 is two dates

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key, *self.also)


def _names(text: str) -> Iterator[Value]:
    """The values that are compared as text: ids, codes and addresses of every kind."""
    for match in _NAME.finditer(text):
        kind, name = match.lastgroup or "", match[0]
        if kind == "word" and name.isalpha():
            kind = "code" if name.isupper() and 5 <= len(name) <= 8 else ""
        elif kind == "word":
            is_id = len(name) >= 4 and re.search(r"\d", name) and not _MEASURE.fullmatch(name)
            kind = "id" if is_id else ""
        elif kind == "dotted":
            kind = "" if re.fullmatch(r"\d+(\.\d00)(\.\d00)+|\d+\.\d{3}\.\d{3}", name) else "id"
        if kind in ("url", "host", "email"):
            key = re.sub(r"^(https?://)?(www\.)?", "", name.lower()).rstrip("/")
            yield Value("email" if kind == "email" else "url", key, name, match.start())
        elif kind:
            key = re.sub(r"[^a-z\d.]", "", (match["address"] or name).lower())
            yield Value(kind, key, name, match.start())


def _blank(text: str, found: Iterable[Value]) -> str:
    """`text` without the values that have been read, so that no part is read twice."""
    letters = list(text)
    for value in found:
        letters[value.start : value.start + len(value.text)] = "§" * len(value.text)
    return "".join(letters)


def _read(text: str, words: Vocabulary, sure: bool) -> list[Value]:
    def value(kind: str, keys: list[str], start: int, end: int) -> Value:
        return Value(kind, keys[0], text[start:end], start, tuple(keys[1:]))

    found = list(_names(text))
    rest = _blank(fold_in_place(text), (name for name in found if name.kind != "code"))
    for day in days.dates(text, rest, words, sure=sure):
        found.append(value("date", [f"{m}/{d}" for m, d in day.readings], day.start, day.end))
        if day.year:
            at = max(text.find(str(day.year), day.start, day.end), day.start)
            found.append(value("number", [str(day.year)], at, min(at + 4, day.end)))
    for match, weekday in days.weekdays(text, rest, words, sure=sure):
        found.append(value("weekday", [WEEKDAYS[weekday]], *match.span()))
    found += [value("time", clock.readings(m), *m.span()) for m in clock.TIME.finditer(rest)]
    rest = _blank(rest, (v for v in found if v.kind in ("date", "time")))
    for start, end, readings, currency in quantities(rest, words):
        if currency:
            found.append(value("amount", [f"{currency} {n}" for n in readings], start, end))
        elif end - start >= 5 and text[start:end].isdigit():
            found.append(value("id", [text[start:end]], start, end))
        else:
            found.append(value("number", readings, start, end))
    return found


def find(text: str, words: Vocabulary | None = None) -> list[Value]:
    """Each exact value in `text`, once. Its months and days are read in English, or in `words`."""
    found = sorted(_read(plain(text), words or vocabulary(), True), key=lambda v: v.start)
    return list({value.key: value for value in found}.values())


def references(text: str, asked: str = "") -> list[str]:
    """The ids, URLs, e-mail addresses and phone numbers that `text` gives, in answer to `asked`."""
    text = plain(text)
    found = [name for name in _names(text) if name.kind != "address"]
    rest = _blank(text, found)
    for match in re.finditer(r"(?<![\d.,$€£¥₹])\d{5,}(?![.,]?\d| ?[$€£¥₹元円원])", rest):
        found.append(Value("id", match[0], match[0], match.start()))
    kept = [
        name.text
        for name in sorted(found, key=lambda name: name.start)
        if identifiers.is_reference(name.text, text, name.start, asked)
    ]
    return list(dict.fromkeys(kept))


class Said:
    """The values in some texts, and the other spellings that they justify.

    A text may come with the ISO date on which it was said, which gives "tomorrow" a meaning.
    """

    def __init__(
        self, texts: Iterable[str | tuple[str, str]], words: Vocabulary | None = None
    ) -> None:
        self._words = words or vocabulary()
        dated = ((text, "") if isinstance(text, str) else text for text in texts)
        self._texts = [(plain(text), day) for text, day in dict.fromkeys(dated)]

    def _keys(self, text: str) -> Iterator[str]:
        """A bare 900, as in a tool's result, can be $900. Neither €900 nor AB-900 can."""
        for value in _read(text, self._words, False):
            for key in value.keys:
                yield key
                if value.kind == "amount":
                    yield key.split()[1]
                elif value.kind in ("number", "id"):
                    yield f"bare {key}"
                elif value.kind == "date":
                    yield key.split("/")[0] + "/0"
                elif value.kind == "time":
                    yield key.removesuffix(":00")
                elif value.kind in ("url", "email"):
                    yield key.rpartition("@")[2].partition("/")[0]
        for token in _TOKEN.findall(text.lower()):
            yield token.lstrip("0") or "0"

    @cached_property
    def _outright(self) -> set[str]:
        return {key for text, _ in self._texts for key in self._keys(text)}

    @cached_property
    def _implied(self) -> set[str]:
        """This takes longer, and most notes do not need it."""
        keys, words = set[str](), self._words
        for text, day in self._texts:
            today = None
            with suppress(ValueError):
                today = date.fromisoformat(day)
            respelled = in_digits(text, words)
            keys.update(self._keys(respelled) if respelled != text else ())
            for version in {text, respelled}:
                keys |= days.implied(version, fold_in_place(version), words, today)
            folded = words.hours.alone.sub(lambda m: "12", fold_in_place(respelled))
            keys.update(clock.implied(folded))
            for whole, cents in re.findall(r"(?<!\d)(\d{1,6})(?:;| \w+| \w+ \w+) (\d\d)\b", folded):
                keys |= {f"{b}{whole}.{cents}".rstrip("0") for b in ("", "bare ")}
            if clock.has_half(folded):
                keys |= {"30", "50", "0.5", "1.5", *(f"{n}.5" for n in re.findall(r"\d+", folded))}
            # An id may be said in pieces: "AB 1234", "four five six seven".
            tokens = _TOKEN.findall(fold_in_place(respelled))
            for start, joined in enumerate(tokens):
                for token in tokens[start + 1 : start + 12]:
                    if len(joined := joined + token) > _LONGEST_JOINED:
                        break
                    if len(joined) >= 4 and (joined[0].isdigit() or joined[-1].isdigit()):
                        keys.add(joined)
        return keys

    def __contains__(self, value: Value) -> bool:
        wanted = set(value.keys)
        if value.kind == "amount":
            wanted |= {f"bare {key.split()[1]}" for key in value.keys}
        elif value.kind == "number" and value.key == "1":  # said as "a", or not at all
            return True
        return not wanted.isdisjoint(self._outright) or not wanted.isdisjoint(self._implied)

    def lacks(self, text: str) -> list[Value]:
        """The values in `text` that nothing here justifies."""
        text, found = plain(text), find(text, self._words)
        # Small number words are too often something else: "one pound of it".
        spelled = find(in_digits(text, self._words), self._words)
        keys = {value.key for value in found}
        found += [
            value
            for value in spelled
            if value.kind == "amount" and value.key not in keys and float(value.key.split()[1]) > 12
        ]
        return [
            value
            for value in found
            if value not in self
            and (value.kind != "code" or identifiers.is_reference(value.text, text, value.start))
        ]
