"""Words that hint at what should last, or not. They add to other evidence."""

import re
import unicodedata

from longthread.memory.text.words import fold

_NEEDS = re.compile(
    r"al+erg|аллерг|алерг|アレルギ|过敏|過敏|알레르기|एलर्जी|حساسية|אלרג|vegetari|vegan|вегетари"
    r"|diabet|epilep|asthma|pregnan|wheelchair|disabilit|intoleran|co?eliac|halal|kosher|medicat"
)
_HABITS = re.compile(
    r"\b(?:always|never|prefer\w*|toujours|jamais|siempre|nunca|sempre|immer|niemals|всегда)\b"
)
# An order, and so not "don't forget", "I forget" or "forget it".
_FORGET = re.compile(
    r"(?:^|[.!?,;:¡]\s*|(?<!not )(?<!n.t )\b"
    r"(?:please|just|and|so|now|you (?:to|can)|(?:can|could|will|would) you"
    r"|por favor|per favore|bitte|alsjeblieft|proszę|пожалуйста) )"
    r"(?:forget(?! it\b)|oubliez?|olv[ií]d[ae](?:te)?"
    r"|vergiss|vergessen sie|dimentica|esque[cç][ae]|vergeet|zapomnij|забудь(?:те)?)\b"
    r"|忘れて(?:ください|ほしい|。|$)|(?:请|請)忘[记記掉了]|잊어 ?[줘주]",
    re.IGNORECASE | re.MULTILINE,
)
# Standing alone, or set off from the rest: not "no car", nor the French for "if".
_YES_OR_NO = re.compile(
    r"\W*(?:(?:yes|yeah|yep|yup|no|nope)(?: (?:i|we|it|he|she|they|please|thanks?)\b.*)?"
    r"|(?:i|we|he|she|it) (?:am|are|is|do|does|have|has)(?: not|n.t)?|i.m not|please do"
    r"|sure|ok|okay|si|oui|non|ja|nein|nee|sim|nao|tak|nie|evet|hayir|да|нет|так|ні"
    r"|はい|いいえ|是的?|不是?|对|對|네|예|아니요|نعم|لا|हां|नहीं)\s*(?:$|[,.!;:，。、！،।–—]|- )"
)


def names_a_need(text: str) -> bool:
    """Of health or diet, where forgetting does most harm."""
    return bool(_NEEDS.search(fold(text)))


def sounds_lasting(text: str) -> bool:
    return names_a_need(text) or bool(_HABITS.search(fold(text)))


def says_yes_or_no(text: str) -> bool:
    return bool(_YES_OR_NO.match(unicodedata.normalize("NFC", fold(text[:200]))))


def asks_to_forget(text: str) -> bool:
    return bool(_FORGET.search(text[:2000]) or _FORGET.search(text[-2000:]))
