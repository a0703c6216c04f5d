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
from longthread.memory.summary.hiding import Hidden, Subject
from longthread.memory.text.messages import Line
from longthread.models.embeddings import embed_again

# Until they are folded, longer and older messages go by keyword: embedding would hold up the reply.
_EMBEDDED_PIECES, _EMBEDDED_MESSAGES = 4, 16
_SAME_SUBJECT = 0.45  # cosine. It errs towards hiding, which shows and can be undone.


@dataclass(frozen=True)
class Searchable:
    index: Index
    mark: Callable[[Line], Line]  # labels a line that was corrected since, and empties a hidden one

    @classmethod
    def of(
        cls,
        archive: Archive,
        head: Chapter | None,
        summary: str,
        unfolded: Sequence[Line],
        zone: tzinfo | None,
        shown_in_part: int = 0,
        forgotten: Sequence[Subject] = (),
    ) -> Self:
        """The last few `unfolded` lines may be `shown_in_part` anyway, and go by keyword too."""
        folded = folded_in(archive, head["id"] if head else "", zone)
        parts = [folded.index]
        for n, line in enumerate(unfolded):
            own = pieces([line])
            quick = (
                len(own) <= _EMBEDDED_PIECES
                and shown_in_part < len(unfolded) - n <= _EMBEDDED_MESSAGES
            )
            parts.append(Index.of(own, embed_again if quick else None))
        edits = by_person(head["summary_after"], summary, head["end"]["turns"]) if head else []
        mark = marker([*folded.corrections, *edits], summary, Hidden.of(summary, forgotten))
        return cls(Index.join(parts), mark)

    def after(self, others: Sequence[Index], mark: Callable[[Line], Line]) -> "Searchable":
        """With the lines of other threads, which have a `mark` of their own."""
        index = Index.join([*others, self.index])
        return Searchable(index, lambda line: (mark if line.thread else self.mark)(line))

    def about(self, subject: Subject, text: str) -> list[Line]:
        """The user's lines that have the subject's words, or the meaning of `text`."""
        vectors, lines = embed_again([text]), self.index.lines
        cosines = self.index.similarities(None if vectors is None else vectors[0])[0]
        said = [(x, cosine) for x, cosine in zip(lines, cosines, strict=True) if x.role == "user"]
        return [
            line for line, cosine in said if cosine >= _SAME_SUBJECT or subject.is_in(line.text)
        ]
