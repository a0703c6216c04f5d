"""Words for matching: stemmed, without accents or filler, and in pairs for unspaced scripts."""

import re
import unicodedata
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")

_FILLER = frozenset(
    """
    a about after again all also am an and any are as at be been before being both but by can
    could d did didn do does doesn doing don during each for from had has have having he her here
    hers him his how i if in into is isn it its just ll m may me might more most much must my no
    nor not now of off on once only or other our out over own re s shall she should so some such t
    than that the their them then there these they this those through to too under until up us ve
    very was wasn we were what when where which while who whom whose why will with would you your
    yours user assistant
    ah alright awesome bye cheers cool fine good goodbye great haha hello hey hi hmm lol nice oh ok
    okay perfect please really sure thank thanks thx welcome wow yeah yep yes yup
    """.split()  # noqa: SIM905
)
_stem = lru_cache(maxsize=50_000)(SnowballStemmer("english").stem_word)


def terms(text: str) -> list[str]:
    """The words of `text` that carry meaning, in the form that they are matched in."""
    text = text.casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = []
    for run, word in _WORD.findall(text):
        if run:
            found += [run[n : n + 2] for n in range(max(1, len(run) - 1))]
        elif word not in _FILLER:
            found.append(_stem(word[:40]))
    return found


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def overlap(one: str, other: str) -> float:
    """The share of the two texts' terms that they have in common, from 0 to 1."""
    a, b = set(terms(one)), set(terms(other))
    return 2 * len(a & b) / (len(a) + len(b) or 1)
