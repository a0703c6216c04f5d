"""Where each node leads. The graph and the middleware both go by these."""

from typing import Literal

from longthread.state import ChatState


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


def route_calls(state: ChatState) -> Literal["tools", "summarize", "__end__"]:
    """`route_reply` for a graph with tools. A long loop is folded before its next step."""
    return "summarize" if route_reply(state) == "summarize" else route_onward(state)


def route_draft_or_calls(state: ChatState) -> Literal["verify", "tools", "__end__"]:
    return "verify" if route_draft(state) == "verify" else route_onward(state)


def route_onward(state: ChatState) -> Literal["tools", "__end__"]:
    """Calls that came with an imported transcript are not made."""
    calls = state["messages"] and getattr(state["messages"][-1], "tool_calls", None)
    return "tools" if calls and not state.get("import_only") else "__end__"
