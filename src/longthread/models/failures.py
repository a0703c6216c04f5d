"""Gives every provider's failure one of LangChain's error types, and explains it in one line."""

import re
from functools import cache
from typing import Any

from langchain_core import exceptions as kinds
from langchain_core.language_models import BaseChatModel
from langgraph.errors import GraphBubbleUp

from longthread.errors import LongthreadError, ModelFailure
from longthread.memory.text.secrets import mask
from longthread.models.chat import name_of


class CutOffError(kinds.ModelError):
    """The model reached its length limit before it had said anything of use."""


class NoAnswerError(kinds.ModelError):
    """The model ended with neither text nor a tool call that can be made."""

    is_retryable = True


Kind = type[kinds.ModelError]

_ADVICE: dict[Kind, str] = {
    kinds.ModelRefusalError: "{name} declined to answer, or its content filter stopped it{said}.",
    kinds.ContextOverflowError: "The prompt is too long for {name}. Lower max_prompt_tokens.",
    kinds.ModelAuthenticationError: "{name} refused the key{status}. Check {key}.",
    kinds.ModelPermissionDeniedError: (
        "{name} refused the key{status}. Check {key}, and that it may use this model."
    ),
    kinds.ModelNotFoundError: (
        "{name} is not a model that the endpoint knows{status}. Check LONGTHREAD_MODEL."
    ),
    kinds.ModelRateLimitError: (
        "{name} is over its rate limit or quota{status}. Wait, or check the account."
    ),
    kinds.ModelTimeoutError: "{name} timed out. Try again.",
    kinds.IncompleteStreamError: "The answer of {name} broke off before its end. Try again.",
    kinds.ModelConnectionError: (
        "Could not reach {name}. Check {endpoint}, and that the endpoint is running."
    ),
    kinds.ModelAPIError: "{name} had a server error{status}. Try again.",
    kinds.ModelInvalidRequestError: (
        "{name} failed: the request is invalid{status}{said}. Change the message or its "
        "attachments, or choose another model."
    ),
    CutOffError: "The answer of {name} was cut off at its length limit.",
    NoAnswerError: "{name} ended without an answer{said}. Try again.",
}
_BY_STATUS: dict[int, Kind] = {
    **dict.fromkeys((400, 413, 415, 422), kinds.ModelInvalidRequestError),
    **dict.fromkeys(range(500, 600), kinds.ModelAPIError),
    401: kinds.ModelAuthenticationError,
    403: kinds.ModelPermissionDeniedError,
    404: kinds.ModelNotFoundError,
    408: kinds.ModelTimeoutError,
    429: kinds.ModelRateLimitError,
}
# What providers report as just another invalid request.
_BY_CODE: dict[str, Kind] = {
    "API_KEY_INVALID|API key not valid": kinds.ModelAuthenticationError,
    "model identifier is invalid": kinds.ModelNotFoundError,
    "content_filter|content_policy_violation|invalid_prompt": kinds.ModelRefusalError,
}
# The HTTP libraries and SDKs share no base class, and most of them are optional.
_BY_NAME: dict[str, Kind] = {
    "ContentFilterFinishReason": kinds.ModelRefusalError,
    "LengthFinishReason": CutOffError,
    "NoCredentials|PartialCredentials|TokenRetrieval": kinds.ModelAuthenticationError,
    "[Tt]hrottlingException": kinds.ModelRateLimitError,
    "Timeout": kinds.ModelTimeoutError,
    "ProtocolError|ReadError|ResponseStreaming|ClientPayload": kinds.IncompleteStreamError,
    "EventStreamError": kinds.IncompleteStreamError,
    "Connect": kinds.ModelConnectionError,
}
_BROKE_OFF = "Incomplete Bedrock response|No generations found|No data received from Ollama"
_AWS = ("the AWS credentials", "AWS_REGION")
_SETTINGS = {  # a provider's key and its address
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "azure_openai": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "google_genai": ("GOOGLE_API_KEY", "the network"),
    "mistralai": ("MISTRAL_API_KEY", "the network"),
    "ollama": ("OLLAMA_API_KEY", "OLLAMA_HOST"),
    **dict.fromkeys(("bedrock", "bedrock_converse", "anthropic_bedrock"), _AWS),
}


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    places = [getattr(error, "status_code", None), getattr(response, "status_code", None)]
    if isinstance(response, dict):
        places.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    places += [getattr(error, "code", None), getattr(error.__cause__, "code", None)]
    return next((status for status in places if isinstance(status, int) and status >= 400), None)


def _matching(table: dict[str, Kind], text: str) -> Kind | None:
    return next((kind for pattern, kind in table.items() if re.search(pattern, text)), None)


def kind_of(error: BaseException) -> Kind | None:
    """What went wrong, whichever client reports it. None if it is not a model's failure."""
    kind = next((kind for kind in _ADVICE if isinstance(error, kind)), None)
    kind = kind or _BY_STATUS.get(_status(error) or 0)
    if kind is kinds.ModelInvalidRequestError:
        return _matching(_BY_CODE, f"{getattr(error, 'code', '')} {error}") or kind
    if not kind and re.match(_BROKE_OFF, str(error)):
        return kinds.IncompleteStreamError
    code = re.match(r"An error occurred \((\w+)\)", str(error))  # in the middle of an AWS stream
    return kind or _matching(_BY_NAME, f"{type(error).__name__} {code[1] if code else ''}")


def may_pass(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    return bool(getattr(kind_of(error) or error, "is_retryable", False))


def explain(error: Exception, model: str | BaseChatModel, *, quote: bool) -> str:
    """The cause and the fix. A provider's own words may echo the prompt, so `quote` is opt-in."""
    if isinstance(error, LongthreadError):
        return str(error)
    name, status = name_of(model), _status(error)
    words = " ".join(mask(str(error)[:300]).split()).rstrip(".") if quote else ""
    if not (kind := kind_of(error)):
        cause = words or f"status {status or 'unknown'}"
        return f"{name} failed ({cause}). Try again, or choose another model."
    provider = model.partition(":")[0] if isinstance(model, str) else ""
    usual = f"{provider.upper()}_API_KEY" if provider else "its API key"
    key, endpoint = _SETTINGS.get(provider, (usual, "its address"))
    return _ADVICE[kind].format(
        name=name,
        key=key,
        endpoint=endpoint,
        status=f" ({status})" if status else "",
        said=f": {words}" if words else "",
    )


@cache
def _failure_type(own: Any, kind: Any, passing: bool) -> type[Exception]:
    fields = {"__str__": BaseException.__str__, "is_retryable": passing}
    # A server shows the message of a RuntimeError. LangGraph's default RetryPolicy retries none,
    # unless it is a ConnectionError too.
    added = [base for base in (kind, ConnectionError if passing else None) if base]
    try:
        bases = (ModelFailure, own, *(base for base in added if not issubclass(own, base)))
        return type(own.__name__, bases, fields)
    except TypeError:  # not every class can be combined
        return type(own.__name__, (ModelFailure, *added), fields)


def failure(error: Exception, model: str | BaseChatModel, *, quote: bool) -> Exception:
    """An error of the same type and fields, which is a `ModelFailure` too, and names the fix."""
    if isinstance(error, LongthreadError | GraphBubbleUp):
        return error
    own: Any = type(error)
    cause: Any = kind_of(error)
    kind = _failure_type(own, cause, may_pass(error))
    explained = (OSError if issubclass(kind, OSError) else Exception).__new__(kind)
    vars(explained).update(vars(error))
    explained.args = (explain(error, model, quote=quote),)
    return explained
