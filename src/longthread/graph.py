"""The chatbot.

                  tools  (only with create_graph(tools=…))
                    ↕
START → recall → respond → END
                    │ a trigger fires
                    ▼
                summarize → verify → review → commit → END
                    ▲          │     (only with review_summaries)
                    └──────────┘
"""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode

from longthread.context import Context
from longthread.nodes import routes
from longthread.nodes.commit import commit
from longthread.nodes.recall import recall
from longthread.nodes.respond import respond
from longthread.nodes.review import review
from longthread.nodes.summarize import summarize
from longthread.nodes.verify import verify
from longthread.runtime.guard import GuardedGraph
from longthread.runtime.pool import threaded
from longthread.state import ChatState, input_of


def create_graph(
    tools: Sequence[BaseTool | Callable[..., Any]] = (),
    state_schema: type[Any] = ChatState,
    context_schema: type[Context] = Context,
) -> StateGraph[Any, Any, Any, Any]:
    """A builder, which checks input before storing it and lets one run write at a time."""
    builder = GuardedGraph(state_schema, context_schema, input_schema=input_of(state_schema))
    tool_node = ToolNode(tools)
    bound = list(tool_node.tools_by_name.values())

    builder.add_node("recall", threaded(recall, tools=bound))
    builder.add_node("respond", threaded(respond, tools=bound))
    builder.add_node("summarize", threaded(summarize))
    builder.add_node("verify", threaded(verify))
    builder.add_node("review", threaded(review))
    builder.add_node("commit", threaded(commit))

    builder.add_edge(START, "recall")
    builder.add_edge("recall", "respond")
    builder.add_conditional_edges("verify", routes.route_verdict)
    builder.add_edge("review", "commit")
    if not tools:
        builder.add_conditional_edges("respond", routes.route_reply)
        builder.add_conditional_edges("summarize", routes.route_draft)
        return builder.add_edge("commit", END)

    builder.add_node("tools", tool_node)
    builder.add_conditional_edges("respond", routes.route_calls)
    builder.add_conditional_edges("summarize", routes.route_draft_or_calls)
    builder.add_conditional_edges("commit", routes.route_onward)
    return builder.add_edge("tools", "respond")


builder = create_graph()
graph = builder.compile(name="Longthread")
