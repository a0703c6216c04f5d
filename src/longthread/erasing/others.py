"""The owner's other threads, whose checkpoints hold what they recalled from this one."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.erasing.eraser import Eraser
from longthread.erasing.thread import Thread
from longthread.erasing.walking import Zone
from longthread.memory.text.messages import text_of
from longthread.runtime.locks import one_writer_sync
from longthread.state import NESTED
from longthread.storage.rewriting import Edit


def used_since(thread: Thread, since: str = "") -> list[str]:
    """By default, since this thread began."""
    about = threads.describe(thread.archive) or {"owner": threads.NOBODY}
    if about["owner"] == threads.NOBODY:
        return []
    since = (since or about.get("since", ""))[:19]  # to the second, in UTC
    entries = threads.entries(thread.archive.store, about["owner"])
    return [
        e["thread_id"] for e in entries if e["updated_at"] >= since and e["thread_id"] != thread.id
    ]


def _recalled(eraser: Eraser, said: list[bool], *, dry_run: bool) -> Edit:
    def line(shown: Any) -> Any:
        # Its own lines show its own messages, which stay.
        is_own = not shown.get("thread") and shown.get("role") != "summary"
        return shown if is_own or dry_run else eraser.walk(shown, Zone.CUT)

    def edit(channel: str, value: Any) -> Any:
        if channel == "recalled" and isinstance(value, list):
            lines = [line(shown) if isinstance(shown, Mapping) else shown for shown in value]
            return value if lines == value else lines
        if channel == NESTED and "recalled" in (value or {}):
            lines = edit("recalled", value["recalled"])
            return value if lines is value["recalled"] else {**value, "recalled": lines}
        if channel == "messages" and isinstance(value, list) and not said:
            texts = (text_of(message) for message in value if hasattr(message, "content"))
            said.extend([True] * any(eraser.edit(t, "", Zone.MESSAGE) != t for t in texts))
        return value

    return edit


def rewrite(thread: Thread, eraser: Eraser, ids: list[str], *, dry_run: bool) -> list[str]:
    """Returns those of the threads whose own messages hold the text."""
    holding = []
    for thread_id in ids:
        said, archive = list[bool](), Archive(thread.archive.store, thread_id)
        with nullcontext() if dry_run else one_writer_sync(thread.saver, thread_id):
            thread.rewrite_checkpoints(_recalled(eraser, said, dry_run=dry_run), thread_id)
        folded = [chapter["messages"] for chapter in archive.read_all("chapters").values()]
        if said or eraser.walk(folded, Zone.MESSAGE) is not folded:
            holding.append(thread_id)
    return holding
