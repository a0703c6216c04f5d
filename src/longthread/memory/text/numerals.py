"""Numbers, however they are written: 1,500, 1.5k, fifteen hundred, 一千五百."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from longthread.memory.text.vocabulary import WORD_END, WORD_START, Vocabulary
from longthread.memory.text.words import fold_in_place

DIGITS = r"\d{1,3}(?:[ ']\d{3}){1,4}(?!\d)(?:[.,]\d\d?(?!\d))?|\d{1,40}(?:[.,]\d{1,20}){0,6}"


class Quantity(NamedTuple):
    start: int
    end: int
    readings: list[str]  # "5m" is five million, or five metres
    currency: str


def _decimal(digits: str) -> Decimal:
    """1,200.50 and 1.200,5 are the same number."""
    parts = re.fullmatch(r"(.*)[.,](\d{1,2}|\d{4,})|(0)[.,](\d+)", digits)
    whole, fraction = (parts[1] or parts[3], parts[2] or parts[4]) if parts else (digits, "0")
    return Decimal(re.sub(r"\D", "", whole) + "." + fraction)


def _written(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


@lru_cache(maxsize=32)
def _quantity(words: Vocabulary) -> re.Pattern[str]:
    money = words.currencies.pattern
    return re.compile(
        rf"(?:(?:{WORD_START}|(?=\W))(?P<before>{money}) ?)?(?P<digits>{DIGITS})"
        rf"(?: ?(?P<scale>{words.scales.pattern}){WORD_END})?"
        rf"(?(before)|(?: ?(?P<after>{money})(?:{WORD_END}|(?<=\W))(?!\d))?)"
    )


def quantities(folded: str, words: Vocabulary) -> Iterator[Quantity]:
    """Each number that is in digits, with its scale and currency."""
    for match in _quantity(words).finditer(folded):
        number, scale = _decimal(match["digits"]), match["scale"]
        readings = [number * words.scales[scale]] if scale else [number]
        if scale in ("m", "b", "t") and not match["before"]:
            readings.append(number)
        currency = words.currencies.get(match["before"] or match["after"] or "") or ""
        yield Quantity(*match.span(), list(map(_written, readings)), currency)


@lru_cache(maxsize=32)
def _spelled(words: Vocabulary) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Patterns for a run of number words, and for one part of such a run."""
    number, scale = words.numbers.pattern, words.scales.pattern
    gap = rf"[ -]?(?:{words.ands.pattern} ?)?"
    scaled = rf"(?:{DIGITS}) ?{scale}"
    rest = rf"(?:{gap}(?:{number}|{scaled})| {scale}|\d{{1,4}}(?![\d.,])){{0,11}}"
    run = rf"(?:{WORD_START}{number}|(?<![\d.,]){scaled}){rest}{WORD_END}"
    return re.compile(run), re.compile(rf"({DIGITS})|{number}|(\b{words.ands.pattern}\b)|{scale}")


def _add_up(parts: list[Decimal]) -> list[Decimal]:
    """Two, hundred, five make one number. Eight, thirty make two."""
    numbers: list[list[Decimal]] = []
    for part in parts:
        sums = numbers[-1] if numbers else []
        if sums and not part and sums[-1] >= 100:
            continue  # Chinese says the zero of 106
        if sums and part >= 10 and part.log10() % 1 == 0 and 0 < sums[-1] < part:
            times = Decimal(0)
            while sums and sums[-1] < part:
                times += sums.pop()
            sums.append(times * part)
        elif sums and part and sums[-1] and sums[-1] % 10 ** len(str(int(part))) == 0:
            sums.append(part)
        else:
            numbers.append([part])
    return [sum(sums, Decimal(0)) for sums in numbers]


def in_digits(text: str, words: Vocabulary) -> str:
    """`text` with each spelled number in digits."""
    run, part = _spelled(words)
    pieces, done = [], 0
    for match in run.finditer(fold_in_place(text)):
        parts = []
        for found in (found for found in part.finditer(match[0]) if not found[2]):
            known = words.numbers.get(found[0])
            word = words.scales.get(found[0]) if known is None else known
            parts.append(_decimal(found[1][:15].rstrip(".,")) if found[1] else Decimal(word or 0))
        pieces += [text[done : match.start()], "; ".join(map(_written, _add_up(parts)))]
        done = match.end()
    return "".join([*pieces, text[done:]])
