"""The graph and its reports, in this process or on a server, behind one interface."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

import httpx
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.store.base import PutOp
from langgraph_sdk.client import LangGraphClient
from pydantic import ValidationError

from longthread.archive import threads
from longthread.archive.chapters import EVERYTHING, digest
from longthread.context import Context
from longthread.errors import InputError, ModelFailure, NotFoundError, SetupError
from longthread.graph import builder
from longthread.models.chat import announce
from longthread.reports.record import Record
from longthread.runtime import limits
from longthread.runtime.pool import in_thread
from longthread.storage.database import open_database


class Backend(ABC):
    graph: Any
    run_options: dict[str, Any]

    def config(self, thread_id: str) -> dict[str, Any]:
        return {"configurable": {"thread_id": thread_id}}

    @abstractmethod
    async def announce(self) -> str: ...

    @abstractmethod
    async def threads(self, limit: int) -> list[dict[str, str]]: ...

    @abstractmethod
    async def report(self, thread_id: str, kind: str, **options: Any) -> Any: ...

    @abstractmethod
    async def delete(self, thread_id: str) -> None: ...

    async def erase_user(self, user: str) -> int:
        raise InputError("Run this on the database itself, without --url.")

    async def prune(self, idle_days: int) -> int:
        raise InputError("Run this on the database itself, without --url.")

    async def choose(self, thread: str | None, last: bool) -> str:
        """The id of the named thread, of the last one, or of a new one."""
        if thread:
            try:
                return str(UUID(thread))
            except ValueError:
                return str(uuid5(NAMESPACE_URL, f"longthread:{thread}"))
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


class Local(Backend):
    def __init__(self, saver: Any) -> None:
        self.saver, self.run_options = saver, {}
        self.graph = builder.compile(checkpointer=saver, store=saver.store)

    def config(self, thread_id: str) -> dict[str, Any]:
        return {
            "configurable": {"thread_id": thread_id, "langgraph_auth_user": threads.LocalUser()}
        }

    async def announce(self) -> str:
        return announce(Context())

    async def threads(self, limit: int) -> list[dict[str, str]]:
        return await in_thread(threads.listed, self.saver.store, None, limit)

    async def report(self, thread_id: str, kind: str, **options: Any) -> Any:
        record = await in_thread(Record.of, self.graph, thread_id)
        return await in_thread(partial(record.report, kind, **options))

    async def delete(self, thread_id: str) -> None:
        await self.saver.adelete_thread(thread_id)

    async def erase_user(self, user: str) -> int:
        store = self.saver.store
        items = await store.asearch(("users", digest(user)), limit=EVERYTHING)
        await store.abatch([PutOp(item.namespace, item.key, None) for item in items])
        owned = await in_thread(threads.listed, store, user)
        for thread in owned:
            await self.delete(thread["thread_id"])
        return len(owned)

    async def prune(self, idle_days: int) -> int:
        since = (datetime.now(UTC) - timedelta(idle_days)).isoformat()
        idle = [t["thread_id"] for t in await self.threads(EVERYTHING) if t["updated_at"] <= since]
        await self.saver.aprune(idle)
        return len(idle)


class Remote(Backend):
    def __init__(self, client: httpx.AsyncClient) -> None:
        self.client = client
        self.graph = RemoteGraph("chatbot", client=LangGraphClient(client))
        self.run_options = {"multitask_strategy": "interrupt", "on_disconnect": "cancel"}

    async def _get(self, path: str, **options: Any) -> Any:
        response = await self.client.get(f"/longthread/threads{path}", params=options)
        return response.raise_for_status().json()

    async def announce(self) -> str:
        return str((await self._get("", limit=1))["model"])

    async def threads(self, limit: int) -> list[dict[str, str]]:
        return list((await self._get("", limit=limit))["threads"])

    async def report(self, thread_id: str, kind: str, **options: Any) -> Any:
        try:
            return await self._get(f"/{thread_id}/{kind}", **options)
        except httpx.HTTPStatusError as error:
            raise translate(error) from None

    async def delete(self, thread_id: str) -> None:
        (await self.client.delete(f"/threads/{thread_id}")).raise_for_status()


def translate(error: Exception) -> Exception:
    """A server's or a setting's failure as one of our own errors. Others pass unchanged."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        name = f"LONGTHREAD_{first['loc'][0]}: ".upper() if first["loc"] else ""
        return SetupError(f"{name}{first['msg'].removeprefix('Value error, ')}.")
    if isinstance(error, RemoteException) and isinstance(body := error.args[0], dict):
        return (InputError if body.get("error") == "InputError" else ModelFailure)(body["message"])
    if isinstance(error, httpx.HTTPStatusError):
        status, detail = error.response.status_code, error.response.text[:300]
        if status == 401:
            return SetupError("The server needs a valid token. Set LONGTHREAD_TOKEN.")
        kind = NotFoundError if status == 404 else InputError if status < 500 else SetupError
        return kind(f"The server answered {status}: {detail}")
    if isinstance(error, httpx.HTTPError | httpx.InvalidURL):
        return SetupError(f"Could not reach the server ({type(error).__name__}). Check --url.")
    return error


@asynccontextmanager
async def connect(url: str | None) -> AsyncIterator[Backend]:
    try:
        if url := url or os.getenv("LONGTHREAD_URL"):
            token = os.getenv("LONGTHREAD_TOKEN")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            timeout = httpx.Timeout(limits.THREAD_WAIT_SECONDS, connect=5)
            async with httpx.AsyncClient(base_url=url, headers=headers, timeout=timeout) as client:
                yield Remote(client)
        else:
            async with open_database() as saver:
                yield Local(saver)
    except (ValidationError, RemoteException, httpx.HTTPError, httpx.InvalidURL) as error:
        raise translate(error) from None
