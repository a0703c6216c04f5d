"""Which graph a thread belongs to, and what the page and the terminal need to know of any graph."""

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple

from longthread.archive import threads
from longthread.archive.chapters import Archive
from longthread.context import Context
from longthread.errors import InputError
from longthread.models import chat
from longthread.reports.agents import agent_context
from longthread.runtime.pool import in_thread

CHATBOT = "chatbot"
REVIEW = "review_summary"


async def latest(saver: Any, thread_id: str) -> CheckpointTuple | None:
    config = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    found: CheckpointTuple | None = await saver.aget_tuple(config)
    return found


async def recorded_name(archive: Archive, checkpoint: CheckpointTuple | None) -> str:
    """The id that the thread's graph had on a server. A run in process may have left none."""
    about = await in_thread(threads.describe, archive) or {}
    return str(about.get("graph") or (checkpoint and checkpoint.metadata.get("graph_id")) or "")


def could_have_written(graph: Any, checkpoint: CheckpointTuple | None, *, named: bool) -> bool:
    """A graph that is `named` as the thread's may have lost some of its nodes since."""
    seen = checkpoint.checkpoint["versions_seen"] if checkpoint else {}
    known = [node in graph.nodes for node in seen if not node.startswith("__")]
    return all(known) or (named and any(known))


def has_memory(graph: Any) -> bool:
    inner = (has_memory(subgraph) for _, subgraph in graph.get_subgraphs())
    return "chapter" in getattr(graph, "channels", ()) or any(inner)


def own_context(graph: Any) -> Context | None:
    """The default settings of the `create_graph` graph that this is or holds, if there is one."""
    if "respond" in graph.nodes and issubclass(graph.context_schema or object, Context):
        context: Context = graph.context_schema()
        return context
    return next(filter(None, (own_context(inner) for _, inner in graph.get_subgraphs())), None)


def settings_of(graph: Any) -> Context | None:
    """The defaults of a `create_graph` graph, or of an agent with the middleware."""
    return own_context(graph) or agent_context(graph)


def announce(graph: Any, name: str) -> str:
    context = settings_of(graph)
    return chat.announce(context) if context else f"Graph: {name}"


def last_node(graph: Any) -> str:
    """An edit that is made as this node starts nothing."""
    for name, node in graph.nodes.items():
        hook = getattr(getattr(node.bound, "func", None), "__self__", None)
        schema = getattr(hook, "state_schema", None)
        ours = name.endswith(".after_agent") and "chapter" in getattr(schema, "__annotations__", ())
        if ours or (name == "commit" and "chapter" in graph.channels):
            return str(name)
    raise InputError("This thread's memory is in a subgraph, where it cannot be edited.")


def is_review(pause: Any) -> bool:
    actions = pause.get("action_requests") if isinstance(pause, Mapping) else None
    return bool(actions and actions[0].get("name") == REVIEW)
