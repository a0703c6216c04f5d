import importlib
import os
import socket
from functools import partial

import pytest

from longthread.models import chat, dialects, replying, structured
from tests.contract_tests.server import serving
from tests.needs import probe

_CLOUDS = ("AWS_", "AZURE_", "GOOGLE_", "GEMINI_", "ANTHROPIC_", "OLLAMA_", "MISTRAL_")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No client finds a real key, looks for one on a metadata address, or reaches another host."""
    for name in list(os.environ):
        if name.startswith(_CLOUDS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("LONGTHREAD_EMBEDDINGS", "none")
    others = []

    def resolve(real, host, *args, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise OSError(f"{host} is not loopback")
        return real(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", partial(resolve, socket.getaddrinfo))
    yield
    assert not others


@pytest.fixture
def provider(request, monkeypatch):
    """Parametrized with a subclass of `Provider`."""
    probe(request.param.package, lambda: importlib.import_module(request.param.package))
    with serving(request.param()) as provider:
        for name, value in provider.environment().items():
            monkeypatch.setenv(name, value)
        if getattr(provider, "is_openai", False):
            monkeypatch.setattr(dialects, "OPENAI_HOST", "127.0.0.1")
        monkeypatch.setattr(structured, "_prompted", set())
        monkeypatch.setattr(replying, "_refuse_cache_hints", set())
        chat._hosted.cache_clear()
        yield provider
    chat._hosted.cache_clear()
