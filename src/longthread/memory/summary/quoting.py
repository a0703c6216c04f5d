"""Puts the user's own words in the summary, where a draft left out or garbled what they said."""

import re
from collections.abc import Sequence

from longthread.memory.summary.items import Change
from longthread.memory.summary.markdown import FACTS
from longthread.memory.summary.sources import Message, gist, speaker_of
from longthread.memory.text import dates, values
from longthread.memory.text.identifiers import prose
from longthread.memory.text.messages import Line
from longthread.memory.text.vocabulary import Vocabulary
from longthread.memory.text.words import is_question, plain, sentences, terms

# A second line of defence, for a correction that the model missed. Nothing else rests on it.
CORRECTS = re.compile(
    r"\b(?:actually,|instead|i meant|make that|correction|typo|my mistake|it should be"
    r"|sorry, (?:it|that)|change (?:it|that) to)|^(?:no, )?(?:actually|make it)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b\w{1,30} (?:ID|number|code|reference|address)\b", re.IGNORECASE)
_EXCERPT_CHARACTERS = 120
_QUOTE_CHARACTERS = 300
_MOST_RESTORED = 20  # from one message: the rest of a pasted table is left to recall


def _around(sentence: str, word: str, most: int = _EXCERPT_CHARACTERS) -> str:
    """The sentence, or the whole words of it that are nearest to `word`."""
    if len(sentence) <= most:
        return " ".join(sentence.split())
    at = max(sentence.find(word), 0)
    start = max(0, at - most * 7 // 12)
    end = max(at + len(word) + most // 4, start + most * 5 // 6)
    before, after = sentence[start:at], sentence[at + len(word) : end]
    before = "…" + re.sub(r"^[!-~]*", "", before) if start else before
    after = re.sub(r"[!-~]*$", "", after) + "…" if end < len(sentence) else after
    quoted = " ".join((before + sentence[at : at + len(word)] + after).split())
    # A cut through "March 14, 2026" or "1 500" would leave a value that nobody said.
    nearby = sentence[max(start - 100, 0) : end + 100]
    return f"…{word}…" if word and values.Said([nearby]).lacks(quoted) else quoted


def _change(text: str, line: Line, section: str = FACTS) -> Change:
    return Change(section=section, text=text, turns=[line.turn], replaces="", closed=False)


def quotation(said: str, line: Line, note: str, section: str = FACTS) -> Change:
    """What was said, in place of `note`."""
    words = gist(note) if len(said) > _QUOTE_CHARACTERS else set()
    middle = next((w for w in said[:5000].split() if words and gist(w) & words), "")
    verb = "" if line.role == "user" else " said"
    text = f'{speaker_of(line)}{verb}: "{_around(said, middle, _QUOTE_CHARACTERS)}"'
    return _change(text, line, section)


def as_said(text: str, messages: Sequence[Message]) -> str:
    """Give a deadline its original words and their date: "by Friday" is no use without them."""
    words, spoken = gist(text), [m for m in messages if m.line.role != "tool" and m.sentences]
    found = [s for m in spoken for s in [m.best(words) or m.sentences[0], *m.sentences[:20]]]
    if not found:
        return text
    timed = [
        s for s in found if dates.TIME_WORDS.search(s.text[:2000]) or values.find(s.text[:2000])
    ]
    best = max(timed or found, key=lambda sentence: len(sentence.words & words))
    when = dates.DATE.search(best.text[:2000]) or dates.TIME_WORDS.search(best.text[:2000])
    said = " ".join(filter(None, ["said", best.line.day]))
    return f'{text} ({said}: "{_around(best.text, when[0] if when else "")}")'


def _shape(text: str) -> str:
    return re.sub(r"[A-Za-z]+", "a", re.sub(r"[\d.,]+", "0", text))


def restore(
    kept: Sequence[str], lines: Sequence[Line], words: Vocabulary
) -> tuple[list[Change], list[str], list[str]]:
    """Quote the user for each reference or amount that no item holds.

    Returns the quotations, the values that they restore, and every reference that the user gave.
    """
    held = {key for text in kept for value in values.find(text, words) for key in value.keys}
    held |= {part.lower() for text in kept for part in re.findall(r"(?<=_)\d+", text)}
    quotes: list[tuple[Change, set[str]]] = []
    restored, given, asked = list[str](), list[str](), ""
    for line in lines:
        if line.role == "assistant":
            asked = line.text[-1000:]
        if line.role != "user":
            continue
        most, corrects = len(restored) + _MOST_RESTORED, CORRECTS.search(line.text[:300])
        recent = [q for q in quotes[-2 * _MOST_RESTORED :] if q[0]["turns"][0] >= line.turn - 2]
        labels = list({label.lower(): label for label in _LABEL.findall(asked)}.values())
        for sentence in sentences(prose(plain(line.text))):
            ids = dict.fromkeys(values.references(sentence, asked))
            given += ids
            if len(restored) >= most:
                continue
            found = [v for v in values.find(sentence, words) if v.text in ids or v.kind == "amount"]
            if corrects and found:
                # A correction closes the one quote that it can be a correction of.
                shapes = {_shape(value.text) for value in found}
                earlier = [change for change, own in recent if own <= shapes]
                if len(earlier) == 1 and all(v.text not in earlier[0]["text"] for v in found):
                    earlier[0]["closed"] = True
            for value in found:
                if value.key in held or len(restored) >= most:
                    continue
                quoted = _around(sentence, value.text)
                inside = values.find(quoted, words)
                bare = len(labels) == 1 and len(found) == 1 and not _LABEL.search(quoted)
                about = f", asked for the {labels[0]}" if bare and ids else ""
                change = _change(f'{speaker_of(line)}{about}: "{quoted}"', line)
                shapes = {_shape(v.text) for v in inside if v.text in ids or v.kind == "amount"}
                quotes.append((change, shapes))
                held.update(v.key for v in [value, *inside])
                restored.append(value.text)
    return [change for change, _ in quotes], restored, given


def missed_corrections(kept: Sequence[str], lines: Sequence[Line]) -> list[Change]:
    """A missed correction leaves a wrong item standing alone, so quote it beside that item."""
    noted, quotes = {word for text in kept for word in terms(text)}, []
    for line in lines:
        for sentence in sentences(prose(line.text[:600])) if line.role == "user" else []:
            cue = CORRECTS.search(sentence)
            words = set(terms(CORRECTS.sub("", sentence))) - {"sorri"}
            if cue and not is_question(sentence) and len(words - noted) > len(words) / 3:
                quotes.append(_change(f'{speaker_of(line)}: "{_around(sentence, cue[0])}"', line))
    return quotes
