"""Decides what becomes of each note: kept, attributed, put in the user's words, or dropped."""

import re
from collections.abc import Sequence

from longthread.memory.summary import authority, quoting
from longthread.memory.summary.answers import Answer
from longthread.memory.summary.items import Change
from longthread.memory.summary.ledger import Ledger
from longthread.memory.summary.markdown import (
    ACTIONS,
    DEADLINES,
    FACTS,
    OPEN_SECTIONS,
    STANDING,
    Item,
    attributed,
    unattributed,
)
from longthread.memory.summary.profile import Profile
from longthread.memory.summary.sources import (
    Sentence,
    Sources,
    Trace,
    gist,
    speaker_of,
    user_language,
)
from longthread.memory.text import values
from longthread.memory.text.language import likely_languages
from longthread.memory.text.messages import Line
from longthread.memory.text.vocabulary import Vocabulary, vocabulary
from longthread.memory.text.words import overlap

_PENDING = re.compile(
    r"\b(?:will|to be|needs? to|must|should|pending|still|yet|(?:a)?wait\w*|due|by|before)\b",
    re.IGNORECASE,
)
_PLAIN = (FACTS, "Decisions", "People and things")


def _vocabulary(changes: Sequence[Change], lines: Sequence[Line]) -> Vocabulary:
    said = [line.text[:500] for line in lines if line.role == "user"]
    found = likely_languages(" ".join([*said, *(change["text"] for change in changes)]))
    # People change language, so a message that is clearly in another counts too.
    for text in [*said[-20:], *(change["text"] for change in changes[-20:])]:
        found |= likely_languages(text, 0.7)
    return vocabulary(frozenset(found))


