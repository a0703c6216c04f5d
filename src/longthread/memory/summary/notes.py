"""The summary model's answer: one model, which reads it and gives the schema that asks for it."""

from functools import cache
from typing import Any

from pydantic import BaseModel, Field

from longthread.memory.text.tokens import count_json

KINDS = {
    "standing": "Standing",
    "fact": "Facts",
    "decision": "Decisions",
    "open_task": "Action items",
    "task_done": "Action items",
    "deadline": "Deadlines",
    "person_or_thing": "People and things",
    "forget": "Forgotten",
}


class Note(BaseModel):
    text: str
    # Not a Literal: where a provider does not enforce the schema, an unknown kind is still a fact.
    kind: str = Field("fact", json_schema_extra={"enum": [*KINDS]})
    replaces: int | None = None
    important: bool = False


class Answer(BaseModel):
    changes: list[Note]


@cache
def _fields() -> dict[str, Any]:
    fields: dict[str, Any] = Note.model_json_schema(union_format="primitive_type_array")
    return {
        name: {key: field[key] for key in ("type", "enum") if key in field}
        for name, field in fields["properties"].items()
    }


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def schema(most: int, *, rated: bool = True) -> dict[str, Any]:
    """`Answer` as strict providers accept it: every field required, and no defaults."""
    fields = {name: dict(f) for name, f in _fields().items() if rated or name != "important"}
    changes = {"type": "array", "maxItems": most, "items": _closed(fields)}
    return {"title": "notes", **_closed({"changes": changes})}


def schema_tokens(*, rated: bool = True) -> int:
    return count_json(schema(10, rated=rated))
