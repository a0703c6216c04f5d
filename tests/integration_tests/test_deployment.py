"""Outside the checkout: an image's recipe, a wheel, and Aegra."""

import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests import services
from tests.integration_tests.conftest import echoed, say
from tests.integration_tests.test_auth import ANN, BOB
from tests.integration_tests.test_server import eventually
from tests.needs import need, probe


def langgraph(*arguments):
    command = [services.BIN / "langgraph", *arguments]
    subprocess.run(
        command, cwd=services.PROJECT, check=True, env={"LANGGRAPH_CLI_NO_ANALYTICS": "1"}
    )


def test_the_image_uses_the_platforms_persistence(tmp_path):
    for config in ("langgraph.json", "langgraph.deploy.json"):
        langgraph("validate", "-c", config)
        langgraph("dockerfile", "-c", config, tmp_path / "Dockerfile")
    recipe = (tmp_path / "Dockerfile").read_text()
    assert "graph.py:graph" in recipe
    assert "LANGGRAPH_CHECKPOINTER" not in recipe
    assert "database.py" not in recipe


def test_a_wheel_serves_the_page_from_any_folder(tmp_path, model_env):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path]
    subprocess.run([*build, services.PROJECT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    env = {**model_env, "PYTHONPATH": str(tmp_path / "site")}
    server = services.Server(tmp_path / "elsewhere", env, [services.BIN / "longthread", "serve"])
    with server, server.client() as client:
        thread = client.threads.create()["thread_id"]
        say(client, thread, "Hello.")
        assert server.transcript(thread) == echoed("Hello.")
        assert str(tmp_path / "site") in (server.home / "server" / "langgraph.json").read_text()


def test_aegra_with_two_workers(tmp_path, model_env, postgres):
    need(services.AEGRA, "AEGRA_PYTHON")
    with ExitStack() as stack:
        env = {
            **model_env,
            "DATABASE_URL": postgres.database(),
            "REDIS_URL": probe("Redis", lambda: stack.enter_context(services.Redis(tmp_path))).url,
            "LONGTHREAD_API_KEYS": f"ann:{ANN},bob:{BOB}",
        }
        one, two = (stack.enter_context(services.aegra(tmp_path / n, env)) for n in ("one", "two"))
        first, second = (stack.enter_context(server.client(ANN)) for server in (one, two))
        thread = first.threads.create()["thread_id"]
        context = {"summarize_after_turns": 1, "keep_last_k": 0}
        run = first.runs.create(thread, "chatbot", input={"messages": "LINGER"}, context=context)
        eventually(lambda: second.threads.get_state(thread)["next"] == ["summarize"])
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda client, text: say(client, thread, text), [first, second], "ab"))
        first.runs.join(thread, run["run_id"])
        assert two.transcript(thread, ANN) in (echoed("LINGER", *"ab"), echoed("LINGER", *"ba"))

        assert one.get(f"/{thread}/transcript", BOB).status_code == 404
        assert one.get(f"/{thread}/transcript").status_code == 401
        with one.client(BOB) as bob:
            assert bob.store.search_items(["longthread"])["items"] == []
            with pytest.raises(httpx.HTTPStatusError):
                say(bob, thread, "Intruder.")

        first.threads.delete(thread)
        with services.psycopg.connect(env["DATABASE_URL"]) as connection:
            stored = connection.execute("SELECT prefix FROM store").fetchall()
        assert stored == [("longthread.deleted",)]
