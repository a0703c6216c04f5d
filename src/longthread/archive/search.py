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
from longthread.memory.summary.cues import asks_to_forget
from longthread.memory.summary.hiding import Hidden, Subject
from longthread.memory.text.messages import Line
from longthread.models.embeddings import LOCAL, embed_again, embedder

# Until they are folded, longer and older messages go by keyword: embedding would hold up the reply.
_EMBEDDED_PIECES, _EMBEDDED_MESSAGES = 4, 16
# Of the way from unrelated to identical. It errs towards hiding, which shows and can be undone.
_SAME_SUBJECT = 0.45
# Models differ in the cosine that they give to unrelated texts, from about 0 to over 0.7.
_UNRELATED = ["The kettle is on the shelf.", "Granite forms slowly.", "Trains leave on the hour."]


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

    def about(self, subject: Subject, text: str, *, english: bool) -> list[Line]:
        """The user's lines that have the subject's words, or the meaning of `text`.

        Where there is no meaning to go by and only the request is found, half of the words will do.
        """
        # To the default model, any two texts in another language are alike.
        understood = english or embedder().name != LOCAL
        vectors, lines = embed_again([text, *_UNRELATED]) if understood else None, self.index.lines
        cosines = self.index.similarities(None if vectors is None else vectors[0])[0]
        floor = 0.0 if vectors is None else max(float((vectors[1:] @ vectors[0]).min()), 0)
        least = floor + _SAME_SUBJECT * (1 - floor)
        said = [(x, cosine) for x, cosine in zip(lines, cosines, strict=True) if x.role == "user"]
        found = [line for line, cosine in said if cosine >= least or subject.is_in(line.text)]
        if vectors is None and all(asks_to_forget(line.text) for line in found):
            return [line for line, _ in said if subject.is_half_in(line.text)]
        return found
