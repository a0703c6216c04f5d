"""One node that calls the model with the latest messages, and keeps no others."""

from typing import Any

from langchain_core.messages import RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph

from longthread.context import Context
from longthread.models.chat import load

_NAME = Context().model
_KEPT = 7  # about as many as Longthread holds between summaries


async def reply(state: MessagesState) -> dict[str, Any]:
    old, kept = state["messages"][:-_KEPT], state["messages"][-_KEPT:]
    answer = await load(_NAME).ainvoke(kept)
    return {"messages": [*(RemoveMessage(id=message.id or "") for message in old), answer]}


graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
