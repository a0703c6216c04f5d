"""Goes through a stored value and edits its texts, but never what holds it together."""

import json
from collections import deque
from collections.abc import Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from longthread.erasing.zones import ROLES, Zone, inside, is_structure, zone_of
from longthread.memory.text.phrase import MARK


def fields_of(value: object) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, Send):
        return {"arg": value.arg}
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


class Walker:
    """Gives back the very same object where nothing in it has changed."""

    def edit(self, text: str, key: str, zone: Zone) -> str:
        raise NotImplementedError

    def edit_parts(self, texts: list[str]) -> list[str]:
        """For the blocks of one message, which read as one text."""
        return texts

    def visit(self, value: Any, own: Mapping[Any, Any], zone: Zone) -> None:
        """Sees each object and dictionary, with its `own` fields."""

    def skip(self, name: str, value: Any) -> None:
        """Sees each field that is left alone."""

    def channel(self, name: str, value: Any) -> Any:
        return self.walk({name: value}, Zone.STATE)[name]

    def _text(self, text: str, key: str, zone: Zone) -> str:
        edited = text if text in ROLES and zone is not Zone.DATA else self.edit(text, key, zone)
        if edited == text:
            return text
        if _is_json(text) and not _is_json(edited):
            valid = json.dumps(self.walk(json.loads(text), Zone.DATA, key), ensure_ascii=False)
            return self.edit(valid, key, zone)
        # Providers refuse brackets in a speaker's name.
        return edited.replace(MARK, MARK[1:-1]) if (key, zone) == ("name", Zone.MESSAGE) else edited

    def _blocks(self, blocks: list[Any]) -> list[Any]:
        texts = {n: b.get("text") if isinstance(b, dict) else b for n, b in enumerate(blocks)}
        said = {n: text for n, text in texts.items() if isinstance(text, str)}
        edited = self.edit_parts([*said.values()]) if len(said) > 1 else [*said.values()]
        if edited == [*said.values()]:
            return blocks
        blocks = list(blocks)
        for n, text in zip(said, edited, strict=True):
            blocks[n] = {**blocks[n], "text": text} if isinstance(blocks[n], dict) else text
        return blocks

    def _fields(self, value: Any, own: Mapping[Any, Any], zone: Zone, key: str) -> Any:
        zone = zone_of(value, own, zone)
        self.visit(value, own, zone)
        changed, renamed = dict[Any, Any](), dict[Any, str]()
        for name, item in own.items():
            if is_structure(name, own, zone):
                self.skip(name, item)
            elif item is not None:
                is_content = zone is Zone.MESSAGE and name == "content" and isinstance(item, list)
                given = self._blocks(item) if is_content else item
                if (new := self.walk(given, inside(zone, name), str(name))) is not item:
                    changed[name] = new
            # A key that is written like a variable names a field. Any other may be a person's.
            is_data = zone is Zone.DATA and isinstance(name, str) and isinstance(value, Mapping)
            if is_data and not (name.isidentifier() and name[0].islower()):
                renamed |= {name: new} if (new := self._text(name, key, zone)) != name else {}
        if not changed and not renamed:
            return value
        if isinstance(value, Mapping):
            return {renamed.get(name, name): changed.get(name, v) for name, v in own.items()}
        if isinstance(value, BaseModel):
            return value.model_copy(update=changed)
        value = copy(value)
        for name, item in changed.items():
            object.__setattr__(value, name, item)
        return value

    def walk(self, value: Any, zone: Zone, key: str = "") -> Any:
        if isinstance(value, Enum | bool):
            return value
        if isinstance(value, str):
            return self._text(value, key, zone)
        if isinstance(value, int | float):
            is_data = zone is Zone.DATA and self.edit(str(value), key, zone) != str(value)
            return MARK if is_data else value
        if isinstance(value, bytes):
            text = value.decode(errors="surrogateescape")
            edited = self._text(text, key, zone)
            return value if edited is text else edited.encode(errors="surrogateescape")
        if isinstance(value, list | tuple | set | frozenset | deque):
            items = [self.walk(item, zone, key) for item in value]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return getattr(value, "_make", type(value))(items)
        own = fields_of(value)
        return value if own is None else self._fields(value, own, zone, key)
