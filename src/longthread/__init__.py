"""A LangGraph chatbot for conversations longer than any context window."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longthread.context import Context
    from longthread.erasing.forgetting import aforget, forget
    from longthread.graph import builder, create_graph
    from longthread.middleware import LongthreadMiddleware
    from longthread.nodes.tools import search_memory
    from longthread.reports.record import Record
    from longthread.state import ChatState

__all__ = [
    "ChatState",
    "Context",
    "LongthreadMiddleware",
    "Record",
    "aforget",
    "builder",
    "create_graph",
    "forget",
    "search_memory",
]

_MODULES = {
    "ChatState": "state",
    "Context": "context",
    "LongthreadMiddleware": "middleware",
    "Record": "reports.record",
    "aforget": "erasing.forgetting",
    "builder": "graph",
    "create_graph": "graph",
    "forget": "erasing.forgetting",
    "search_memory": "nodes.tools",
}


def __getattr__(name: str) -> Any:
    # LangGraph takes a second to import, and `longthread --help` does not need it.
    if name not in _MODULES:
        raise AttributeError(f"module 'longthread' has no attribute {name!r}")
    return getattr(import_module(f"longthread.{_MODULES[name]}"), name)
