"""Reads across threads: what a run may know of its user's others, and search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
from langgraph.store.base import BaseStore

from longthread.archive import catalogue, sharing, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import Archive
from longthread.archive.sketches import Whole, nearest, whole_of
from longthread.errors import InputError
from longthread.memory.recall.corrections import Correction, marker
from longthread.memory.recall.index import Index
from longthread.memory.recall.query import Query, for_search
from longthread.memory.summary import standing
from longthread.memory.summary.hiding import Hidden, Subject, without
from longthread.memory.text.messages import Line
from longthread.models.embeddings import embed_again

_RECALLED_THREADS, _RECALLED_LINES = 20, 10_000
_SEARCHED_THREADS, _SEARCHED_LINES = 50, 50_000
MOST_FOUND = 100
_QUERY_CHARACTERS = 1000
_ALIKE = 0.35  # the cosine at which a line is found with none of the words
_NO_TURN = 2**31


@dataclass(frozen=True)
class Others:
    """The user's other threads, if the run may read them."""

    archive: Archive
    choose: catalogue.Choose | None = None
    notes: Sequence[standing.Note] = ()
    forgotten: Sequence[Subject] = ()
    outdated: set[str] = field(default_factory=set)  # the keys of notes that hold no longer

    @classmethod
    def of(cls, archive: Archive, user: str) -> "Others":
        about = threads.describe(archive)
        if user == threads.NOBODY or not about or threads.user_in(about) != user:
            return cls(archive)

        choose = catalogue.current(archive.store, Scope(user=user), archive.thread_id)
        found = choose(lambda every: [s for s in every if s.notes or s.retired or s.forgotten])
        own = sharing.stored(archive)
        changes = [*(sketch.retired for sketch in found), own["retired"] if own else {}]
        retired = dict(sorted(pair for each in changes for pair in each.items()))
        notes = [note for sketch in found for note in sketch.notes]
        noted = [*((note.key, note.at) for note in notes), *(own["noted"] if own else {}).items()]
        outdated = {key for key, at in dict(sorted(noted)).items() if at < retired.get(key, "")}
        forgotten = [subject for sketch in found for subject in sketch.forgotten]
        held = [
            note
            for note in standing.in_force(notes, outdated)
            if not any(note.at[:10] <= x.day and x.is_in(note.text) for x in forgotten)
        ]
        return cls(archive, choose, held, forgotten, outdated)

    def summary(self, own: str, *, dated: bool = False) -> str:
        """The thread's own, with the user's Standing notes from the rest."""
        hidden = Hidden.of(own)
        notes = [note for note in self.notes if not hidden.mentioned_in(note.text)]
        return standing.joined(without(own, self.forgotten), notes, self.outdated, dated=dated)

    def near(self, query: Query, own: str) -> tuple[list[Index], Callable[[Line], Line]]:
        """The likeliest threads, oldest first, and what marks or hides a line of theirs."""
        pick = partial(nearest, query, _RECALLED_THREADS, _RECALLED_LINES)
        store, found = self.archive.store, self.choose(pick) if self.choose else []
        found.sort(key=lambda sketch: sketch.entry.get("since", ""))
        wholes = {sketch.id: whole_of(store, sketch) for sketch in found}
        forgotten = [*self.forgotten, *(Subject(x.words) for x in Hidden.of(own).subjects)]
        joined = self.summary(own) if wholes else own

        @cache
        def marker_of(name: str) -> Callable[[Line], Line]:
            summary = wholes[name].summary
            stale = [
                i for i in sharing.standing_in(summary) if standing.key_of(i.text) in self.outdated
            ]
            later = [Correction(item.text, "", item.turns, _NO_TURN) for item in stale]
            hidden = Hidden.of(summary, forgotten)
            return marker([*wholes[name].corrections, *later], joined, hidden)

        indexes = [whole.index for whole in wholes.values() if whole.index.lines]
        indexes.sort(key=lambda index: index.lines[0].day)
        return indexes, lambda line: marker_of(line.thread)(line)


def _scores(index: Index, query: Query) -> Any:
    """The share of the words that a line has, by their rarity, and its likeness."""
    by_word, rarities, phrases = index.keyword_scores(list(query.weights))
    covered = rarities @ (by_word > 0) / max(float(rarities.sum()), 1e-6)
    cosines = np.nan_to_num(index.similarities(query.vector)[0])
    return (covered + 0.1 * (phrases > 0) + cosines) * ((covered > 0) | (cosines >= _ALIKE))


def search(store: BaseStore, scope: Scope, text: str, limit: int = 20) -> list[dict[str, Any]]:
    """The best line of each message that matches, best first."""
    if not text.strip() or len(text) > _QUERY_CHARACTERS:
        raise InputError(f"Search for some text, of at most {_QUERY_CHARACTERS:,} characters.")
    if not 1 <= limit <= MOST_FOUND:
        raise InputError(f"limit must be from 1 to {MOST_FOUND}.")
    query, most = for_search(text, embed_again, date.today()), max(limit, _SEARCHED_THREADS)
    found = catalogue.current(store, scope)(partial(nearest, query, most, _SEARCHED_LINES))
    wholes: dict[str, Whole] = {sketch.id: whole_of(store, sketch) for sketch in found}
    titles = {sketch.id: sketch.entry.get("title", "") for sketch in found}
    index, lines = Index.join([whole.index for whole in wholes.values()]), dict[str, Line]()
    scores = _scores(index, query) if index.lines else np.zeros(0)
    hidden = cache(lambda name: Hidden.of(wholes[name].summary))
    for at in np.argsort(-scores, kind="stable")[: int((scores > 0).sum())]:
        line = hidden(index.lines[at].thread).line(index.lines[at])
        if line.text:
            lines.setdefault(line.id, replace(line, text=line.text.strip()))
        if len(lines) == limit:
            break
    fields = ("turn", "day", "role", "speaker", "text")
    return [
        {"thread_id": x.thread, "title": titles[x.thread], **{f: getattr(x, f) for f in fields}}
        for x in lines.values()
    ]
