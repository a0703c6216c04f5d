"""Reads a thread for a text: which messages hold it, and which notes were made from those."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from typing_extensions import TypedDict

from longthread.erasing.eraser import SUMMARIES, Eraser
from longthread.erasing.zones import Zone, is_message
from longthread.memory.summary.hiding import ASKED
from longthread.memory.summary.markdown import FORGOTTEN, Item, parse
from longthread.memory.text.messages import MEDIA, role_of, text_of
from longthread.memory.text.phrase import MARK, Phrase, letters, marked
from longthread.memory.text.words import terms

_AROUND = 120  # characters shown on each side of a match
_LONGEST_NAME = 300
# These only repeat a message or a note, which is shown once.
_REPEATS = {*SUMMARIES, "text", "replaces", "description", "given", "content", "messages"}


class Match(TypedDict):
    where: str
    turn: int | None
    text: str


@dataclass
class _Note:
    turns: set[int] = field(default_factory=set)  # that it cites
    ids: set[str] = field(default_factory=set)  # of the messages that it was drafted from
    is_item: bool = False
    hides: bool = False  # it is the subject of a request to forget


@dataclass(frozen=True)
class Said:
    before: BaseMessage
    after: BaseMessage

    @cached_property
    def lost(self) -> set[str]:
        """The terms that only the erased text has."""
        return set(terms(text_of(self.before))) - set(terms(text_of(self.after)))


def _said_in(item: Item) -> str:
    """Under Forgotten, a line begins with what it is, or with where it came from."""
    return item.text.partition(": ")[2] or item.text if item.section == FORGOTTEN else item.text


class Survey(Eraser):
    """Walk all of a thread with it. It changes nothing."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase)
        self.said: dict[tuple[str | None, str], Said] = {}
        self.has_attachments, self.in_structure = False, set[str]()
        self._plain, self._turns = Eraser(phrase), dict[str | None, int]()
        self._turn_terms: dict[int, list[set[str]]] = {}
        self._found: dict[str, _Note] = {}
        self._items: dict[str, Item] = {}
        self._summaries, self._given, self._others = set[int](), set[str](), dict[str, str]()

    def number(self, messages: Iterable[BaseMessage], turn: int) -> int:
        """Tell it the turns of the messages that follow `turn`. Returns the last."""
        for message in messages:
            if message.id in self._turns:  # it is folded, and still in the state
                turn = max(turn, self._turns[message.id])
                continue
            turn += message.type == "human"
            self._turns[message.id] = turn
            if own := set(terms(self._plain.edit(text_of(message), "", Zone.MESSAGE))):
                self._turn_terms.setdefault(turn, []).append(own)
        return turn

    def _add(
        self, text: str, turns: Iterable[int], ids: Iterable[str], section: str | None
    ) -> None:
        note = self._found.setdefault(text, _Note())
        note.turns.update(turns)
        note.ids.update(ids)
        note.is_item |= section is not None
        note.hides |= section == FORGOTTEN

    def visit(self, value: Any, own: Mapping[Any, Any], zone: Zone) -> None:
        self.has_attachments |= zone is Zone.MESSAGE and str(own.get("type")) in MEDIA
        if is_message(value) and (after := self._plain.walk(value, zone)) is not value:
            with suppress(ValueError, KeyError, NotImplementedError):  # input that was refused
                said = Said(*convert_to_messages([value, after]))
                self.said[said.before.id, text_of(said.before)] = said
        if zone is Zone.MEMORY and "changes" in own and "repairs" in own:  # a draft or a chapter
            ids = own.get("folds") or [message.get("id") for message in own.get("messages", [])]
            for change in own["changes"]:
                self._add(change["text"], change["turns"], ids, change["section"])
            for remark in [*own["repairs"], *own.get("problems", [])]:
                self._add(remark, [], ids, None)
            self._given.update(own.get("given", []))

    def skip(self, name: str, value: Any) -> None:
        if isinstance(value, str) and len(value) <= _LONGEST_NAME and self.phrase.is_all_of(value):
            self.in_structure.add(name)

    def edit_parts(self, texts: list[str]) -> list[str]:
        return texts

    def edit(self, text: str, key: str, zone: Zone) -> str:
        if key in SUMMARIES and zone is not Zone.MESSAGE and hash(text) not in self._summaries:
            self._summaries.add(hash(text))
            for item in parse(text):
                self._given.update(item.earlier)
                if item.text and not item.earlier and item.raw not in self._items:
                    self._items[item.raw] = item
                    hides = item.text.startswith(ASKED)
                    self._add(_said_in(item), item.turns, [], FORGOTTEN * hides)
        if zone is not Zone.MESSAGE and self._plain.edit(text, key, zone) != text:
            self._others.setdefault(text, key)
        return text

    def _is_still_said(self, words: set[str]) -> bool:
        return any(words <= own for turn in self._turn_terms.values() for own in turn)

    def _restates(self, rest: str, note: _Note, sources: list[Said]) -> bool:
        """Whether a note still tells of the erased text, once its very words are gone."""
        words = set(terms(rest.replace(MARK, "")))
        if len(self.phrase.terms) > 1 and self.phrase.terms <= words and self.said:
            return True
        if any(said.lost & words for said in sources):
            return True
        # In other words altogether: nothing else in the turns that it cites accounts for it.
        remaining = [own for turn in note.turns for own in self._turn_terms.get(turn, [])]
        unexplained = bool(words and remaining) and all(map(words.isdisjoint, remaining))
        return bool(sources) and unexplained and MARK not in rest

    @cached_property
    def _places(self) -> dict[object, list[Said]]:
        """The messages that hold the text, by their ids and by their turns."""
        places: dict[object, list[Said]] = {}
        for (id_, _), said in self.said.items():
            for place in filter(None, (id_, self._turns.get(id_))):
                places.setdefault(place, []).append(said)
        return places

    def _sources(self, note: _Note) -> list[Said]:
        """On a branch that was left before it folded, only a draft's ids place a note."""
        ids = [id_ for id_ in note.ids if not (note.turns and id_ in self._turns)]
        return [said for place in [*note.turns, *ids] for said in self._places.get(place, [])]

    def eraser(self, earlier: Eraser | None = None) -> Eraser:
        """For all that was found, now or `earlier`."""
        said = [*(text for _, text in self.said), *(earlier.sources if earlier else [])]
        source, notes = " ".join(map(letters, said)), dict(earlier.notes if earlier else {})
        for text, note in self._found.items():
            if note.hides and self._is_still_said(set(terms(text))):
                continue  # it has other lines to hide
            sources = self._sources(note)
            cut = [*self.phrase.fragments(text, source)] if sources else []
            rest = marked(text, [*self.phrase.spans(text), *cut])
            if parts := [(0, len(text))] if self._restates(rest, note, sources) else cut:
                notes[text] = parts
        # The summary keeps ids apart from their notes. One goes if no message has it any more.
        lost = set().union(*(each.lost for each in self.said.values()))
        for value, own in [(value, set(terms(value))) for value in self._given]:
            if own & lost and not self._is_still_said(own):
                notes[value] = [(0, len(value))]
        for raw, item in self._items.items():
            if _said_in(item) in notes and item.text not in raw:  # an editor has wrapped it
                notes[raw] = [(0, len(raw))]
        return Eraser(self.phrase, said, notes)

    def _excerpt(self, text: str) -> str:
        start, end = next(iter(self.phrase.spans(text)), (0, 0))
        start, end = max(start - _AROUND, 0), end + _AROUND
        return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))

    def matches(self, eraser: Eraser) -> list[Match]:
        """Each message, note and other text once, however many copies there are of it."""
        named = {text for id_, text in self.said if id_}  # a run's input has no ids yet
        found = [
            Match(where=f"{role_of(said.before)} message", turn=self._turns.get(id_), text=text)
            for (id_, text), said in self.said.items()
            if id_ or text not in named
        ]
        found += [
            Match(where="note", turn=min(note.turns, default=None), text=text)
            for text, note in self._found.items()
            if note.is_item and eraser.edit(text, "", Zone.MEMORY) != text
        ]
        found.sort(key=lambda match: (match["turn"] is None, match["turn"] or 0))
        others = [Match(where=key, turn=None, text=text) for text, key in self._others.items()]
        found += [match for match in others if not found or match["where"] not in _REPEATS]
        return [{**match, "text": self._excerpt(match["text"])} for match in found]

    def reworded(self) -> list[int]:
        """The turns in which another message has most of the text's words."""
        wanted = self.phrase.terms
        return sorted(
            turn
            for turn, messages in self._turn_terms.items()
            if any(len(wanted & own) >= max(2, len(wanted) * 2 / 3) for own in messages)
        )
