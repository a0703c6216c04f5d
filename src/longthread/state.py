"""The graph's state. It stays small: everything older is in the archive."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from longthread.errors import InputError
from longthread.memory.summary.items import Change
from longthread.memory.usage import Usage

NESTED = "nested_memory"  # holds the memory of an agent that runs inside another graph


class Draft(TypedDict):
    """A summary on its way from `summarize` to `commit`."""

    folds: list[str]  # message ids
    changes: list[Change]
    attempt: int
    problems: list[str]  # why `verify` sent it back
    repairs: list[str]
    given: list[str]
    model: str
    calls: NotRequired[list[Usage]]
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
    failed: dict[str, Any] | None  # how many have failed in a row, and what their calls took
    quiet_until: int  # after a rejected or failed summary, the turn_count to wait for
    token_scale: float  # corrects the token estimate, by the usage that the provider reports
    heard: str  # the id of the newest message that a run has taken in
    folded: list[str]  # ids of the archived messages that keep_transcript leaves in `messages`
    settings: dict[str, Any]  # from the run's context, which a resume does not remember


class ChatState(InputState, MemoryState):
    """The state of one conversation."""


def input_of(schema: type[Any]) -> type[Any]:
    """`InputState`, with the fields that a subclass of `ChatState` adds."""
    fields = get_type_hints(schema, include_extras=True)
    if missing := ChatState.__annotations__.keys() - fields.keys():
        raise InputError(f"state_schema must extend ChatState. It lacks {min(missing)}.")
    own = {n: field for n, field in fields.items() if n not in MemoryState.__annotations__}
    extended: Any = TypedDict("InputState", own, total=False)  # type: ignore[misc]
    return InputState if schema is ChatState else extended


def memory_in(state: Mapping[str, Any]) -> dict[str, Any]:
    """The state of the graph or of an agent, with its memory where the graph keeps it."""
    return {**state, **state.get(NESTED, {})}
