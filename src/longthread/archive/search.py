"""Searches a thread: its chapters, and the messages that are not yet folded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

from longthread.archive.chapters import Archive, Chapter
from longthread.archive.indexes import folded_in
from longthread.memory.recall.corrections import by_person, marker
from longthread.memory.recall.index import Index
from longthread.memory.recall.pieces import pieces
from longthread.memory.text.messages import Line
from longthread.models.embeddings import embed_again

# Until they are folded, longer and older messages go by keyword: embedding would hold up the reply.
_EMBEDDED_PIECES, _EMBEDDED_MESSAGES = 4, 16


@dataclass(frozen=True)
class Searchable:
    index: Index
    mark: Callable[[Line], Line]  # labels a line that was corrected since

    @classmethod
    def of(
        cls,
        archive: Archive,
        head: Chapter | None,
        summary: str,
        unfolded: Sequence[Line],
        zone: tzinfo | None,
        shared: Sequence[Line] = (),
        shown_in_part: int = 0,
    ) -> Self:
        """The last few `unfolded` lines may be `shown_in_part` anyway, and go by keyword too."""
        folded = folded_in(archive, head["id"] if head else "", zone)
        parts = [Index.of(list(shared), embed_again), folded.index]
        for n, line in enumerate(unfolded):
            own = pieces([line])
            quick = (
                len(own) <= _EMBEDDED_PIECES
                and shown_in_part < len(unfolded) - n <= _EMBEDDED_MESSAGES
            )
            parts.append(Index.of(own, embed_again if quick else None))
        edits = by_person(head["summary_after"], summary, head["end"]["turns"]) if head else []
        return cls(Index.join(parts), marker([*folded.corrections, *edits], summary))
