"""Gives any LangChain client a timeout. Most wait for ever unless they are told otherwise."""

from collections.abc import Callable
from typing import Any

_NAMES = ("timeout", "request_timeout", "default_request_timeout", "timeout_seconds")
_RETRIES = 2


def with_timeout(create: Callable[..., Any], seconds: int) -> Any:
    """Each client has its own name for it, and only takes it when it is created."""
    client = create()
    kind, options = type(client).__name__, dict[str, Any]()
    fields = getattr(type(client), "model_fields", {})
    if name := next((name for name in _NAMES if name in fields), None):
        options[fields[name].alias or name] = seconds * (1000 if kind == "ChatOpenRouter" else 1)
    elif "client_kwargs" in fields:  # Ollama
        options["client_kwargs"] = {"timeout": seconds}
    if "max_retries" in fields:
        options["max_retries"] = _RETRIES
    return create(**options) if options else client
