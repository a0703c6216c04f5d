"""Exact values (ids, amounts, dates, addresses, URLs), which a summary may copy but not invent."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from longthread.memory.text import dates

_CURRENCIES = {
    **dict.fromkeys(("$", "usd", "dollar", "dollars", "bucks"), "$"),
    **dict.fromkeys(("€", "eur", "euro", "euros"), "€"),
    **dict.fromkeys(("£", "gbp", "pound", "pounds"), "£"),
    **dict.fromkeys(("¥", "jpy", "yen", "元", "円"), "¥"),
    **dict.fromkeys(("r$", "brl", "reais"), "r$"),
    **dict.fromkeys(("₹", "inr", "rupees"), "₹"),
}
_CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_NUMBER = r"\d+(?:[.,]\d+){0,6}"
_STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Place|Square"
_VALUE = re.compile(
    rf"""(?P<url>(?:https?://|www\.)[^\s<>"'\]\)]*[^\s<>"'\]\).,;:!?])
    |(?<![\w.+-])(?P<email>[\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}})+)
    |(?<![\w.-])(?P<host>(?:[a-z0-9-]{{1,63}}\.){{1,4}}(?:com|org|net|io|dev)\b(?:/[\w/-]*)?)
    |\b(?P<address>\d{{1,5}}\ (?:[A-Z][a-z]+\ ){{1,3}}(?:{_STREET})\b)
    |(?P<amount>(?i:(?<![a-z])(?:{_CURRENCY})\ ?{_NUMBER}
        |(?<![\w.,]){_NUMBER}\ ?(?:{_CURRENCY})(?![a-z\d])))
    |\b(?P<time>\d{{1,2}}:\d\d)
    |(?P<phone>(?:\+\d{{1,3}}|\(\d{{2,4}}\))(?:[\ -]\d{{2,5}}){{2,4}}\b)
    |(?<![\d.,])(?P<decimal>\d+(?:[.,]\d+){{1,6}})
    |(?P<word>[A-Za-z0-9]+(?:[-_/][A-Za-z0-9]+)*)""",
    re.VERBOSE | re.ASCII,
)
_MEASURE = re.compile(r"(\d+)(?:-?[a-z]{1,9}(?:-[a-z]+)*|[AP]M|[KMGT]B)?")
_SPELLED = {
    word: str(number)
    for number, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
    )
}
_WEEKDAYS = {f"{day}day" for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")}
_REFERENCES = ("id", "url", "email", "phone")


class Value(NamedTuple):
    kind: str
    key: str  # equal for two spellings of one value
    text: str


def _number(text: str) -> str:
    """1,200.50 and 1.200,5 give the same key."""
    whole, fraction = text, ""
    if match := re.fullmatch(r"(.*)[.,](\d{1,2}|\d{4,})", text):
        whole, fraction = match[1], match[2].rstrip("0")
    return (re.sub(r"\D", "", whole).lstrip("0") or "0") + (f".{fraction}" if fraction else "")


def _word(text: str) -> Value | None:
    if text.isalpha():
        if text.lower() in _WEEKDAYS:
            return Value("date", text.lower(), text)
        return Value("code", text.lower(), text) if text.isupper() and len(text) >= 5 else None
    if not any(map(str.isdigit, text)):
        return None
    if (measure := _MEASURE.fullmatch(text)) and len(measure[1]) < 5:
        return Value("number", _number(measure[1]), text)
    if re.fullmatch(r"\d\d?/\d\d?(/\d{2,4})?", text):
        return Value("date", text, text)
    return Value("id" if len(text) >= 4 else "number", text.lower(), text)


def find(text: str) -> list[Value]:
    """Each exact value in `text`, once."""
    found: list[Value | None] = []
    for said in dates.mentions(text):
        found.append(Value("date", f"{said.month}/{said.day}", said.text))
        if said.year:
            found.append(Value("number", str(said.year), str(said.year)))
    for match in _VALUE.finditer(text):
        kind, value = match.lastgroup or "", match[0]
        if kind == "word":
            found.append(None if dates.DATE.match(value) and "-" in value else _word(value))
        elif kind == "amount":
            digits = re.search(_NUMBER, value)
            assert digits
            currency = _CURRENCIES[value.replace(digits[0], "").strip().lower()]
            found.append(Value(kind, f"{currency} {_number(digits[0])}", value))
        elif kind == "decimal":
            many = value.count(".") > 1  # an IP address or a version
            found.append(
                Value("id", value, value) if many else Value("number", _number(value), value)
            )
        elif kind == "time":
            hour, minute = value.split(":")
            found.append(Value(kind, f"{int(hour) % 12}:{minute}", value))
        elif kind == "phone":
            found.append(Value(kind, re.sub(r"\D", "", value), value))
        else:
            found.append(Value("url" if kind == "host" else kind, value.lower(), value))
    return list({value.key: value for value in found if value}.values())


def references(text: str) -> list[str]:
    """The values that identify something: ids, URLs, e-mail addresses and phone numbers."""
    shouted = text.isupper() and " " in text.strip()
    kinds = _REFERENCES if shouted else (*_REFERENCES, "code")
    return [value.text for value in find(text) if value.kind in kinds]


class Said:
    """The values in some texts, and the other spellings that they justify."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._keys: set[str] = set()
        self._priced: set[str] = set()
        for text in texts:
            words = re.findall(r"[a-z]+|\d+", text.lower())
            self._keys.update(_SPELLED.get(word, word.lstrip("0") or "0") for word in words)
            for value in find(text):
                self._keys.add(value.key)
                if value.kind == "amount":
                    self._priced.add(value.key.split()[1])
                elif value.kind == "date":
                    self._keys.add(value.key.split("/")[0] + "/0")
                elif value.kind == "number" and value.key.isdigit() and len(value.key) < 3:
                    self._keys.add(f"{int(value.key) % 12}:00")

    def __contains__(self, value: Value) -> bool:
        if value.key in self._keys:
            return True
        if value.kind == "amount":
            # A bare 900, as in a tool's result, can be $900. €900 cannot.
            number = value.key.split()[1]
            return number in self._keys and number not in self._priced
        return value.kind == "number" and value.key in self._priced

    def lacks(self, text: str) -> list[Value]:
        return [value for value in find(text) if value not in self]
