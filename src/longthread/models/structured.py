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
from longthread.memory.wellformed import with_one_system_message
from longthread.models import answer
from longthread.models.dialects import Dialect, dialect_of, identity_of
from longthread.models.failures import CutOffError, NoAnswerError, kind_of

_ABOUT_THE_SCHEMA = re.compile("schema|response_format|grammar")
_OBJECT = re.compile(r'\{\s*"')
_prompted: set[tuple[str, ...]] = set()  # the models with which only the prompt has worked


@dataclass(frozen=True)
class Structured:
    raw_message: AIMessage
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


def _read(result: Any, model: BaseChatModel, schema: dict[str, Any]) -> Structured:
    raw = result["raw"]
    try:
        answer.read(raw, model, whole=True)
    except (CutOffError, NoAnswerError):
        raise Unreadable(raw) from None
    # A client's parser completes JSON that stops half way, so text is read here.
    from_text = "{" in raw.text and not raw.tool_calls
    parsed = json_in(raw.text, schema.get("required", [])) if from_text else result.get("parsed")
    if parsed is None:
        raise Unreadable(raw)
    return Structured(raw, parsed)


def _with_schema(messages: Sequence[BaseMessage], schema: dict[str, Any]) -> list[BaseMessage]:
    """The budget has counted the schema. What is left out of it here pays for the sentence."""
    fields = {key: value for key, value in schema.items() if key != "title"}
    compact = json.dumps(fields, separators=(",", ":")).replace(',"additionalProperties":false', "")
    rule = SystemMessage(prompts.ANSWER_IN_JSON.format(schema=compact))
    return with_one_system_message([*messages, rule])


def _prompt_may_help(error: Exception, dialect: Dialect) -> bool:
    if isinstance(error, Unreadable):
        return dialect.known  # some servers accept a schema, and then ignore it
    refused = kind_of(error) is ModelInvalidRequestError or _ABOUT_THE_SCHEMA.search(str(error))
    return bool(refused) or isinstance(error, NotImplementedError)


def _ask(
    model: BaseChatModel,
    schema: dict[str, Any],
    messages: Sequence[BaseMessage],
    config: RunnableConfig,
) -> Structured:
    dialect, key, failed = dialect_of(model), identity_of(model), None
    if dialect.structured is not None and key not in _prompted:
        sent = schema if dialect.bounds_lists else _unbounded(schema)
        try:
            native = model.with_structured_output(sent, include_raw=True, **dialect.structured)
            return _read(native.invoke(messages, config), model, schema)
        except Exception as error:
            if not _prompt_may_help(error, dialect):
                raise
            failed = error
    try:
        result = _read({"raw": model.invoke(_with_schema(messages, schema), config)}, model, schema)
    except Unreadable as error:
        raise failed or error from None
    # One unreadable answer is no proof that the provider's own way never works.
    if dialect.known and failed and not isinstance(failed, Unreadable):
        _prompted.add(key)
    return result


def structured(
    model: BaseChatModel, schema: dict[str, Any]
) -> Runnable[Sequence[BaseMessage], Structured]:
    """Raises `ModelRefusalError` for a refusal or a content filter, `Unreadable` for an answer
    that is cut off or holds no such JSON, and otherwise the client's own error."""

    def ask(messages: Sequence[BaseMessage], config: RunnableConfig) -> Structured:
        try:
            return _ask(model, schema, messages, _unheard(config))
        except Exception as error:
            if kind_of(error) is ModelRefusalError and not isinstance(error, ModelRefusalError):
                raise ModelRefusalError(str(error)) from error
            raise

    return RunnableLambda(ask, name="structured")
