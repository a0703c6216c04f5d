"""All that the page draws of a thread, in one answer and from one checkpoint."""

import ast
import logging
import re
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from longthread.archive import threads
from longthread.archive.chapters import Archive, digest
from longthread.reports.record import Record
from longthread.runtime import edits
from longthread.runtime.guard import Guarded
from longthread.runtime.pool import in_thread
from longthread.server import caller
from longthread.server.opening import make_known, opened
from longthread.server.reading import Limit, render, review_in

router = APIRouter()

_SUMMARIZING = {"summarize", "verify", "review", "commit"}

# The page asks every few seconds, and the calls behind each answer would fill the server's log.
_looking = ContextVar("longthread_looking", default=False)
for _name in ("httpx", "langgraph_api.auth.custom"):
    logging.getLogger(_name).addFilter(
        lambda line: line.levelno > logging.INFO or not _looking.get()
    )


async def _runs(request: Request, thread_id: UUID) -> list[dict[str, Any]]:
    """Those that have not ended, oldest first. A pending one may start between the two calls."""
    found: dict[str, Any] = {}
    for status in ("pending", "running"):
        path = f"/threads/{thread_id}/runs?status={status}&limit=100"
        found |= {run["run_id"]: run for run in await caller.ask(request, "GET", path)}
    runs = sorted(found.values(), key=lambda run: run["created_at"])
    # Aegra starts them all, and the later ones then wait for the thread's lock.
    first = next((run for run in runs if run["status"] == "running"), None)
    return [{**_run(run), "started": run is first} for run in runs]


def _run(run: dict[str, Any]) -> dict[str, Any]:
    given = (run.get("kwargs") or run).get("input")  # Aegra has no `kwargs`
    given = given if isinstance(given, dict) else {}
    last = messages[-1] if isinstance(messages := given.get("messages"), list) and messages else {}
    return {
        "id": run["run_id"],
        "message": last.get("id") if isinstance(last, dict) else None,
        "folds": bool(given.get("summarize_now")),
    }


def _failure(errors: list[str]) -> str:
    """A checkpoint holds the `repr` of an error. Only a whole sentence was written for people."""
    quoted = re.fullmatch(
        r"\w+\(('(?:[^'\\]|\\.)*\.'|\"(?:[^\"\\]|\\.)*\.\")\)", "".join(errors[:1])
    )
    return str(ast.literal_eval(quoted[1])) if quoted else ""


def _stored(record: Record, state: dict[str, Any], audit: int, **window: Any) -> dict[str, Any]:
    transcript, waiting = record.transcript(**window), edits.unanswered(state["values"])
    render(transcript["messages"])
    last = "".join(message["type"] for message in state["values"].get("messages", [])[-1:])
    calls = any(m.get("tool_calls") for m in state["values"].get("messages", [])[-1:])
    review = review_in(state)
    return {
        "graph": state["graph"],
        "transcript": transcript,
        "memory": record.memory(),
        "audit": record.audit(limit=audit),
        "review": review,
        "paused": bool(state["pauses"]) and not review,
        "unanswered": [message.id for message in waiting],
        # To be sent again as it is, attachments included.
        "question": waiting[-1].model_dump(include={"id", "name", "content"}) if waiting else None,
        "owes_reply": bool(state["next"]) and (last in ("human", "tool") or calls),
        "summarizing": bool(_SUMMARIZING.intersection(state["next"])),
        "failure": _failure(state["errors"]),
    }


@router.get("/longthread/threads/{thread_id}/view", include_in_schema=False)
async def view(
    request: Request,
    thread_id: UUID,
    known: str = "",
    start: int | None = None,
    turn: int | None = None,
    limit: Limit = 100,
    audit: Limit = 20,
) -> Response:
    """If the `known` version is still current, only the runs are given."""
    _looking.set(True)
    await caller.identity(request)
    await make_known(thread_id)
    # Runs first: all that a run which is not listed has written is then in the state.
    runs = await _runs(request, thread_id)
    async with opened(request, thread_id) as (graph, state):
        if state["unsaved"] and not isinstance(graph, Guarded):
            # A step's writes show before its checkpoint is stored. Only our own graph keeps them
            # if the run ends there, and the page must not take them for stored.
            path = f"/threads/{thread_id}/state/{state['unsaved']}"
            state["values"] = (await caller.ask(request, "GET", path))["values"] or {}
        archive = Archive(graph.store, str(thread_id))
        about = await in_thread(threads.describe, archive) or {}
        erasures = await in_thread(archive.read_all, "erasures")
        found: dict[str, Any] = {"version": digest([state, about, sorted(erasures)]), "runs": runs}
        if found["version"] != known:
            record = await in_thread(Record, state["values"], graph.store, str(thread_id), graph)
            window = {"start": start, "turn": turn, "limit": limit}
            found |= await in_thread(partial(_stored, record, state, audit, **window))
            found |= {
                "title": about.get("title", ""),
                "erasures": len(erasures),
                "runs": runs or await _runs(request, thread_id),
            }
    return JSONResponse(found)
