"""Words that hint at something lasting. They add to other evidence, and nothing needs them."""

import re

from longthread.memory.text.words import fold

_NEEDS = re.compile(
    r"al+erg|аллерг|алерг|アレルギ|过敏|過敏|알레르기|एलर्जी|حساسية|אלרג|vegetari|vegan|вегетари"
    r"|diabet|epilep|asthma|pregnan|wheelchair|disabilit|intoleran|co?eliac|halal|kosher|medicat"
)
_HABITS = re.compile(
    r"\b(?:always|never|prefer\w*|toujours|jamais|siempre|nunca|sempre|immer|niemals|всегда)\b"
)


def names_a_need(text: str) -> bool:
    """Of health or diet, where forgetting does most harm."""
    return bool(_NEEDS.search(fold(text)))


def sounds_lasting(text: str) -> bool:
    return names_a_need(text) or bool(_HABITS.search(fold(text)))
