"""What Longthread needs from a server, beyond what a caller of its API can do."""

import sys
from abc import ABC, abstractmethod
from asyncio import AbstractEventLoop
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any

from langgraph.store.base import BaseStore
from starlette.authentication import AuthenticationBackend

from longthread.runtime.environment import is_dev_server


@dataclass(frozen=True)
class ThreadRecord:
    """A server's own entry for a thread."""

    created_at: datetime
    owner: str
    graph: str
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Erased:
    """A thread as it is in storage, after a text was erased from it."""

    at: datetime
    values: Any
    pauses: dict[str, Any]  # the value of each interrupt, by its id
    amend: Callable[[Any], dict[str, Any]]  # gives the server's metadata or config without the text


class Host(ABC):
    process = ""  # differs after a restart that may have lost records
    replay_seconds = 0  # for how long a deleted thread's streams can still be replayed

    @property
    def name(self) -> str:
        """The same for all the workers that share records."""
        return type(self).__name__

    @property
    def is_sure(self) -> bool:
        """Whether a record that this `process` had, and has no longer, was deleted."""
        return True

    @property
    def has_own_store(self) -> bool:
        """Whether nothing but this server can write to its store."""
        return False

    def takes(self, thread_id: str) -> bool:
        return True

    def caller(self) -> str:
        """The user of the request being served, where a graph's config does not name one."""
        return ""

    def forget_streams(self, thread_id: str) -> None:
        """Those of runs that are gone."""
        return None

    async def restore(self, thread_id: str, metadata: dict[str, Any]) -> None:
        raise NotImplementedError

    async def drop_user(self, is_user: Callable[[str], bool], before: datetime) -> list[str]:
        """Remove a user's crons. Returns the ids of their threads."""
        return []

    async def purge(self, thread_id: str, erased: Erased) -> list[str] | None:
        """Drop what the records of a thread and its runs hold from before an erasure.

        Returns a sentence for each copy that stays, or None if this must be done again later.
        """
        return [
            "This server keeps run inputs, the thread's values and metadata, and recent streams in "
            "tables that Longthread cannot edit. Delete the thread's runs and check its metadata. "
            "Its next run replaces the values."
        ]

    @abstractmethod
    async def drop(self, thread_id: str) -> None:
        """Remove the record of a thread, with its runs and crons."""

    @abstractmethod
    def loop(self) -> AbstractEventLoop | None:
        """None until the server has its storage and its graphs."""

    @abstractmethod
    async def store(self) -> BaseStore: ...

    @abstractmethod
    async def saver(self) -> Any: ...

    @abstractmethod
    def graph_ids(self) -> list[str]: ...

    @abstractmethod
    def graph(self, graph_id: str) -> AbstractAsyncContextManager[Any]: ...

    @abstractmethod
    def auth(self) -> AuthenticationBackend:
        """Whichever auth the server is configured with."""

    @abstractmethod
    async def records(self, thread_ids: Sequence[str]) -> dict[str, ThreadRecord]:
        """Those of the threads that the server has, whoever owns them."""


@cache
def _load(module: str) -> Host:
    host: Host = import_module(f"longthread.hosting.{module}").host
    return host


def current() -> Host:
    if "aegra_api" in sys.modules:
        return _load("aegra")
    return _load("dev" if is_dev_server() else "agent_server")


def surrounding() -> bool:
    """Whether a server is running, or starting, in this process."""
    return "aegra_api" in sys.modules or "langgraph_api.graph" in sys.modules


def running() -> Host | None:
    return current() if surrounding() and current().loop() else None
