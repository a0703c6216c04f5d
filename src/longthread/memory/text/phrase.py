"""Finds a text as a person would: by its letters and digits, however they are written."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from urllib.parse import unquote

from longthread.errors import InputError
from longthread.memory.text.words import UNSPACED, fold, terms

MARK = "[erased]"
LONGEST = 10_000  # characters
_FEWEST, _FEWEST_UNSPACED = 3, 2
_DISTINCTIVE = 12  # letters: so many do not turn up inside other words by chance
_INFLECTED = 6  # a shorter word with an ending may be another word, as "billing" is to "Bill"
_NUMBER = 7  # digits: with fewer, 12.50 is not 1250
_FRAGMENT = 4

Span = tuple[int, int]

_ESCAPE = re.compile(
    r"(?<!\\)\\++(?:u(d[89ab][0-9a-f]{2})\\++u(d[c-f][0-9a-f]{2})|u([0-9a-f]{4})|[nrt])"
    r"|%[0-9a-f]{2}(?:%[89ab][0-9a-f]){0,3}|&#?\w{2,8};",
    re.IGNORECASE,
)
_UNSPACED = re.compile(f"[{UNSPACED}\u1100-\u11ff]")
_UNSEEN = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_CUT = re.compile(r"…|\.\.\.|\[[^][]{1,400}\]|$")  # a mask or a label is in brackets


class _Letters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        apart = _UNSEEN.sub("", unicodedata.normalize("NFKD", fold(chr(code))))
        self[code] = "".join(c for c in apart if unicodedata.category(c)[0] in "LNM")
        return self[code]


_letters = _Letters()


def letters(text: str) -> str:
    """What is compared: no case, accents, spaces or punctuation, and one Unicode form."""
    return text.translate(_letters)


def _unescaped(found: re.Match[str]) -> str:
    if found[0][0] != "\\":
        return html.unescape(unquote(found[0]))
    units = "".join(filter(None, found.groups()))
    return bytes.fromhex(units).decode("utf-16-be", "replace") or " "


def _sources(text: str) -> list[Span]:
    """Where each character of the unescaped text comes from."""
    sources, at = list[Span](), 0
    for found in _ESCAPE.finditer(text):
        sources += [(n, n + 1) for n in range(at, found.start())]
        sources += [found.span()] * len(_unescaped(found))
        at = found.end()
    return sources + [(n, n + 1) for n in range(at, len(text))]


def _places(text: str) -> list[int]:
    """Where each of the text's `letters` is."""
    return [n for n, character in enumerate(text) for _ in _letters[ord(character)]]


def _in_word(text: str, at: int) -> bool:
    character = text[at : at + 1] if at >= 0 else ""
    is_part = bool(character) and unicodedata.category(character)[0] in "LNM"
    return is_part and not _UNSPACED.match(character)


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def marked(text: str, spans: Iterable[Span]) -> str:
    parts, at = [], 0
    for start, end in merged(spans):
        parts += [text[at:start], MARK]
        at = end
    return "".join([*parts, text[at:]])


def fits(erased: str, text: str) -> bool:
    """Whether `text` may be what `erased` was before."""
    first, *rest = " ".join(erased.split()).split(MARK)
    text, at = " ".join(text.split()), len(first)
    if not rest or not text.startswith(first):
        return False
    for part in rest[:-1]:
        if (at := text.find(part, at + 1)) < 0:
            return False
        at += len(part)
    return text.endswith(rest[-1]) and len(text) - len(rest[-1]) > at


class Phrase:
    def __init__(self, text: str) -> None:
        """Errors never repeat the text."""
        if not isinstance(text, str) or len(text) > LONGEST:
            raise InputError(f"Give the words to erase as text of at most {LONGEST:,} characters.")
        self._text, self._key, self.terms = text.strip(), letters(text), set(terms(text))
        places = _places(self._text)
        fewest = _FEWEST_UNSPACED if _UNSPACED.search(text) else _FEWEST
        common = len(self._key) < _DISTINCTIVE and not self.terms
        if len(set(places)) < fewest or common or self._key in letters(MARK):
            raise InputError(
                "This text is too short or too common to erase safely. Add the words around it."
            )
        self._opening, self._closing = self._text[: places[0]], self._text[places[-1] + 1 :]
        self._core = self._text[places[0] : places[-1] + 1]

    def _whole(self, text: str, start: int, end: int) -> Span | None:
        """The match, unless it is only a part of another word or number."""
        while end < len(text) and unicodedata.category(text[end])[0] == "M":
            end += 1
        before, after = text[max(start - 2, 0) : start + 1], text[end - 1 : end + 2]
        if re.search(r"\d\d$", before) or re.match(r"\d\d", after):
            return None
        if self._key.isdigit() and len(self._key) < _NUMBER:
            signs = (re.sub(r"\d", "0", form) for form in (text[start:end], self._core))
            if len(set(signs)) > 1 or re.match(r"\d[.,]\d", before):
                return None
        first, last = start, end
        while _in_word(text, first) and _in_word(text, first - 1) and start - first < _DISTINCTIVE:
            first -= 1
        while _in_word(text, last - 1) and _in_word(text, last) and last - end < _DISTINCTIVE:
            last += 1
        if (first, last) != (start, end):
            if len(self._key) >= _INFLECTED and set(terms(text[first:last])) == self.terms:
                return first, last
            if len(self._key) < _DISTINCTIVE:
                return None
        start -= len(self._opening) * text.endswith(self._opening, 0, start)
        return start, end + len(self._closing) * text.startswith(self._closing, end)

    def _spans(self, text: str) -> Iterator[Span]:
        own = letters(text)
        at = own.find(self._key)
        places = _places(text) if at >= 0 else []
        while at >= 0:
            span = self._whole(text, places[at], places[at + len(self._key) - 1] + 1)
            yield from [span] if span else []
            at = own.find(self._key, at + (len(self._key) if span else 1))

    def spans(self, text: str) -> list[Span]:
        """Where it is in `text`, also behind the escapes of JSON, URLs and HTML."""
        plain = _ESCAPE.sub(_unescaped, text)
        if plain == text:
            return merged(self._spans(text))
        found = list(self._spans(plain))
        sources = _sources(text) if found else []
        escaped = [(sources[start][0], sources[end - 1][1]) for start, end in found]
        return merged([*escaped, *self._spans(text)])

    def is_all_of(self, text: str) -> bool:
        return letters(text) == self._key

    def fragments(self, text: str, source: str) -> Iterator[Span]:
        """Its parts beside each cut in `text`, which was taken from the `letters` `source`."""
        cuts = [(0, 0), *(cut.span() for cut in _CUT.finditer(text))]
        for (_, at), (until, _) in pairwise(cuts):
            own, key, found = letters(text[at:until]), self._key, list[Span]()
            sizes = range(min(len(own), len(key)), _FRAGMENT - 1, -1)
            if len(own) >= _FRAGMENT and own in key and own in source:
                found.append((0, len(own)))
            for size in sizes:
                if own.endswith(key[:size]) and own[-size - _DISTINCTIVE :] in source:
                    found.append((len(own) - size, len(own)))
                if own.startswith(key[-size:]) and own[: size + _DISTINCTIVE] in source:
                    found.append((0, size))
            places = _places(text[at:until]) if found else []
            for start, end in found:
                yield at + places[start], at + places[end - 1] + 1
