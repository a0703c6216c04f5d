"""Holds a draft against the messages: drops what was invented, restores what was lost."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from longthread.memory.summary.items import OPEN_SECTIONS, Change, parse
from longthread.memory.text import dates, values
from longthread.memory.text.language import language_of
from longthread.memory.text.messages import Line
from longthread.memory.text.words import overlap, sentences, terms

_CORRECTS = re.compile(
    r"\b(?:actually,|instead|i meant|make that|correction|typo|my mistake|it should be"
    r"|sorry, (?:it|that)|change (?:it|that) to)|^(?:no, )?(?:actually|make it)\b",
    re.IGNORECASE,
)
_NEGATES = re.compile(r"\b(?:not?|never|without)\b|n['’]t", re.IGNORECASE)
_PENDING = re.compile(
    r"\b(?:will|to be|needs? to|must|should|pending|still|yet|(?:a)?wait\w*|due|by|before)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b\w+ (?:ID|number|code|reference|address)\b", re.IGNORECASE)
_MOST_COMPARED = 60
_QUOTE_CHARACTERS = 120
_MOST_RESTORED = 20  # from one message: the rest of a pasted table is left to recall


@dataclass
class Verdict:
    changes: list[Change] = field(default_factory=list)
    given: list[str] = field(default_factory=list)  # ids that the user gave
    repairs: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # worth another try of the model


def user_language(lines: Sequence[Line]) -> str:
    return language_of(" ".join(line.text[:500] for line in lines if line.role == "user"))


def _around(sentence: str, word: str) -> str:
    """The sentence, or the whole words of it that are nearest to `word`."""
    sentence = " ".join(sentence.split())
    if len(sentence) <= _QUOTE_CHARACTERS:
        return sentence
    at = max(sentence.find(word), 0)
    start, end = max(0, at - 70), at + len(word) + 30
    before, after = sentence[start:at], sentence[at + len(word) : end]
    before = "…" + re.sub(r"^[!-~]*", "", before) if start else before
    after = re.sub(r"[!-~]*$", "", after) + "…" if end < len(sentence) else after
    quoted = before + sentence[at : at + len(word)] + after
    return f"…{word}…" if values.Said([sentence]).lacks(quoted) else quoted


def _may_replace(old: str, new: Change, small: bool, corrected: bool) -> bool:
    """Small models point at unrelated items. And an id goes only when another corrects it."""
    alike = not small or overlap(old, new["text"]) >= (0.25 if new["closed"] else 0.5)
    before, after = set(values.references(old)), set(values.references(new["text"]))
    swapped = bool(after - before) and (corrected or not small)
    return alike and (before <= after or swapped or (new["closed"] and not small))


def _repeats(text: str, others: Sequence[str]) -> bool:
    """Whether an item already says all that `text` says."""
    words, negated = set(terms(text)), bool(_NEGATES.search(text))
    latest = others[-_MOST_COMPARED:]
    return any(words <= set(terms(x)) and negated == bool(_NEGATES.search(x)) for x in latest)


def _as_said(change: Change, lines: Sequence[Line]) -> Change:
    """Give a deadline its original words and their date: "by Friday" is no use without them."""
    said = [
        (sentence, line.day)
        for line in lines
        if line.turn in change["turns"] and line.role != "tool"
        for sentence in sentences(line.text)
    ]
    timed = [s for s in said if dates.TIME_WORDS.search(s[0]) or values.find(s[0])] or said
    if not timed:
        return change
    sentence, day = max(timed, key=lambda pair: overlap(pair[0], change["text"]))
    when = dates.DATE.search(sentence) or dates.TIME_WORDS.search(sentence)
    note = f'said{" " + day if day else ""}: "{_around(sentence, when[0] if when else "")}"'
    return {**change, "text": f"{change['text']} ({note})"}


def _shape(text: str) -> str:
    return re.sub(r"[A-Za-z]+", "a", re.sub(r"[\d.,]+", "0", text))


def _restore(verdict: Verdict, kept: list[str], lines: Sequence[Line]) -> None:
    """Quote the user for each id or amount of theirs that no item holds."""
    held = {value.key for text in kept for value in values.find(text)}
    held |= {part for key in held for part in key.split("_")}
    restored: list[tuple[Change, set[str]]] = []
    asked = ""
    for line in lines:
        if line.role == "assistant":
            asked = line.text
        if line.role != "user":
            continue
        count = 0
        for sentence in sentences(line.text):
            ids = values.references(sentence)
            verdict.given += ids
            found = [v for v in values.find(sentence) if v.text in ids or v.kind == "amount"]
            if _CORRECTS.search(line.text[:300]):
                # A correction closes the one quote that it can be a correction of.
                shapes = {_shape(value.text) for value in found}
                earlier = [
                    c for c, own in restored if own <= shapes and line.turn not in c["turns"]
                ]
                differs = len(earlier) == 1 and all(v.text not in earlier[0]["text"] for v in found)
                if differs and earlier[0]["turns"][0] >= line.turn - 2:
                    earlier[0]["closed"] = True
            for value in found:
                if value.key in held or count >= _MOST_RESTORED:
                    continue
                quoted = _around(sentence, value.text)
                labels = {label.lower(): label for label in _LABEL.findall(asked)}
                bare = len(labels) == 1 and len(found) == 1 and not _LABEL.search(quoted)
                about = f", asked for the {labels.popitem()[1]}" if bare and ids else ""
                change = _quote(f'{line.speaker}{about}: "{quoted}"', line)
                restored.append((change, {_shape(v.text) for v in found if v.text in quoted}))
                held.update(v.key for v in values.find(quoted))
                verdict.repairs.append(f"Restored {value.text}")
                count += 1
    verdict.changes += [change for change, _ in restored]


def _restore_corrections(verdict: Verdict, kept: list[str], lines: Sequence[Line]) -> None:
    """A missed correction leaves a wrong item standing alone, so quote it beside that item."""
    noted = {word for text in kept for word in terms(text)}
    for line in lines:
        for sentence in sentences(line.text[:600]) if line.role == "user" else []:
            cue = _CORRECTS.search(sentence)
            words = set(terms(_CORRECTS.sub("", sentence))) - {"sorri"}
            if cue and "?" not in sentence and len(words - noted) > len(words) / 3:
                text = f'{line.speaker}: "{_around(sentence, cue[0])}"'
                verdict.changes.append(_quote(text, line))
                verdict.repairs.append(f"Restored a correction from turn {line.turn}")


def _quote(text: str, line: Line) -> Change:
    return Change(section="Facts", text=text, turns=[line.turn], replaces="", closed=False)


def verify(
    changes: Sequence[Change], summary: str, lines: Sequence[Line], *, small: bool = False
) -> Verdict:
    """The changes that may be committed. `lines` are the folded messages, with secrets masked."""
    rows = [row for row in parse(summary) if row.text]
    items = {row.text: row.section for row in rows if row.generated and not row.closed}
    typed = [row.text for row in rows if not row.generated]
    said = values.Said([*(row.text for row in rows), *(f"{x.speaker} {x.text}" for x in lines)])
    verdict, language = Verdict(), user_language(lines)
    corrections = {x.turn for x in lines if x.role == "user" and _CORRECTS.search(x.text[:600])}
    for change in changes:
        if invented := said.lacks(change["text"]):
            names = ", ".join(value.text for value in invented)
            verdict.problems.append(f"nobody said {names}")
            verdict.repairs.append(f"Dropped an item: nobody said {names}")
            continue
        old = change["replaces"]
        if change["closed"] and old not in items:
            tasks = [text for text, section in items.items() if section in OPEN_SECTIONS]
            old = max(
                tasks[-_MOST_COMPARED:], key=lambda text: overlap(text, change["text"]), default=""
            )
            old = old if overlap(old, change["text"]) >= 0.4 else ""
        corrected = not corrections.isdisjoint(change["turns"])
        if old not in items or not _may_replace(old, change, small, corrected):
            old = ""
        copied = change["text"] in items or (not old and _repeats(change["text"], [*items, *typed]))
        if copied and not change["closed"]:
            continue
        change = {**change, "replaces": old}
        # Open items outlast all others, and a small model files plain facts among them.
        is_open = change["section"] in OPEN_SECTIONS and not change["closed"]
        if small and is_open and language == "English" and not _PENDING.search(change["text"]):
            change["section"] = "Facts"
        if change["section"] == "Deadlines":
            change = _as_said(change, lines)
        items.pop(change["replaces"], None)
        items[change["text"]] = change["section"]
        verdict.changes.append(change)

    if language not in ("", "English"):
        written = language_of(" ".join(change["text"] for change in changes))
        if written == "English":
            verdict.problems.append(f"it is not in {language}")
    # A value that a later item replaced was corrected, not lost.
    _restore(verdict, [*items, *typed, *(c["replaces"] for c in verdict.changes)], lines)
    _restore_corrections(verdict, [*items, *typed, *(c["text"] for c in verdict.changes)], lines)
    return verdict
