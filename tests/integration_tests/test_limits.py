"""Each stated limit, tried just over it, under a cap on memory and processor time."""

import json
import os
import resource
import subprocess
import sys

import httpx
import pytest

from longthread.runtime import limits
from tests import services
from tests.integration_tests.conftest import say
from tests.integration_tests.test_auth import ANN, BOB
from tests.integration_tests.test_erasure import KEYS

ATTEMPTS = """
import io, json
from tests.harness import Chat
from longthread import Context
from longthread.cli.formats.reading import Hints, read_file
from longthread.runtime.limits import *

chat, nested = Chat(), []
chat.say("One.")
for _ in range(NESTING - 1):
    nested = [nested]
image = {"type": "image", "mime_type": "image/png", "base64": "A" * RUN_BYTES}
before, refusals = chat.state, []
for attempt in [
    lambda: chat.say("x" * (MESSAGE_CHARACTERS + 1)),
    lambda: chat.edit("x" * (MESSAGE_CHARACTERS + 1)),
    lambda: chat.run({"messages": ["x"] * (RUN_MESSAGES + 1)}),
    lambda: chat.say([image]),
    lambda: chat.run({"messages": "x", "extra": nested}),
    lambda: Context(max_prompt_tokens=MIN_PROMPT_TOKENS - 1),
    lambda: Context(max_prompt_tokens=MAX_PROMPT_TOKENS + 1),
    lambda: Context(user_profile="word " * 2401),
    lambda: chat.record.transcript(limit=PAGE_SIZE + 1),
    lambda: chat.record.audit(limit=PAGE_SIZE + 1),
    lambda: read_file(io.BytesIO(b"x" * (IMPORT_BYTES + 1)), Hints((), (), None)),
]:
    try:
        attempt()
    except ValueError as error:
        refusals.append(str(error))
assert chat.state == before
print(json.dumps(refusals))
"""
NAMED = [
    "1,000,000 characters",
    "1,000,000 characters",
    "20,000 messages",
    "32,000,000 bytes",
    "32 levels",
    "300",
    "1000000",
    "60%",
    "1000",
    "1000",
    "250,000,000 bytes",
]


def capped(**caps):
    def apply():
        for name, most in caps.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))

    return apply


def test_input_just_over_a_limit_is_refused_and_changes_nothing():
    done = subprocess.run(
        [sys.executable, "-c", ATTEMPTS],
        cwd=services.PROJECT,
        env={**os.environ, "LONGTHREAD_EMBEDDINGS": "none", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=capped(DATA=1_000_000_000, CPU=30),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for refusal, limit in zip(json.loads(done.stdout), NAMED, strict=True):
        assert limit in refusal


def test_requests_just_over_a_limit(tmp_path, model_env):
    env = {**model_env, **KEYS, "LONGTHREAD_EMBEDDINGS": "none", "OPENBLAS_NUM_THREADS": "1"}
    server = services.Server(tmp_path, env)
    server.options["preexec_fn"] = capped(DATA=2_000_000_000, CPU=120)
    with server, server.client(ANN) as ann, server.client(BOB) as bob:
        thread = bob.threads.create()["thread_id"]
        large = httpx.post(f"{server.url}/threads", content=b" " * (limits.RUN_BYTES + 1))
        assert large.status_code == 413
        assert server.get("", BOB, limit=limits.PAGE_SIZE + 1).status_code == 422
        with pytest.raises(Exception, match="at most 32000"):
            say(bob, thread, "Hi.", context={"max_prompt_tokens": limits.REMOTE_PROMPT_TOKENS + 1})

        hers = ann.threads.create()["thread_id"]
        later = {"input": {"messages": "Hi."}, "after_seconds": 3600}
        for _ in range(limits.RUNS_PER_MINUTE):
            ann.runs.create(hers, "chatbot", **later)
        for thread_id in (hers, None):
            with pytest.raises(httpx.HTTPStatusError, match="300 runs a minute") as refusal:
                ann.runs.create(thread_id, "chatbot", **later)
            assert refusal.value.response.status_code == 429
            assert 0 < int(refusal.value.response.headers["retry-after"]) <= 60
        assert server.get(f"/{hers}/ticket", ANN).status_code == 429
        assert say(bob, thread, "Hi.")["messages"][-1]["content"] == "You said: Hi."


def test_the_rate_is_settable_and_its_minute_passes(monkeypatch):
    from longthread.server import rate

    monkeypatch.setenv("LONGTHREAD_RUNS_PER_MINUTE", "2")
    for second in (0, 30, 60):
        monkeypatch.setattr(rate, "monotonic", lambda second=second: second)
        rate.count("cy")
    with pytest.raises(Exception, match="again in 30 s"):
        rate.count("cy")
    monkeypatch.setenv("LONGTHREAD_RUNS_PER_MINUTE", "many")
    with pytest.raises(Exception, match="whole number"):
        rate.allowed()


def test_a_disk_that_takes_no_more_is_one_line(cli, model_env, tmp_path):
    cli("ask", "One.", LONGTHREAD_EMBEDDINGS="none")
    done = subprocess.run(
        [services.BIN / "longthread", "ask", "-c"],
        input=os.urandom(200_000).hex(),
        cwd=tmp_path,
        env={**os.environ, **model_env, "LONGTHREAD_EMBEDDINGS": "none"},
        preexec_fn=capped(FSIZE=150_000),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    [_, error] = done.stderr.splitlines()
    assert "free space" in error
    assert "You said: One." in cli("transcript").stdout
