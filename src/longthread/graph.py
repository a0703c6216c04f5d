"""The chatbot.

START → recall → respond → END
                    │ a trigger fires
                    ▼
                summarize → verify → review → commit → END
                    ▲          │     (only with review_summaries)
                    └──────────┘
"""

from typing import Literal

from langgraph.graph import END, START

from longthread.context import Context
from longthread.nodes.answering import recall, respond
from longthread.nodes.folding import commit, summarize, verify
from longthread.nodes.reviewing import review
from longthread.runtime.guard import GuardedGraph
from longthread.runtime.run import node
from longthread.state import ChatState, InputState


def route_reply(state: ChatState) -> Literal["summarize", "__end__"]:
    """Summarize if a trigger fired, unless a person has since set the counter back to 0."""
    trigger = state.get("trigger")
    called_off = trigger == "turns" and not state.get("turn_count")
    return "summarize" if state.get("summarize_now") or (trigger and not called_off) else "__end__"


def route_draft(state: ChatState) -> Literal["verify", "__end__"]:
    """With no draft nothing is trimmed, and a later turn tries again."""
    return "verify" if state.get("draft") else "__end__"


def route_verdict(state: ChatState) -> Literal["summarize", "review", "commit"]:
    draft = state.get("draft")
    if not draft or draft["problems"]:
        return "summarize"
    return "review" if "review" in draft else "commit"


# A StateGraph that checks input before storing it, and lets one run write to a thread at a time.
builder = GuardedGraph(ChatState, context_schema=Context, input_schema=InputState)

builder.add_node("recall", node(recall))
builder.add_node("respond", node(respond))
builder.add_node("summarize", node(summarize, resumable=True))
builder.add_node("verify", node(verify, resumable=True))
builder.add_node("review", node(review, resumable=True))
builder.add_node("commit", node(commit, resumable=True))

builder.add_edge(START, "recall")
builder.add_edge("recall", "respond")
builder.add_conditional_edges("respond", route_reply)
builder.add_conditional_edges("summarize", route_draft)
builder.add_conditional_edges("verify", route_verdict)
builder.add_edge("review", "commit")
builder.add_edge("commit", END)

graph = builder.compile(name="Longthread")
