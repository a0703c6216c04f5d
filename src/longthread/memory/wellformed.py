"""The form of a conversation that every provider and chat template accepts.

It comes before the budget is shared out, so that what is counted is what is sent.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from longthread import prompts
from longthread.memory.quoting import data
from longthread.memory.text import attachments
from longthread.memory.text.messages import MEDIA, blocks_of, is_complete, text_of
from longthread.memory.text.tokens import count_message

NO_REPLY = AIMessage(prompts.NO_REPLY)
NO_MESSAGE = HumanMessage(prompts.NO_MESSAGE)


def _with(message: BaseMessage, blocks: list[dict[str, Any]]) -> BaseMessage:
    return message.model_copy(update={"content": blocks or ""})


def with_one_system_message(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Many chat templates refuse a second one."""
    system = [message for message in messages if message.type == "system"]
    rest = [message for message in messages if message.type != "system"]
    if all(isinstance(message.content, str) for message in system):
        return [SystemMessage("\n\n".join(message.text for message in system)), *rest]
    blocks = [block for message in system for block in blocks_of(message)]
    return [SystemMessage([b for b in blocks if b.get("type") != "text" or b.get("text")]), *rest]


def without_reasoning(reply: BaseMessage) -> BaseMessage:
    """Its words and calls alone. The rest is signed, or names what only one provider knows."""
    calls = {name: getattr(reply, name, []) for name in ("tool_calls", "invalid_tool_calls")}
    text = reply.text if any(calls.values()) else text_of(reply)
    return AIMessage(text if text.strip() else "", id=reply.id, name=reply.name, **calls)


def _sendable(message: BaseMessage, *, active: bool) -> BaseMessage:
    if isinstance(message, AIMessage):
        message = message if active and message.tool_calls else without_reasoning(message)
    elif not isinstance(message.content, str):
        blocks = map(attachments.standard, blocks_of(message))
        said = [b for b in blocks if b.get("type") != "text" or str(b.get("text", "")).strip()]
        message = _with(message, said)
    # OpenAI refuses a name with spaces or some punctuation in it.
    name = re.sub(r"[\s<|\\/>]+", "_", message.name)[:40] if message.name else None
    return message if name == message.name else message.model_copy(update={"name": name})


def valid(unit: Sequence[BaseMessage], *, active: bool = False) -> list[BaseMessage]:
    """Providers refuse a call without its result, a result without its call, and empty content.

    Only the steps of the `active` turn keep their reasoning, which providers ask to have back.
    """
    if is_complete(unit) and unit[0].type not in ("function", "chat"):
        sendable = (_sendable(message, active=active) for message in unit)
        return [m for m in sendable if m.type == "tool" or len(unit) > 1 or text_of(m).strip()]
    said = "\n".join(text_of(m) for m in unit if m.type == "ai").strip()
    results = "\n".join(text_of(m) for m in unit if m.type != "ai")
    if not results:
        return [AIMessage(said)] if said else []
    return [AIMessage(said or prompts.ACKNOWLEDGEMENT), *told("A tool's result:", results)]


def told(lead: str, text: str) -> list[BaseMessage]:
    return data(lead, "recalled", text)[:1]


def between(before: BaseMessage | None, after: BaseMessage) -> list[BaseMessage]:
    """What has to stand between two messages, or before the first, for roles to alternate."""
    role = before.type if before else "system"
    if after.type == "human" and role in ("human", "tool"):
        return [NO_REPLY]
    return [NO_MESSAGE] if after.type == "ai" and role in ("ai", "system") else []


def alternating(
    before: Sequence[BaseMessage], messages: Sequence[BaseMessage], after: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """`messages`, made to fit between their neighbours."""
    linked = list(before[-1:])
    for message in messages:
        linked += [*between(linked[-1] if linked else None, message), message]
    closing = between(linked[-1], after[0]) if messages and after else []
    return [*linked[len(before[-1:]) :], *closing]


def answered(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Without the turns that ended in no reply."""
    kept: list[BaseMessage] = []
    for message in messages:
        if message is NO_REPLY:
            del kept[max((n for n, m in enumerate(kept) if m.type == "human"), default=0) :]
        else:
            kept.append(message)
    return kept


def _placeholder(block: dict[str, Any]) -> dict[str, Any]:
    kind = MEDIA.get(str(block.get("type")), "attachment")
    return {"type": "text", "text": prompts.NOT_SHOWN.format(kind=kind)}


def lacks_attachments(message: BaseMessage) -> bool:
    """Whether one has given way to a placeholder."""
    placeholders = [_placeholder({"type": kind}) for kind in MEDIA]
    return any(block in placeholders for block in blocks_of(message))


def as_text(message: BaseMessage) -> BaseMessage:
    """With a placeholder for each block that is not text."""
    blocks = blocks_of(message)
    if all(block.get("type") == "text" for block in blocks):
        return message
    return _with(message, [b if b.get("type") == "text" else _placeholder(b) for b in blocks])


def without_attachments(
    message: BaseMessage, room: int, kinds: Collection[str] | None = None
) -> BaseMessage:
    """Each of these `kinds` gives way to its text, if that fits `room`, or to a placeholder."""
    blocks = blocks_of(message)
    found = [(n, attachments.kind_of(block)) for n, block in enumerate(blocks)]
    going = {n: blocks[n] for n, kind in found if kind and (kinds is None or kind in kinds)}
    blocks = [_placeholder(block) if n in going else block for n, block in enumerate(blocks)]
    for n, block in going.items():
        if text := attachments.text_in(block):
            lead = prompts.TEXT_ONLY.format(name=attachments.name_of(block) or "a PDF")
            fuller = [*blocks[:n], {"type": "text", "text": f"{lead}\n{text}"}, *blocks[n + 1 :]]
            blocks = fuller if count_message(_with(message, fuller)) <= room else blocks
    return _with(message, blocks) if going else message
