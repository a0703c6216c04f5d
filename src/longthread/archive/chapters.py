"""A thread's chapters in the LangGraph store: one for each summary, changed only by erasure."""

import hashlib
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, cast

from langchain_core.messages import BaseMessage, messages_from_dict
from langgraph.store.base import BaseStore, Item, PutOp
from typing_extensions import TypedDict

from longthread.errors import NotFoundError, SetupError
from longthread.memory.summary.items import Change
from longthread.memory.usage import Spent, Usage, spent

ROOT = "longthread"
FORMAT = 1
EVERYTHING = min(sys.maxsize, 2**31 - 1)


class Position(TypedDict):
    """Running totals, up to the end of a chapter."""

    messages: int
    turns: int
    tokens: int


START = Position(messages=0, turns=0, tokens=0)


class Chapter(TypedDict):
    id: str
    number: int
    parent: str
    jump: str  # an older ancestor, so that any chapter is a few reads away
    start: Position
    end: Position
    messages: list[dict[str, Any]]
    sizes: list[int]  # in tokens, for each message
    summary_before: str
    summary_after: str
    changes: list[Change]
    given: list[str]  # the user's ids that the summary holds
    trigger: str
    model: str
    input_tokens: int
    output_tokens: int
    calls: NotRequired[list[Usage]]  # of the summary model
    spent: NotRequired[Spent]  # by the thread, up to the end of this chapter
    repairs: list[str]
    review: dict[str, str]
    created_at: str


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def label(name: str) -> str:
    """`name` as a part of a namespace, where dots and pattern characters are not safe."""
    return name if name.replace("-", "").isalnum() and name.isascii() else digest(name)


def dump_message(message: BaseMessage) -> dict[str, Any]:
    data = message.model_dump(mode="json", exclude_defaults=True, fallback=str)
    return {"type": message.type, **{key: v for key, v in data.items() if v or key == "content"}}


def messages_of(chapter: Chapter, part: slice = slice(None)) -> list[BaseMessage]:
    return messages_from_dict(
        [{"type": data["type"], "data": data} for data in chapter["messages"][part]]
    )


def calls_of(summary: Mapping[str, Any]) -> list[Usage]:
    """Of a draft or a chapter. One that lists no calls has their sums."""
    sums = Usage(calls=1, input=summary["input_tokens"], cached=0, output=summary["output_tokens"])
    return list(summary.get("calls", [sums]))


def seal(value: Mapping[str, Any]) -> dict[str, Any]:
    """Add the format version. PostgreSQL's JSON cannot hold NUL, so such a value goes as text."""
    text = json.dumps(value)
    return {"format": FORMAT, **({"json": text} if "\\u0000" in text else value)}


def unseal(item: Item) -> dict[str, Any]:
    if item.value.get("format") != FORMAT:
        raise SetupError(
            f"This thread is stored in format {item.value.get('format')}, and this Longthread "
            f"reads format {FORMAT}. Upgrade Longthread."
        )
    return dict(json.loads(item.value["json"])) if "json" in item.value else item.value


@dataclass(frozen=True)
class Archive:
    store: BaseStore
    thread_id: str
    scope: str = ""  # the nodes of parent graphs that this one runs inside

    def namespace(self, *kind: str) -> tuple[str, ...]:
        return (ROOT, "thread", label(self.thread_id), *kind)

    def read(self, kind: str, key: str) -> dict[str, Any] | None:
        item = self.store.get(self.namespace(kind), key)
        return unseal(item) if item else None

    def read_all(self, kind: str) -> dict[str, dict[str, Any]]:
        items = self.store.search(self.namespace(kind), limit=EVERYTHING)
        return {item.key: unseal(item) for item in items}

    def write(self, kind: str, key: str, value: Mapping[str, Any]) -> None:
        self.store.put(self.namespace(kind), key, seal(value), index=False)

    def revision(self) -> str:
        """Changes with each erasure, so that every process knows to drop what it remembers."""
        return str((self.read("erasing", "progress") or {}).get("revision", ""))

    def get(self, chapter_id: str) -> Chapter:
        if chapter := self.read("chapters", chapter_id):
            return cast(Chapter, chapter)
        raise NotFoundError(
            f"Chapter {chapter_id} is not in the store. Use the store that this thread was "
            "written with."
        )

    def head(self, chapter_id: str | None) -> Chapter | None:
        return self.get(chapter_id) if chapter_id else None

    def chain(self, chapter_id: str | None) -> list[Chapter]:
        """The chapter and its ancestors, oldest first. Other branches are left out."""
        stored = cast(dict[str, Chapter], self.read_all("chapters") if chapter_id else {})
        chain = []
        while chapter_id:
            chain.append(stored.get(chapter_id) or self.get(chapter_id))
            chapter_id = chain[-1]["parent"]
        return chain[::-1]

    def spent(self, head: Chapter | None) -> Spent | None:
        """The thread's totals. Chapters that hold none are added up."""
        found = head.get("spent") if head else None
        for chapter in self.chain(head["id"]) if head and not found else []:
            found = spent(
                found, chapter["start"]["tokens"], messages_of(chapter), calls_of(chapter)
            )
        return found

    def earliest(self, chapter: Chapter, wanted: Callable[[Chapter], bool]) -> Chapter:
        """The oldest ancestor that is `wanted`, where every later one is too."""
        while True:
            for older_id in dict.fromkeys((chapter["jump"], chapter["parent"])):
                if older_id and wanted(older := self.get(older_id)):
                    chapter = older
                    break
            else:
                return chapter

    def append(self, parent: Chapter | None, fields: Mapping[str, Any]) -> Chapter:
        """Write a chapter. Its id comes from its content, so a replay writes the same one."""
        number = parent["number"] + 1 if parent else 1
        target, jump = number & (number - 1), parent
        while jump and jump["number"] > target:
            jump = self.head(jump["jump"]) if target else None
        links = {"parent": parent["id"] if parent else "", "jump": jump["id"] if jump else ""}
        chapter = {**fields, **links, "number": number}
        chapter["id"] = f"{number:06d}-{digest({**chapter, 'created_at': ''})}"
        if self.read("chapters", chapter["id"]) is None:
            self.write("chapters", chapter["id"], chapter)
        return cast(Chapter, chapter)

    def copy_to(self, thread_id: str) -> None:
        target = Archive(self.store, thread_id)
        items = self.store.search(self.namespace(), limit=EVERYTHING)
        self.store.batch(
            [PutOp(target.namespace(i.namespace[-1]), i.key, i.value, index=False) for i in items]
        )

    def erase(self) -> None:
        while items := self.store.search(self.namespace(), limit=5000):
            self.store.batch([PutOp(item.namespace, item.key, None) for item in items])
