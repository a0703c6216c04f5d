"""Names the language of a text, so that the summary can be asked for in it."""

import re
from functools import cache
from typing import Any

_NAMES = dict(
    pair.split("=")
    for pair in """
    ar=Arabic bn=Bengali cs=Czech da=Danish de=German el=Greek en=English es=Spanish fa=Persian
    fi=Finnish fr=French he=Hebrew hi=Hindi hu=Hungarian id=Indonesian it=Italian ja=Japanese
    ko=Korean nl=Dutch no=Norwegian pl=Polish pt=Portuguese ro=Romanian ru=Russian sv=Swedish
    th=Thai tr=Turkish uk=Ukrainian vi=Vietnamese zh=Chinese
    """.split()  # noqa: SIM905
)
_ENGLISH = re.compile(r"\b(?:the|and|you|is|my|of|to|it|that|for|with|what)\b", re.IGNORECASE)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(list(_NAMES))
    return identifier


def _ranked(text: str) -> list[tuple[str, float]]:
    text = text[:2000]
    # Plain English is told without the identifier, which takes half a second to load.
    if text.isascii() and len(_ENGLISH.findall(text)) * 12 >= len(text.split()):
        return [("en", 1.0)]
    return list(_identifier().rank(text))


def language_of(text: str) -> str:
    """The language's English name, or an empty string where the text leaves it in doubt."""
    if len(text[:30].encode()) < 30:
        return ""
    code, confidence = _ranked(text)[0]
    return _NAMES[code] if confidence >= 0.7 else ""


def likely_languages(text: str, least: float = 0.2) -> set[str]:
    """The codes of the languages that `text` may well be in, however short it is."""
    ranked = _ranked(text)
    if ranked[0][0] == "en":
        return {"en"}
    return {code for code, confidence in ranked if confidence >= least}
