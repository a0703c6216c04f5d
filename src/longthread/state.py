"""The graph's state. It stays small: everything older is in the archive."""

from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from longthread.memory.summary.items import Change


class Draft(TypedDict):
    """A summary on its way from `summarize` to `commit`."""

    folds: list[str]  # message ids
    changes: list[Change]
    attempt: int
    problems: list[str]  # why `verify` sent it back
    repairs: list[str]
    given: list[str]
    model: str
    input_tokens: int
    output_tokens: int
    created_at: str
    review: NotRequired[dict[str, str]]


class InputState(TypedDict):
    """What a caller sends."""

    messages: Annotated[list[AnyMessage], add_messages]
    summarize_now: NotRequired[bool]
    import_only: NotRequired[bool]  # no reply, even if the last message is the user's


class MemoryState(TypedDict, total=False):
    """The memory, and the few fields that show why it did what it did."""

    summary: str
    turn_count: int  # exchanges since the last summary
    chapter: str  # the id of the newest chapter in the archive
    trigger: str  # what fired after the last reply
    recalled: list[dict[str, Any]]
    prompt_tokens: dict[str, int]  # the last prompt, by part
    draft: Draft | None
    summary_error: str  # why the last summary failed
    quiet_until: int  # after a rejected summary, the turn_count to wait for
    settings: dict[str, Any]  # from the run's context, which a resume does not remember


class ChatState(InputState, MemoryState):
    """The state of one conversation."""
