"""The last prompt's recalled lines. The state holds their first words, and the store the rest."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from longthread.archive.chapters import Archive
from longthread.memory.text.messages import Line

Shown = dict[str, Any]
_PREVIEW = 80


def _previews(lines: Sequence[Shown]) -> list[Shown]:
    return [{**line, "text": line["text"][:_PREVIEW]} for line in lines]


def keep(archive: Archive, lines: Sequence[Line]) -> list[Shown]:
    """Returns what the state is to hold."""
    if (previews := _previews(shown := [line.shown() for line in lines])) != shown:
        with suppress(Exception):  # the reply must not be lost for the sake of showing these
            archive.write("recalled", "last", {"lines": shown})
    return previews


def whole(archive: Archive, previews: Sequence[Shown]) -> list[Shown]:
    """The likeliest first. Of an earlier checkpoint, only the previews are left."""
    kept = (archive.read("recalled", "last") or {}).get("lines", [])
    same = [(x["id"], x["text"][:20]) for x in kept] == [
        (x["id"], x["text"][:20]) for x in previews
    ]
    return sorted(kept if same else previews, key=lambda line: line.get("rank", 0))
