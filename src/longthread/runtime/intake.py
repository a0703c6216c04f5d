"""Checks what a caller sends. Bad input is refused before it is stored, where it would stay."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic import BaseModel

from longthread.errors import InputError
from longthread.memory.text.messages import created_at, text_of
from longthread.runtime import limits


def check_size(value: object) -> None:
    size, pending = 0, [(value, 0)]
    while pending:
        item, depth = pending.pop()
        size += 8
        if isinstance(item, str):
            size += len(item)
            if not item.isascii() and item.encode(errors="ignore").decode() != item:
                raise InputError("The input holds half of a Unicode character (a lone surrogate).")
        elif isinstance(item, Mapping | list | tuple | BaseModel):
            if depth >= limits.NESTING:
                raise InputError(f"The input is nested more than {limits.NESTING} levels deep.")
            inner = vars(item) if isinstance(item, BaseModel) else item
            children = [*inner, *inner.values()] if isinstance(inner, Mapping) else inner
            pending += ((child, depth + 1) for child in children[: limits.RUN_BYTES // 8])
        if size + 8 * len(pending) > limits.RUN_BYTES:
            raise InputError(f"The input is over {limits.RUN_BYTES:,} bytes. Send it in parts.")


def to_message(raw: Any) -> BaseMessage:
    """One message, in any form that LangChain reads. Errors never repeat its text."""
    try:
        [message] = convert_to_messages([tuple(raw) if isinstance(raw, list) else raw])
        length = len(text_of(message))
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError):
        raise InputError(
            "a message needs a role (user, assistant, system or tool) and content (text or a list "
            "of blocks); a tool's result needs tool_call_id, and a call needs JSON arguments"
        ) from None
    if length > limits.MESSAGE_CHARACTERS:
        raise InputError(f"the text is over {limits.MESSAGE_CHARACTERS:,} characters")
    if message.additional_kwargs.get("created_at") and not created_at(message):
        raise InputError("created_at is not an ISO date, such as 2026-03-14T09:30:00Z")
    return message


def to_messages(raw: Any) -> list[BaseMessage]:
    items = raw if isinstance(raw, list) else [] if raw is None else [raw]
    if len(items) > limits.RUN_MESSAGES:
        raise InputError(
            f"A run takes at most {limits.RUN_MESSAGES:,} messages. Send them in parts."
        )
    messages = []
    for number, item in enumerate(items, 1):
        try:
            messages.append(to_message(item))
        except InputError as error:
            raise InputError(f"Message {number}: {error}.") from None
    return messages


def check_input(given: object) -> dict[str, Any]:
    """A new run's input, with its messages parsed."""
    if not isinstance(given, Mapping):
        raise InputError('The input must be an object, such as {"messages": [...]}.')
    check_size(given)
    for flag in ("summarize_now", "import_only"):
        if not isinstance(given.get(flag), bool | None):
            raise InputError(f"{flag} must be true or false.")
    messages = to_messages(given.get("messages"))
    said = [n for n, message in enumerate(messages) if message.type != "system"]
    asks = bool(said) and messages[said[-1]].type == "human" and not given.get("import_only")
    if asks and not text_of(messages[said[-1]]).strip():
        raise InputError("The message is empty. Send some text.")
    return {**given, "messages": messages, "import_only": not asks}


def check_update(values: object) -> list[BaseMessage]:
    """An edit of the state. Returns the messages in it."""
    check_size(values)
    if not isinstance(values, Mapping):
        return []
    summary = values.get("summary", "")
    if not isinstance(summary, str) or len(summary) > limits.MESSAGE_CHARACTERS:
        raise InputError(
            f"summary must be text of at most {limits.MESSAGE_CHARACTERS:,} characters."
        )
    if "\0" in summary:
        raise InputError("summary cannot hold a NUL character.")
    if not isinstance(values.get("turn_count", 0), int):
        raise InputError("turn_count must be a whole number.")
    return to_messages(values.get("messages"))
