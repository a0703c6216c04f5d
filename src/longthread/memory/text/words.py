"""Words for matching: stemmed, without accents or filler, and in pairs for unspaced scripts."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A letter of a script that has spaces. To `re`, the vowel signs of India's scripts are no letters.
LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_SENTENCE_END = re.compile(r"(?<=[.!?؟۔।॥։።])\s+|(?<=[。！？])|\n+")
# What a writer may put in or leave out: Hebrew and Arabic vowel marks, tatweel, nukta, joiners.
_OPTIONAL = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670"
    "\u06d6-\u06ed\u093c\u09bc\u0a3c\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
# Accents and hamzas. The breve stays on the Cyrillic short i, which is a letter of its own.
_MARKS = re.compile("[\u0300-\u036f\u0653-\u0655](?<!\u0438\u0306)")
_VARIANTS = dict(zip("ıىیک\u0901’", "iييك\u0902'", strict=True))
_VARIANT = re.compile(f"[{''.join(_VARIANTS)}]")
_PUNCTUATION = dict(zip("٫٬\xa0\u2009\u202f\u2010\u2011－：＄￥", ".,   ---:$¥", strict=True))
_RESPELLED = re.compile(rf"[^\D0-9]|[Ａ-Ｚａ-ｚ{''.join(_PUNCTUATION)}]")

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
_ENGLISH = SnowballStemmer("english")
# Where the script all but names the language, its own stemmer can be used.
_STEMMERS = {
    script: SnowballStemmer(language)
    for script, language in [
        ("CYRILLIC", "russian"),
        ("ARABIC", "arabic"),
        ("GREEK", "greek"),
        ("TAMIL", "tamil"),
    ]
}


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    return str(_STEMMERS.get(script, _ENGLISH).stem_word(word)) or word


def _in_ascii(match: re.Match[str]) -> str:
    if match[0].isdecimal():
        return str(int(match[0]))
    return _PUNCTUATION.get(match[0]) or unicodedata.normalize("NFKC", match[0])


def plain(text: str) -> str:
    """`text` with ASCII digits, and without the marks that a writer may leave out."""
    if text.isascii():
        return text
    return _RESPELLED.sub(_in_ascii, _OPTIONAL.sub("", unicodedata.normalize("NFC", text)))


def fold(text: str) -> str:
    """`text` as it is compared: plain, in lower case and without accents."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold()
    return plain(_VARIANT.sub(lambda found: _VARIANTS[found[0]], _MARKS.sub("", apart)))


def fold_in_place(text: str) -> str:
    """Like `fold`, letter for letter, so that a position in the result is one in `text`."""
    if text.isascii():
        return text.lower()
    return text.translate({ord(letter): fold(letter)[:1] or letter for letter in set(text)})


def terms(text: str) -> list[str]:
    """The words of `text` that carry meaning, in the form that they are matched in."""
    text = fold(text)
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


def is_question(sentence: str) -> bool:
    return sentence.rstrip("\"')”」 ").endswith(("?", "？", "؟"))


def script_of(text: str) -> str:
    """The script of most of the letters, such as LATIN. Chinese and Japanese count as one."""
    names = (unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha())
    scripts = Counter("CJK" if name in ("HIRAGANA", "KATAKANA") else name for name in names)
    return max(scripts, key=scripts.__getitem__, default="")
