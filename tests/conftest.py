import os

import pytest
from hypothesis import settings

from longthread.models.embeddings import embedder
from tests.harness import Chat
from tests.needs import need, probe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--data", default="../shared/data", help="the public conversations, if any")
    parser.addoption("--kills", type=int, default=4, help="rounds of kill -9 on each database")
    parser.addoption("--rounds", type=int, default=1, help="of 15 moves against a real server")
    parser.addoption("--seed", default="0", help="for those moves")
    parser.addoption("--fuzz", type=int, default=200, help="examples for each parser")


def pytest_configure(config):
    settings.register_profile("run", settings(), max_examples=config.getoption("--fuzz"))
    settings.load_profile("run")
    # No test may reach the developer's own keys, data or tracing.
    for name in list(os.environ):
        if name.startswith(("LONGTHREAD_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "DATABASE_URL")):
            del os.environ[name]
    os.environ["LONGTHREAD_MODEL"] = "openai:no-real-model-in-tests"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGTHREAD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def chat():
    return Chat()


@pytest.fixture(scope="session")
def embeddings():
    """For tests of search by meaning."""
    need(embedder().available, "the embedding model, which could not be downloaded")


@pytest.fixture(scope="session")
def real():
    """A real tokenizer's count."""
    from bench.tokens import OPEN_MODEL, open_tokenizer

    return probe(f"the tokenizer of {OPEN_MODEL}", open_tokenizer)


@pytest.fixture
def airline(request):
    from bench.data import load

    folder = request.config.rootpath / request.config.getoption("--data")
    if not folder.is_dir():
        pytest.skip("the public conversations are not here: pass --data")
    return load(folder, "airline")