class Checker:
    """`ledger` ends with the changes that may be committed."""

    def __init__(
        self, changes: Sequence[Change], items: list[Item], lines: Sequence[Line], profile: Profile
    ) -> None:
        self.profile, self.language = profile, user_language(lines)
        self.words = _vocabulary(changes, lines)
        self.ledger, self.sources = Ledger(items), Sources(lines, items, self.words)
        asked = [line.question for line in lines if isinstance(line, Answer)]
        spoken = [(f"{line.speaker}\n{line.text}", line.day) for line in [*asked, *lines]]
        self.said = values.Said([*(item.text for item in items), *spoken], self.words)
        traces = (self.sources.trace(change["text"], change["turns"]) for change in changes)
        self.noted = {trace.user.message for trace in traces if trace.user}
        self.problems: list[str] = []
        # A later batch points at an earlier one's note as the model wrote it.
        self.renamed: dict[str, str] = {}

    def check(self, change: Change) -> None:
        ledger, text = self.ledger, change["text"]
        old = ledger.current.get(self.renamed.get(change["replaces"], change["replaces"]))
        if not old and change["closed"]:
            old = ledger.task_like(text)
        if old and not self._points_well(old, change):
            ledger.repairs.append(f"Kept an item that its replacement does not match: {old.text}")
            old = None
        since = max(old.turns, default=0) if old else 0
        trace = self.sources.trace(unattributed(text), change["turns"], since)
        twin = ledger.twin(change)
        if twin and old in (None, twin) and change["section"] in (twin.section, *_PLAIN):
            self._repeat(change, twin, trace)
        elif invented := self.said.lacks(text):
            self._invented(change, old, trace, ", ".join(value.text for value in invented))
        elif change["section"] == STANDING or (old and old.section == STANDING):
            self._standing(change, old, trace)
        else:
            self._ordinary(change, old, trace)

    def _points_well(self, old: Item, new: Change) -> bool:
        profile = self.profile
        likeness = profile.likeness_to_close if new["closed"] else profile.likeness_to_replace
        if overlap(unattributed(old.text), new["text"]) < likeness:
            return False
        before, after = set(values.references(old.text)), set(values.references(new["text"]))
        said = (m.line.text[:600] for m in self.sources.of(new["turns"]) if m.line.role == "user")
        corrected = bool(after - before) and any(map(quoting.CORRECTS.search, said))
        return profile.trusts_id_changes or before <= after or corrected

    def _repeat(self, change: Change, twin: Item, trace: Trace) -> None:
        """Said again by the user, an item is the latest word again: on, then off, then on."""
        self.ledger.repairs.append(f"Dropped a repeat: {change['text']}")
        self.renamed[change["text"]] = twin.text
        user = trace.user
        if not (user and twin.generated and not twin.closed and not user.asks):
            return
        if user.line.turn > max(twin.turns) and trace.own == trace.words:
            again: Change = {**change, "section": twin.section, "turns": [user.line.turn]}
            self.ledger.add({**again, "text": unattributed(twin.text), "replaces": twin.text})

    def _invented(self, change: Change, old: Item | None, trace: Trace, names: str) -> None:
        """The note may yet be true in a way that code cannot follow, so its source is quoted."""
        text, ledger = change["text"], self.ledger
        self.problems.append(f"nobody said {names}")
        ledger.repairs.append(f"Dropped an item: nobody said {names} ({text})")
        source = trace.user
        if (claim := authority.claimant(text, trace)) and not (source and not source.asks):
            source = claim
        if not source:
            spare = [m for m in trace.users if m not in self.noted and gist(m.line.text[:500])]
            for message in spare[-4:]:
                self._quote(quoting.quotation(message.line.text, message.line, text))
                self.noted.add(message)
            return
        quote = quoting.quotation(source.text, source.line, text)
        rest = {word for word in trace.words - gist(names) if not word[0].isdigit()}
        if source is trace.user and not source.asks and 2 * len(rest & trace.own) >= len(rest):
            standing = STANDING in (change["section"], old.section if old else "")
            if not standing or authority.footing(text, old, trace, self.noted).holds:
                quote["section"] = FACTS if change["closed"] else change["section"]
                quote["replaces"] = old.text if old else ""
        if quote["section"] == DEADLINES and source.line.day:
            quote["text"] += f" (said {source.line.day})"
        self.renamed[text] = self._quote(quote)

    def _quote(self, quote: Change) -> str:
        if not self.ledger.twin(quote):
            self.ledger.repairs.append(f"Quoted turn {quote['turns'][0]} instead")
        return self.ledger.add(quote)

    def _attributed(self, text: str, source: Line) -> str:
        """A quotation names its speaker already, even where it holds another's question."""
        return attributed(text, speaker_of(source)) if self.profile.writes_notes else text

    def _standing(self, change: Change, old: Item | None, trace: Trace) -> None:
        text, ledger = change["text"], self.ledger
        wish = old if old and old.section == STANDING else None
        trace.others += self.sources.hearsay(trace.words)
        footing = authority.footing(unattributed(text), wish, trace, self.noted)
        replaces = old.text if old else ""
        if footing.holds and text == unattributed(text):
            section = change["section"] if change["closed"] else STANDING
            self.renamed[text] = ledger.add({**change, "section": section, "replaces": replaces})
            return
        ledger.repairs.append(f"Filed as a fact, since the user did not say it so: {text}")
        for said in footing.stand_ins:
            words = said.text if isinstance(said, Sentence) else said.line.text
            quote = quoting.quotation(words, said.line, text, STANDING)
            # With a source elsewhere and no word in common, the user may have changed nothing.
            if trace.user or not footing.source:
                quote["replaces"], replaces = replaces, ""
            self.renamed[text] = self._quote(quote)
        if footing.related:
            quote = quoting.quotation(footing.related.text, footing.related.line, text)
            self._quote({**quote, "important": True})
        if footing.source:
            text = self._attributed(text, footing.source.line)
        ledger.add(
            Change(section=FACTS, text=text, turns=change["turns"], replaces="", closed=False)
        )

    def _ordinary(self, change: Change, old: Item | None, trace: Trace) -> None:
        text, section, closed = change["text"], change["section"], change["closed"]
        claim = authority.claimant(text, trace)
        by = authority.changed_by(old, text, trace) if old else ""
        # Getting on with what the user asked for overrides nothing.
        progress = by == "other" and old and (closed or old.section == ACTIONS)
        if by == "user" and not (claim and claim.line.role == "tool"):
            claim = None
        elif by in ("swap", "other") and old and not old.source and not progress:
            self.ledger.repairs.append(f"Kept the user's word over a reply or a tool: {old.text}")
            old, claim = None, claim or next(iter(trace.others), None)
        # Open items outlast all others, so a doubtful one must sound as if it were open.
        doubted = not self.profile.trusts_open_tasks and self.language == "English"
        if doubted and section in OPEN_SECTIONS and not closed and not _PENDING.search(text):
            section = FACTS
        if old and not closed and not values.references(text):
            lost = values.references(old.text)
            text += f" ({', '.join(lost)})" if lost else ""
        if section == DEADLINES:
            text = quoting.as_said(text, self.sources.of(change["turns"]))
        if claim and not (closed and section == ACTIONS):
            text = self._attributed(text, claim.line)
        checked: Change = {**change, "section": section, "text": text}
        checked["replaces"] = old.text if old else ""
        if claim and claim.line.role == "tool":
            checked.pop("important", None)
        self.renamed[change["text"]] = self.ledger.add(checked)
