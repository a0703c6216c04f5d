"""Asks any model for JSON: in its provider's own way, or else with the schema in the prompt."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.exceptions import ModelInvalidRequestError, ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from longthread import prompts
from longthread.memory.summary.drafting import Unreadable
from longthread.models import answer
from longthread.models.chat import name_of
from longthread.models.dialects import client_of, dialect_of
from longthread.models.failures import CutOffError, kind_of
from longthread.models.request import with_one_system_message

_ABOUT_THE_SCHEMA = re.compile("schema|response_format|grammar")
_OBJECT = re.compile(r'\{\s*"')
_prompted: set[tuple[str, ...]] = set()  # the models with which only the prompt has worked


@dataclass(frozen=True)
class Structured:
    raw: AIMessage
    parsed: Any


def json_in(text: str, keys: Sequence[str]) -> Any:
    """The last whole object with these keys, whatever is said or thought around it."""
    if not text.lstrip().startswith("{"):
        text = text.rpartition("</think>")[2].partition("<think>")[0]
    found, at, decoder = None, 0, json.JSONDecoder(strict=False)
    while start := _OBJECT.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            at = start.end()
        else:
            found = value if value.keys() >= set(keys) else found
    return found


def _unbounded(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _unbounded(value) for key, value in schema.items() if key != "maxItems"}


def _unheard(config: RunnableConfig) -> RunnableConfig:
    """Without the listeners that stream tokens to a user. `astream_events` ignores `nostream`."""
    if not isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        return config
    callbacks = callbacks.copy()
    for handler in [h for h in callbacks.handlers if hasattr(h, "tap_output_aiter")]:
        callbacks.remove_handler(handler)
    return {**config, "callbacks": callbacks}


class _Asking:
    def __init__(self, model: BaseChatModel, schema: dict[str, Any]) -> None:
        self.model, self.schema, self.dialect = model, schema, dialect_of(model)
        client = client_of(model)
        address = getattr(client, "openai_api_base", None) or getattr(client, "base_url", None)
        self.key = (type(client).__name__, name_of(client), str(address))

    def _native(self, messages: Sequence[BaseMessage]) -> Runnable[Any, Structured]:
        schema = self.schema if self.dialect.bounds_lists else _unbounded(self.schema)
        options = self.dialect.structured or {}
        return self.model.with_structured_output(schema, include_raw=True, **options) | self._read

    def _in_prompt(self, messages: Sequence[BaseMessage]) -> Runnable[Any, Structured]:
        # The budget has counted the schema, with the spaces and the title that pay for the rule.
        fields = {key: self.schema[key] for key in self.schema.keys() - {"title"}}
        compact = json.dumps(fields, separators=(",", ":"), sort_keys=True)
        compact = compact.replace('"additionalProperties":false,', "")
        rule = SystemMessage(prompts.ANSWER_IN_JSON.format(schema=compact))
        asked = with_one_system_message([*messages, rule])
        return RunnableLambda(lambda _: asked) | self.model | (lambda raw: self._read({"raw": raw}))

    def _read(self, result: Any) -> Structured:
        raw: Any = answer.read(result["raw"], self.model, whole=True)
        # A client's parser completes JSON that stops half way, so text is read here.
        from_text = "{" in raw.text and not raw.tool_calls
        keys = self.schema.get("required", [])
        parsed = json_in(raw.text, keys) if from_text else result.get("parsed")
        if parsed is None:
            raise Unreadable
        return Structured(raw, parsed)

    def _ways(self) -> list[Any]:
        native = self.dialect.structured is not None and self.key not in _prompted
        return [self._native, self._in_prompt] if native else [self._in_prompt]

    def _note(self, error: Exception, way: Any, earlier: Exception | None) -> Exception:
        """Raises, unless the prompt may succeed where the provider's own way has failed."""
        kind = kind_of(error)
        if kind is ModelRefusalError and not isinstance(error, ModelRefusalError):
            raise ModelRefusalError(str(error)) from error
        if kind is CutOffError:
            raise Unreadable from error
        # Some servers accept a schema, and neither enforce it nor show it to the model.
        ignored = isinstance(error, Unreadable) and self.dialect.known
        refused = kind is ModelInvalidRequestError or _ABOUT_THE_SCHEMA.search(str(error))
        if way == self._native and (ignored or refused or isinstance(error, NotImplementedError)):
            return error
        raise earlier if earlier and isinstance(error, Unreadable) else error

    def _worked(self, result: Structured, earlier: Exception | None) -> Structured:
        if earlier and self.dialect.known:
            _prompted.add(self.key)
        return result

    def invoke(self, messages: Sequence[BaseMessage], config: RunnableConfig) -> Structured:
        failed = None
        for way in self._ways():
            try:
                return self._worked(way(messages).invoke(messages, _unheard(config)), failed)
            except Exception as error:
                failed = self._note(error, way, failed)
        raise AssertionError

    async def ainvoke(self, messages: Sequence[BaseMessage], config: RunnableConfig) -> Structured:
        failed = None
        for way in self._ways():
            try:
                return self._worked(await way(messages).ainvoke(messages, _unheard(config)), failed)
            except Exception as error:
                failed = self._note(error, way, failed)
        raise AssertionError


def structured(
    model: BaseChatModel, schema: dict[str, Any]
) -> Runnable[Sequence[BaseMessage], Structured]:
    """Raises `ModelRefusalError` for a refusal or a content filter, `Unreadable` for an answer
    that is cut off or holds no such JSON, and otherwise the client's own error."""
    asking = _Asking(model, schema)
    return RunnableLambda(asking.invoke, asking.ainvoke, name="structured")
