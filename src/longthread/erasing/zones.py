"""Which parts of a stored value are text, and which hold it together."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from langchain_core.messages import BaseMessage

from longthread.state import NESTED, MemoryState


class Zone(Enum):
    STATE = "a graph's channels"
    MEMORY = "Longthread's own records"
    CUT = "what was cut from a message or a note, and may hold a part of a text"
    MESSAGE = "a message"
    METADATA = "of a checkpoint or a thread, to which anyone may add"
    PAUSE = "an interrupt, or the answer to one"
    DATA = "a tool's or an application's, where any key may hold anything"


ROLES = {"human", "user", "ai", "assistant", "system", "developer", "tool"}
_STATES = {"__start__", "__root__", "__pregel_tasks", "__return__", NESTED, "arg", "state"}
_CHANNELS = {
    **dict.fromkeys([*MemoryState.__annotations__, "run_input", "jump_to"], Zone.MEMORY),
    **dict.fromkeys(["__interrupt__", "__resume__"], Zone.PAUSE),
    "messages": Zone.MESSAGE,
}
_DATA = {"args", "input", "artifact", "json", "user_profile"}
_CUT = {"title", "thread_name", "recalled", "summary_error"}
_RUN = frozenset(
    """
    source step parents counters_since_delta_snapshot run_attempt created_by owner user_id
    thread_id run_id graph_id assistant_id checkpoint_id checkpoint_ns
    """.split()  # noqa: SIM905
)
_STRUCTURE = frozenset(
    """
    id tool_call_id tool_use_id call_id type role status created_at updated_at since day at
    chapter parent jump folds folded heard trigger section decision by who owner user graph thread
    model model_name model_provider summary_model model_profile timezone finish_reason stop_reason
    mime_type media_type mimeType detail signature encrypted_content base64 block jump_to
    through_turn action_name allowed_decisions server process
    """.split()  # noqa: SIM905
)


def is_message(value: object) -> bool:
    if isinstance(value, Mapping) and "content" in value:
        return str(value.get("role") or value.get("type")) in ROLES
    return isinstance(value, BaseMessage)


def zone_of(value: object, own: Mapping[Any, Any], around: Zone) -> Zone:
    """Of an object or a dictionary, by its `own` fields."""
    if is_message(value):
        return Zone.MESSAGE
    if around is Zone.PAUSE and isinstance(value, Mapping):
        return Zone.MEMORY if "action_requests" in own or "decisions" in own else Zone.DATA
    return around


def inside(zone: Zone, key: object) -> Zone:
    if zone is Zone.STATE and key not in _STATES:
        zone = _CHANNELS.get(str(key), Zone.DATA)
    if zone in (Zone.MEMORY, Zone.METADATA) and key in _CUT:
        return Zone.CUT
    if zone is Zone.METADATA or key in _DATA:
        return Zone.DATA
    return Zone.METADATA if (zone, key) == (Zone.MEMORY, "metadata") else zone


def is_structure(name: Any, own: Mapping[Any, Any], zone: Zone) -> bool:
    match zone:
        case Zone.DATA:
            return False
        case Zone.STATE:
            return name in _STRUCTURE and name in _CHANNELS
        case Zone.METADATA:
            return name in _RUN or str(name).startswith("langgraph_")
        case Zone.PAUSE:
            return bool(name != "value")
    if name == "name":  # a tool's, but not a speaker's
        return not own.keys().isdisjoint(("tool_call_id", "args", "input", "arguments"))
    if name in ("data", "url", "file_data", "image_url") and isinstance(own[name], str):
        encoded = name == "data" and "text" not in (own.get("type"), own.get("source_type"))
        return encoded or ";base64," in own[name][:100]
    return name in _STRUCTURE
