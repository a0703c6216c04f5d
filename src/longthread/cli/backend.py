"""The graph and its reports, in this process or on a server, behind one interface."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

import httpx
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph_sdk.client import LangGraphClient
from pydantic import ValidationError

from longthread.archive import across, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import EVERYTHING, Archive, digest
from longthread.cli.projects import Project
from longthread.context import Context
from longthread.errors import InputError, ModelFailure, NotFoundError, SetupError
from longthread.memory.text.secrets import mask
from longthread.reports.agents import agent_context
from longthread.reports.record import Record
from longthread.runtime import edits, graphs, limits
from longthread.runtime.guard import guarded
from longthread.runtime.locks import one_writer
from longthread.runtime.pool import in_thread
from longthread.storage.database import open_database
from longthread.storage.migrations import share_unfolded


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


def _check_choice(chosen: str | None, own: str) -> None:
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


class Local(Backend):
    def __init__(self, saver: Any, graph: str | None) -> None:
        self.saver, self._choice = saver, graph
        self._graphs: dict[str, Any] = {}

    async def open(self, thread_id: str) -> Opened:
        project, checkpoint = Project(), await graphs.latest(self.saver, thread_id)
        own = await graphs.recorded_name(Archive(self.saver.store, thread_id), checkpoint)
        own = next((name for name, source in project.sources.items() if source == own), own)
        chosen = project.name_of(self._choice) if self._choice else None
        # A graph that has moved, or is known by another id on a server, can be named by --graph.
        known = own in project.sources or own == graphs.CHATBOT
        _check_choice(chosen, own if known else "")
        default = None if checkpoint else os.getenv("LONGTHREAD_GRAPH")
        name = chosen or own or project.name_of(default or graphs.CHATBOT)
        if name not in self._graphs and (name in project.sources or name == graphs.CHATBOT):
            storage = {"checkpointer": self.saver, "store": self.saver.store}
            self._graphs[name] = guarded((await project.load(name)).copy(storage))
        graph, named = self._graphs.get(name), bool(chosen or own) and name in project.sources
        if not graph or not graphs.could_have_written(graph, checkpoint, named=named):
            whose = f"the graph {own}" if own and not graph else f"another graph than {name}"
            raise InputError(
                f"This thread belongs to {whose}. Run this beside its langgraph.json, "
                "or name it with --graph."
            )
        run = {"thread_id": thread_id, "langgraph_auth_user": threads.LocalUser()}
        run["graph_id"] = own if own and name not in project.listed else name
        takes_settings = issubclass(graph.context_schema or Context, Context)
        model = graphs.announce(graph, name)
        return Opened(thread_id, graph, {"configurable": run}, model, {}, takes_settings)

    async def edit(self, thread_id: str, **change: str) -> None:
        thread = await self.open(thread_id)
        async with one_writer(self.saver, thread_id):
            await edits.apply(thread.graph, thread.config, change)

    async def entitle(self, thread_id: str, title: str) -> None:
        await in_thread(threads.entitle, Archive(self.saver.store, thread_id), title)

    async def settings(self) -> Context:
        graph = (await self.open(str(uuid4()))).graph
        return graphs.own_context(graph) or agent_context(graph) or Context()

    async def threads(self, limit: int) -> list[dict[str, str]]:
        return await in_thread(threads.listed, self.saver.store, None, limit)

    async def report(self, thread_id: str, kind: str, **options: Any) -> Any:
        record = await in_thread(Record.of, (await self.open(thread_id)).graph, thread_id)
        return await in_thread(partial(record.report, kind, **options))

    async def search(self, text: str, user_id: str, limit: int) -> list[dict[str, Any]]:
        await share_unfolded(self.saver, store := self.saver.store)
        return await in_thread(across.search, store, Scope(user=user_id or None), text, limit)

    async def delete(self, thread_id: str) -> None:
        about = await in_thread(threads.describe, Archive(self.saver.store, thread_id))
        if not about and not await graphs.latest(self.saver, thread_id):
            raise NotFoundError(f"There is no thread {thread_id}.")
        await self.saver.adelete_thread(thread_id)

    async def erase_user(self, user: str) -> tuple[int, str]:
        owned = await in_thread(threads.erase_user, self.saver.store, user)
        for thread_id in owned:
            await self.saver.adelete_thread(thread_id)
        return len(owned), (
            "A server on this storage drops its own records of the user's threads, runs and crons "
            "within seconds, or when it next starts."
        )

    async def prune(self, idle_days: int) -> int:
        since = (datetime.now(UTC) - timedelta(idle_days)).isoformat()
        idle = [t["thread_id"] for t in await self.threads(EVERYTHING) if t["updated_at"] <= since]
        await self.saver.aprune(idle)
        return len(idle)


class Remote(Backend):
    def __init__(self, client: httpx.AsyncClient, graph: str | None) -> None:
        self.client, self._choice = client, graph

    async def _get(self, path: str, **options: Any) -> Any:
        response = await self.client.get(f"/longthread/threads{path}", params=options)
        return response.raise_for_status().json()

    async def open(self, thread_id: str) -> Opened:
        own = ""
        with suppress(NotFoundError):
            memory = await self.report(thread_id, "memory")
            own = memory.get("graph") or ""
        _check_choice(self._choice, own)
        name = own or self._choice or os.getenv("LONGTHREAD_GRAPH", "")
        server = await self._get("", limit=1, graph=name)
        graph = RemoteGraph(
            server.get("graph", graphs.CHATBOT), client=LangGraphClient(self.client)
        )
        # `interrupt` would also cancel another client's message that is not yet stored.
        options = {
            "multitask_strategy": "enqueue",
            "on_disconnect": "cancel",
            "durability": "sync",
        }
        config = {"configurable": {"thread_id": thread_id}}
        return Opened(thread_id, graph, config, server["model"], options)

    async def edit(self, thread_id: str, **change: str) -> None:
        route = next((key for key in ("pin", "withdraw") if key in change), "summary")
        field = {"pin": "text", "withdraw": "id"}.get(route)
        body = {field: change[route]} if field else change
        path = f"/longthread/threads/{thread_id}/{route}"
        (await self.client.post(path, json=body)).raise_for_status()

    async def entitle(self, thread_id: str, title: str) -> None:
        path = f"/longthread/threads/{thread_id}/title"
        (await self.client.post(path, json={"title": title})).raise_for_status()

    async def settings(self) -> Context:
        graph = self._choice or os.getenv("LONGTHREAD_GRAPH", "")
        response = await self.client.get("/longthread/import/settings", params={"graph": graph})
        return Context().model_copy(update=response.raise_for_status().json())

    async def threads(self, limit: int) -> list[dict[str, str]]:
        return list((await self._get("", limit=limit))["threads"])

    async def report(self, thread_id: str, kind: str, **options: Any) -> Any:
        try:
            return await self._get(f"/{thread_id}/{kind}", **options)
        except httpx.HTTPStatusError as error:
            raise translate(error) from None

    async def search(self, text: str, user_id: str, limit: int) -> list[dict[str, Any]]:
        asked: dict[str, Any] = {"q": text, "user_id": user_id, "limit": limit}
        response = await self.client.get("/longthread/search", params=asked)
        return list(response.raise_for_status().json()["lines"])

    async def delete(self, thread_id: str) -> None:
        (await self.client.delete(f"/threads/{thread_id}")).raise_for_status()

    async def named(self, name: str) -> str:
        """Each user's names are their own. An earlier release gave everyone the same id."""
        shared, user = await super().named(name), (await self._get("", limit=1))["user"]
        with suppress(NotFoundError):
            await self.report(shared, "memory")
            return shared
        return shared if user == threads.NOBODY else str(uuid5(UUID(shared), user))

    async def erase_user(self, user: str) -> tuple[int, str]:
        response = await self.client.get("/longthread/user-threads", params={"user_id": user})
        if response.status_code == 403:
            raise InputError(
                f"Through a server, this needs the token of {user}, or a service key. "
                "Or run it on the database itself, without --url."
            )
        named = response.raise_for_status().json()
        for thread_id in (gone := set(named["threads"])):
            await self.delete(thread_id)
        left = f"Not reached: {named['elsewhere']} threads that another key made for this user."
        left *= bool(named["elsewhere"])
        if (await self._get("", limit=1))["user"] != user:
            return len(gone), left
        api = LangGraphClient(self.client)
        crons: list[Any] = []
        while page := await api.crons.search(limit=limits.PAGE_SIZE, offset=len(crons)):
            crons += page
        for cron in crons:
            if user in (cron.get("user_id"), (cron.get("metadata") or {}).get("owner")):
                await api.crons.delete(cron["cron_id"])
        while True:
            found: list[Any] = await api.threads.search(metadata={"owner": user}, limit=100)
            if not (ids := {t["thread_id"] for t in found + await self.threads(100)} - gone):
                break
            for thread_id in ids:
                await self.delete(thread_id)
            gone |= ids
        while items := (await api.store.search_items(["users", digest(user)], limit=100))["items"]:
            for item in items:
                at = item["namespace"].index(digest(user)) - 1
                await api.store.delete_item(item["namespace"][at:], item["key"])
        return len(
            gone
        ), f"Not reached: what the user stored outside Longthread's namespaces. {left}".strip()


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
        with suppress(ValueError, TypeError, KeyError):
            detail = str(error.response.json()["detail"])[:300]
        if status == 401:
            return SetupError("The server needs a valid token. Set LONGTHREAD_TOKEN.")
        if status == 429:
            return TooMany(detail, int(error.response.headers.get("retry-after") or 60))
        kind = NotFoundError if status == 404 else InputError if status < 500 else SetupError
        return kind(f"The server answered {status}: {detail}")
    if isinstance(error, httpx.HTTPError | httpx.InvalidURL):
        return SetupError("Could not reach the server. Check --url.")
    if isinstance(error, OSError) or type(error).__module__.startswith("psycopg"):
        return SetupError(f"Cannot read or write: {mask(str(error).partition(chr(10))[0])}")
    return error


@asynccontextmanager
async def connect(url: str | None, graph: str | None = None) -> AsyncIterator[Backend]:
    try:
        if url := url or os.getenv("LONGTHREAD_URL"):
            token = os.getenv("LONGTHREAD_TOKEN")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            timeout = httpx.Timeout(limits.THREAD_WAIT_SECONDS, connect=5)
            async with httpx.AsyncClient(base_url=url, headers=headers, timeout=timeout) as client:
                yield Remote(client, graph)
        else:
            async with open_database() as saver:
                yield Local(saver, graph)
    except Exception as error:
        if (known := translate(error)) is error or isinstance(error, BrokenPipeError):
            raise
        raise known from None
