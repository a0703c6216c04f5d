"""The backend on a server, and its failures as our own errors."""

import os
from contextlib import suppress
from typing import Any
from uuid import UUID, uuid5

import httpx
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph_sdk.client import LangGraphClient
from pydantic import ValidationError

from longthread.archive import threads
from longthread.archive.chapters import digest
from longthread.cli.backend import Backend, Opened, TooMany, check_choice
from longthread.context import Context
from longthread.errors import InputError, ModelFailure, NotFoundError, SetupError
from longthread.memory.text.secrets import mask
from longthread.runtime import graphs, limits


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
        check_choice(self._choice, own)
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
