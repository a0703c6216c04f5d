"""JSON whose objects know their place, so that a field of the wrong kind is a clear error."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from longthread.cli.formats.rows import Place, Source, quoted

_GAP = re.compile(r"[\s\ufeff]*")


class Node(dict[str, Any]):
    __slots__ = ("closed", "source")
    source: Source
    closed: int

    @property
    def place(self) -> Place:
        return Place(self.source, closed=self.closed)

    def _typed(self, key: str, kind: Any, named: str) -> Any:
        if (value := self.get(key)) is None or isinstance(value, kind):
            return value
        raise self.place.problem(f"{key} must be {named}")

    def text(self, *keys: str) -> str:
        """The first of these fields that holds any."""
        values = (self._typed(key, str | int | float, "text") for key in keys)
        found = next((value for value in values if value not in (None, "")), "")
        return found if isinstance(found, str) else str(found).removesuffix(".0")

    def needed(self, *keys: str) -> str:
        if text := self.text(*keys):
            return text
        raise self.place.problem(f"{keys[0]} is missing")

    def flag(self, key: str) -> bool | None:
        value: bool | None = self._typed(key, bool, "true or false")
        return value

    def child(self, key: str) -> "Node":
        """Empty, if it is missing."""
        if (child := self._typed(key, Node, "an object")) is None:
            child = Node()
            child.source, child.closed = self.source, self.closed
        found: Node = child
        return found

    def list_of(self, key: str) -> list[Any]:
        return self._typed(key, list, "a list") or []

    def children(self, key: str) -> list["Node"]:
        if not all(isinstance(item, Node) for item in self.list_of(key)):
            raise self.place.problem(f"{key} must be a list of objects")
        return self.list_of(key)

    def first(self, key: str) -> Mapping[str, Any]:
        """The first object of a list, to tell a format by. It raises nothing."""
        items = self.get(key)
        return items[0] if isinstance(items, list) and items and isinstance(items[0], Node) else {}

    def require(self, *keys: str) -> None:
        """One of the fields, without which this is not what the rest of its file is."""
        if self.keys().isdisjoint(keys):
            raise self.place.problem(f"{keys[0]} is missing")


@dataclass
class Document:
    source: Source
    items: list[Any]


def values(source: Source) -> list[Any]:
    """One value, or one on each line."""
    text, numbers, found = source.text, count(1), []

    def node(pairs: list[tuple[str, Any]]) -> Node:
        made = Node(pairs)
        made.source, made.closed = source, next(numbers)
        if len(made) < len(pairs):
            keys = (
                key for (key, _), kept in zip(pairs, [*made, None], strict=False) if key != kept
            )
            raise made.place.problem(f"two fields are called {quoted(next(keys))}")
        return made

    decoder, at = json.JSONDecoder(object_pairs_hook=node), 0
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise source.problem(error.lineno, f"this is not JSON ({error.msg})") from None
        except (RecursionError, ValueError) as error:
            if type(error) not in (RecursionError, ValueError):
                raise
            cause = "the JSON is nested too deeply, or has too long a number"
            raise source.problem(text.count("\n", 0, at) + 1, cause) from None
        if not isinstance(value, list | Node):
            raise source.problem(text.count("\n", 0, at) + 1, "expected an object or a list")
        found.append(value)
    return found


def objects(document: Document) -> list[Node]:
    place = Place(document.source)
    for item in document.items:
        if not isinstance(item, Node):
            raise place.problem(f"expected an object here or next, and found {quoted(item)}")
        place = item.place
    return document.items


def branch(parents: Mapping[str, str], leaf: str, place: Place) -> list[str]:
    """The ids from a tree's root down to `leaf`."""
    path: dict[str, None] = {}
    while leaf in parents:
        if leaf in path:
            raise place.problem(f"the message {quoted(leaf)} is its own ancestor")
        path[leaf], leaf = None, parents[leaf]
    return [*path][::-1]
