"""The graph and its reports, in this process or on a server, behind one interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from longthread.context import Context
from longthread.errors import InputError, NotFoundError, SetupError
from longthread.runtime import limits


@dataclass(frozen=True)
class Opened:
    """A thread with its own graph."""

    id: str
    graph: Any
    config: dict[str, Any]
    model: str  # as announced
    run_options: dict[str, Any] = field(default_factory=dict)
    takes_settings: bool = True


class TooMany(SetupError):
    """The server's limit on runs a minute."""

    def __init__(self, detail: str, seconds: int) -> None:
        super().__init__(f"The server answered 429: {detail}")
        self.seconds = seconds


def check_choice(chosen: str | None, own: str) -> None:
    if chosen and own and chosen != own:
        raise InputError(f"This thread belongs to the graph {own}, and not to {chosen}.")


class Backend(ABC):
    @abstractmethod
    async def open(self, thread_id: str) -> Opened: ...

    @abstractmethod
    async def edit(self, thread_id: str, **change: str) -> None:
        """Takes `pin`, `withdraw`, or a `summary` and the one that it `replaces`."""

    @abstractmethod
    async def entitle(self, thread_id: str, title: str) -> None: ...

    @abstractmethod
    async def settings(self) -> Context:
        """How a new thread is summarized."""

    @abstractmethod
    async def threads(self, limit: int) -> list[dict[str, str]]: ...

    @abstractmethod
    async def report(self, thread_id: str, kind: str, **options: Any) -> Any: ...

    @abstractmethod
    async def search(self, text: str, user_id: str, limit: int) -> list[dict[str, Any]]: ...

    @abstractmethod
    async def delete(self, thread_id: str) -> None: ...

    @abstractmethod
    async def erase_user(self, user: str) -> tuple[int, str]:
        """The number of threads, and what is left to others."""

    async def named(self, name: str) -> str:
        return str(uuid5(NAMESPACE_URL, f"longthread:{name}"))

    async def prune(self, idle_days: int) -> int:
        raise InputError("Run this on the database itself, without --url.")

    async def choose(self, thread: str | None, last: bool) -> str:
        """The id of the named thread, of the last one, or of a new one."""
        if thread:
            try:
                return str(UUID(thread))
            except ValueError:
                return await self.named(thread)
        if not last:
            return str(uuid4())
        if recent := await self.threads(limits.PAGE_SIZE):
            return recent[0]["thread_id"]
        raise NotFoundError('There is no thread yet. Start one: longthread ask "…"')

    async def messages(self, thread_id: str) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = []
        while True:
            options = {"start": len(entries), "limit": limits.PAGE_SIZE}
            page = await self.report(thread_id, "transcript", **options)
            entries += page["messages"]
            if len(entries) >= page["total"]:
                return entries

    async def audit(self, thread_id: str) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = await self.report(
            thread_id, "audit", limit=limits.PAGE_SIZE
        )
        while (first := next((e["number"] for e in entries if "number" in e), 1)) > 1:
            options = {"before": first, "limit": limits.PAGE_SIZE}
            entries[:0] = await self.report(thread_id, "audit", **options)
        return entries
