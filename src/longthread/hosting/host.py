"""What Longthread needs from a server, beyond what a caller of its API can do."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any

from langgraph.store.base import BaseStore
from starlette.authentication import AuthenticationBackend


@dataclass(frozen=True)
class ThreadRecord:
    """A server's own entry for a thread."""

    created_at: datetime
    owner: str
    graph: str


class Host(ABC):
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
    return _load("aegra" if "aegra_api" in sys.modules else "agent_server")
