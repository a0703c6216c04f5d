import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests import endpoint, services
from tests.needs import need, probe


@pytest.fixture(scope="session")
def model_env():
    with endpoint.serving() as env:
        yield env


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_env):
    env = {**model_env, "LONGTHREAD_ORIGINS": "http://localhost:3000"}
    with services.Server(tmp_path_factory.mktemp("server"), env) as server:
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


@pytest.fixture(scope="module")
def browser():
    need(program := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on PATH")
    with sync_playwright() as playwright:
        yield probe("Chromium", lambda: playwright.chromium.launch(executable_path=program))


@pytest.fixture
def cli(model_env, tmp_path):
    def run(*arguments, status=0, input=None, cwd=tmp_path, **env):
        done = subprocess.run(
            [services.BIN / "longthread", *map(str, arguments)],
            env={**os.environ, **model_env, **env},
            cwd=cwd,
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def say(client, thread, *texts, graph="chatbot", **options):
    for text in texts:
        given = {"messages": [{"role": "user", "content": text}]}
        state = client.runs.wait(thread, graph, input=given, **options)
    return state


def echoed(*texts):
    return [line for text in texts for line in (text, f"You said: {text}")]
