import os
import subprocess
from contextlib import ExitStack

import pytest

from tests import endpoint, services
from tests.needs import probe


@pytest.fixture(scope="session")
def model_env():
    with endpoint.serving() as env:
        yield env


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_env):
    with services.Server(tmp_path_factory.mktemp("server"), model_env) as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


@pytest.fixture(scope="session")
def postgres():
    with ExitStack() as stack:
        cluster = probe("PostgreSQL", lambda: stack.enter_context(services.postgres()))
        probe("pgvector in the PostgreSQL on PATH", cluster.check_pgvector)
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres").database())
    return request.param


@pytest.fixture
def cli(model_env, tmp_path):
    def run(*arguments, status=0, input=None, **env):
        done = subprocess.run(
            [services.BIN / "longthread", *map(str, arguments)],
            env={**os.environ, **model_env, **env},
            cwd=tmp_path,
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def say(client, thread, *texts, **options):
    for text in texts:
        given = {"messages": [{"role": "user", "content": text}]}
        state = client.runs.wait(thread, "chatbot", input=given, **options)
    return state


def echoed(*texts):
    return [line for text in texts for line in (text, f"You said: {text}")]
