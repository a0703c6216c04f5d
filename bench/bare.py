"""One node that calls the model with the last message: the least that a server can do."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph

from longthread.context import Context
from longthread.models.chat import load

_NAME = Context().model


async def reply(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await load(_NAME).ainvoke(state["messages"][-1:])]}


graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
