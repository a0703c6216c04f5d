"""A LangGraph chatbot for conversations longer than any context window."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longthread.context import Context
    from longthread.graph import builder
    from longthread.middleware import LongthreadMiddleware
    from longthread.reports.record import Record
    from longthread.state import ChatState

__all__ = ["ChatState", "Context", "LongthreadMiddleware", "Record", "builder"]

_MODULES = {
    "ChatState": "state",
    "Context": "context",
    "LongthreadMiddleware": "middleware",
    "Record": "reports.record",
    "builder": "graph",
}


def __getattr__(name: str) -> Any:
    # LangGraph takes a second to import, and `longthread --help` does not need it.
    if name not in _MODULES:
        raise AttributeError(f"module 'longthread' has no attribute {name!r}")
    return getattr(import_module(f"longthread.{_MODULES[name]}"), name)
