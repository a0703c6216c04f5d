"""Finds a chat model by name, and explains its failures in one line."""

import os
from functools import lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from longthread.context import Context
from longthread.errors import InputError, SetupError
from longthread.memory.text.secrets import mask


def name_of(model: str | BaseChatModel) -> str:
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "source"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def announce(context: Context) -> str:
    """Which model is in use, and how to choose another."""
    name = name_of(context.model)
    if not name.startswith("local:"):
        return f"Model: {name}"
    return (
        f"Model: {name}, which is small and slow. For a stronger one, set OPENAI_API_KEY or "
        "LONGTHREAD_MODEL=provider:model."
    )


def check_remote(model: str | BaseChatModel) -> None:
    """A remote caller may choose a model, but not one that would be downloaded."""
    provider, _, source = name_of(model).partition(":")
    if provider not in ("local", "huggingface"):
        return
    from longthread.models.embedded import is_prepared

    own = Context()
    if model not in (own.model, own.summary_model) and not (
        provider == "local" and is_prepared(source)
    ):
        raise InputError(
            f"{model} is not set up on this server, and a request cannot start a download. "
            "Its operator can name it in LONGTHREAD_MODEL."
        )


def load(model: str | BaseChatModel) -> BaseChatModel:
    if not isinstance(model, str):
        return model
    provider, _, name = model.partition(":")
    if provider == "local":
        from longthread.models.embedded import EmbeddedChat, start

        start(name)
        return EmbeddedChat(source=name)
    return _hosted(provider, name, os.getenv("OPENAI_BASE_URL"), os.getenv("OPENAI_API_KEY"))


@lru_cache(maxsize=32)
def _hosted(provider: str, name: str, base_url: str | None, key: str | None) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    options: dict[str, Any] = {}
    if provider == "openai":
        if not base_url and not key:
            raise SetupError(f"openai:{name} needs a key. Set OPENAI_API_KEY.")
        options = {"timeout": 120, "max_retries": 2, "stream_usage": True}
        if base_url:
            # Ollama, vLLM and llama.cpp serve Chat Completions, and need no key.
            options |= {"base_url": base_url, "api_key": key or "none", "use_responses_api": False}
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    except Exception as error:
        cause = " ".join(mask(str(error)).split())[:400]
        raise SetupError(f"Cannot use {provider}:{name}: {cause}") from None
    return model
