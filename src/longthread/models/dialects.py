"""What differs between providers' clients, in one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.runnables import RunnableWithFallbacks

from longthread.models.chat import name_of

OPENAI_HOST = "api.openai.com"


@dataclass(frozen=True)
class Dialect:
    """The defaults are safe with a model of which nothing is known."""

    known: bool = False  # then an answer that is whole says why it ended
    cache: Literal["", "key", "control", "point"] = ""
    binds_reasoning: bool = False  # it refuses reasoning if anything before it has changed
    names_documents: bool = False  # each needs a name of its own, with few punctuation marks
    fetches_links: bool = False  # the client would, from this machine and with no timeout
    unreadable: frozenset[str] = frozenset()  # kinds of attachment
    # Options of `with_structured_output`, or None where the schema has to go in the prompt.
    structured: Mapping[str, Any] | None = field(default_factory=dict)
    bounds_lists: bool = True  # whether a schema may say `maxItems`


_STRICT = {"method": "json_schema", "strict": True}
_CLAUDE = Dialect(True, "control", binds_reasoning=True, structured={"method": "json_schema"})
# By class, so that a subclass for another service gets its parent's wire format.
_CLIENTS = {
    "AzureChatOpenAI": Dialect(True, structured=_STRICT, bounds_lists=False),
    "BaseChatOpenAI": Dialect(True),
    "ChatAnthropic": _CLAUDE,
    "ChatBedrock": Dialect(binds_reasoning=True),
    "ChatBedrockConverse": Dialect(True, "point", binds_reasoning=True, names_documents=True),
    "ChatGoogleGenerativeAI": Dialect(True, fetches_links=True),
    "ChatMistralAI": Dialect(True),
    "ChatOllama": Dialect(True, unreadable=frozenset({"pdf", "file", "audio", "video"})),
    "EmbeddedChat": Dialect(unreadable=frozenset({"image", "pdf", "file", "audio", "video"})),
}


def client_of(model: Any) -> Any:
    """The chat model inside bindings, retries and fallbacks."""
    while inner := vars(model).get("bound") or vars(model).get("runnable"):
        model = inner
    return model


def identity_of(model: Any) -> tuple[str, ...]:
    """A key for what has been learnt of a model, which outlasts any one client."""
    client = client_of(model)
    return type(client).__name__, name_of(client), str(getattr(client, "openai_api_base", ""))


def _is_openai(client: Any) -> bool:
    """Other services speak its protocol, and refuse the fields that they do not know."""
    host = getattr(getattr(getattr(client, "root_client", None), "base_url", None), "host", "")
    return f".{host}".endswith(f".{OPENAI_HOST}")


def _needs_its_reasoning(client: Any) -> bool:
    """Claude with a fixed thinking budget refuses a tool step that comes without its reasoning."""
    extra = getattr(client, "additional_model_request_fields", None) or {}
    thinking = getattr(client, "thinking", None) or extra.get("thinking") or {}
    return isinstance(thinking, Mapping) and thinking.get("type") == "enabled"


def dialect_of(model: Any) -> Dialect:
    client = client_of(model)
    names = (kind.__name__ for kind in type(client).__mro__)
    dialect = next((_CLIENTS[name] for name in names if name in _CLIENTS), Dialect())
    profile = getattr(client, "profile", None) or {}
    if _is_openai(client):
        dialect = replace(dialect, cache="key", structured=_STRICT)
    if dialect.binds_reasoning and _needs_its_reasoning(client):
        dialect = replace(dialect, binds_reasoning=False)
    if dialect.cache == "point":  # Bedrock serves many makers' models
        if not profile.get("cache", {}).get("explicit"):
            dialect = replace(dialect, cache="")
        if profile.get("tool_choice") is False:
            dialect = replace(dialect, structured=None)
    if profile.get("image_inputs") is False:
        dialect = replace(dialect, unreadable=dialect.unreadable | {"image"})
    if isinstance(model, RunnableWithFallbacks):  # another provider may get the same request
        dialect = replace(dialect, known=False, cache="", structured={}, unreadable=frozenset())
    return dialect
