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


def language_of(text: str) -> str:
    """The language's English name, or an empty string where the text leaves it in doubt."""
    text = text[:2000]
    if len(text.encode()) < 30:
        return ""
    # Plain English is told without the identifier, which takes half a second to load.
    if text.isascii() and len(_ENGLISH.findall(text)) * 12 >= len(text.split()):
        return "English"
    code, confidence = _identifier().classify(text)
    return _NAMES[code] if confidence >= 0.7 else ""
