"""Tells an id that someone gives as a reference from a word in capitals or a name in code."""

import re
from itertools import pairwise

from longthread.memory.text.words import fold

# The letters that commonly follow each letter in English words. Of six random letters, 96 in 100
# have a pair that is not here. Of six-letter words, 7 in 100 have one, and hardly any has two.
_FOLLOWERS = dict(
    pair.split(":")
    for pair in """
    a:bcdfgiklmnprstuvwxy b:aeilorstu c:acehiklorstuy d:adegilorsuvy e:abcdefghiklmnopqrstuvwxy
    f:aefilortuy g:aeghilnorstu h:aeilmnorstuy i:abcdefgklmnoprstvz j:eou k:eilns
    l:acdefiklmostuvy m:abefimopsu n:acdefghijklmnorstuvy o:abcdfgiklmnoprstuvwy p:aehiloprstu q:u
    r:abcdefghiklmnoprstuvwy s:acefhiklmopstuwy t:acefhilmnorstuwy u:abcdegilmnprst v:aeio
    w:aehilnors x:aceipt y:eimnops z:aei
    """.split()  # noqa: SIM905
)
# Words that add to the evidence. A code that looks like no word needs none of them.
_NAMING = (
    r"\b(?:ref|referen\w+|riferimento|id|pnr|loca[lt]i?[sz]?\w*or|confirma\w+|\w*num[bm]?ero?"
    r"|(?:booking|reserv\w+|promo|discount|voucher|coupon|my|our) code|\w{5,}code|codigo|codice"
    r"|code de \w+|kodu?|код\w*|номер\w*|رقم|رمز)\b|कोड|नंबर|番号|コード|[号码碼]|번호|코드"
)
_TOPIC = re.compile(
    rf"{_NAMING}|\b(?:code|booking|reserv|buchung|prenota|order|ticket|брон)|予約|预订|예약|حجز"
)
_NAMED = re.compile(
    rf"(?:{_NAMING}|\bcode(?= $))(?: (?:de|da|di) \w+| \w*(?:брон|reserv)\w*)?"
    r"(?: ?[^\W\d]{1,3}| lautet)?[\s:#\"'*`.-]{0,4}$"
)
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_STATEMENT = re.compile(
    r"""^\s*(?:def|class|import|from|export|const|let|var|return|func|fn|\#define|\#include)\ \S
    |^\s*[\w.\[\]"']{1,80}\ ?[:+]?=[^=]|\w\([^\s()]{0,80}\)[;:.]?\s*$|[{};]\s*$|\w\[["']
    |^\s*(?:SELECT|INSERT|UPDATE|DELETE|CREATE)\ .{0,200}\b(?:FROM|INTO|SET|TABLE)\b""",
    re.VERBOSE,
)
# utf-8, python3, x86_64, SHA-256, 3.11.7, 20000: shaped like an id, but seldom anybody's.
_COMMONPLACE = re.compile(
    r"[A-Za-z][a-z]+-?\d{1,3}|[A-Z]{3,}-\d\d|(?:SHA|AES|RSA|ISO|RFC|UTF|HTTP)[-/]?\d+|x86\w*"
    r"|\d+\.\d+\.\d+|\d{1,4}000"
)


def prose(text: str) -> str:
    """`text` without the source code that was pasted into it."""
    lines = _FENCED.sub("\n", text).splitlines()
    return "\n".join(line for line in lines if len(line) > 300 or not _STATEMENT.search(line))


def _oddness(word: str) -> int:
    odd = sum(b not in _FOLLOWERS[a] for a, b in pairwise(word))
    return odd + bool(re.search("[^aeiouy]{5}|^[^aeiouy]{4}", word))


def is_reference(word: str, text: str, at: int, asked: str = "") -> bool:
    """Whether `word`, at position `at` of `text`, identifies something. `asked` came before."""
    if not word.isalpha() and not _COMMONPLACE.fullmatch(word):
        return True
    before, after = text[max(at - 60, 0) : at], text[at + len(word) : at + len(word) + 30]
    if re.search(r"[$_]$|\w\.$", before) or re.match(r"[_(]| ?=", after):
        return False
    question, around = fold(asked[-200:]), fold(before + " " + after)
    if word.isalpha() and (before + after).isupper() and len(before + after) > 8:
        return _oddness(word.lower()) > 2  # amid shouting, capitals mean nothing
    is_answer = len(text.split(maxsplit=5)) <= 5 and not after.strip(" .\"'")
    if _NAMED.search(fold(before)) or (is_answer and re.search(_NAMING, question)):
        return True
    if not word.isalpha():
        return False
    on_topic = bool(_TOPIC.search(around) or _TOPIC.search(question))
    return _oddness(word.lower()) + on_topic >= (2 if len(word) == 6 else 3)
