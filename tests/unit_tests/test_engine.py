"""The engine and the real child program, around a stand-in for mistralrs."""

import os
import time

import psutil
import pytest

from longthread.errors import ModelFailure
from longthread.models import engine

# It answers with its process id and the number of the request, unless the request says otherwise.
MISTRALRS = """
import os, time
from itertools import count
from types import SimpleNamespace as Fields

ChatCompletionRequest, Which, numbers = Fields, Fields(Plain=Fields), count(1)

def part(text):
    return Fields(choices=[Fields(delta=Fields(content=text), finish_reason=None)], usage=None)

class Runner:
    def __init__(self, which):
        pass

    def send_chat_completion_request(self, asked):
        said = asked.messages[-1]["content"]
        yield part(f"{os.getpid()} {next(numbers)}")
        while said == "go on":
            time.sleep(0.01)
            yield part("more")
        while said == "long at first" and not os.path.exists(os.environ["SECOND"]):
            open(os.environ["BEGUN"], "w").close()
            time.sleep(0.01)
            yield part("more")
        if said == "reply":
            open(os.environ["SECOND"], "w").close()
        if said == "refuse":
            raise ValueError("too long")
        if said == "die":
            os._exit(1)
        if said == "hang":
            time.sleep(600)
"""


@pytest.fixture
def running(tmp_path, monkeypatch):
    (tmp_path / "mistralrs.py").write_text(MISTRALRS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for name in ("BEGUN", "SECOND"):
        monkeypatch.setenv(name, str(tmp_path / name))
    started = engine.Engine(tmp_path)
    yield started
    started._process.end()


def ask(running, text="hello", **options):
    return running.ask({"messages": [{"role": "user", "content": text}]}, **options)


def answer(parts):
    process, number = next(iter(list(parts)))["text"].split()
    return int(process), int(number)


def test_a_queued_reply_goes_ahead_of_a_queued_summary(running):
    next(busy := ask(running, "go on"))
    summary, first, second = ask(running, can_wait=True), ask(running), ask(running)
    busy.close()
    assert [answer(parts)[1] for parts in (first, second, summary)] == [2, 3, 4]


def test_a_summary_that_has_begun_gives_way_to_a_reply_and_starts_again(running, tmp_path):
    summary = ask(running, "long at first", can_wait=True)
    while not (tmp_path / "BEGUN").exists():
        time.sleep(0.01)
    assert answer(ask(running, "reply"))[1] == 2
    assert [part["text"].split()[1] for part in summary] == ["3"]


def test_a_refused_request_leaves_the_process_running(running):
    process, _ = answer(ask(running))
    with pytest.raises(ModelFailure, match="too long"):
        list(ask(running, "refuse"))
    assert answer(ask(running)) == (process, 3)


def test_a_process_that_dies_fails_one_request_and_not_the_queue(running):
    dying, behind = ask(running, "die"), ask(running)
    with pytest.raises(ModelFailure, match="lack of memory"):
        list(dying)
    assert answer(behind)[1] == 1


def test_a_silent_process_is_ended(running, monkeypatch):
    process, _ = answer(ask(running))
    monkeypatch.setattr(engine, "_SILENCE", 0.2)
    with pytest.raises(ModelFailure, match="silent"):
        list(ask(running, "hang"))
    assert not psutil.pid_exists(process)


def test_a_process_that_has_grown_ends_before_the_next_begins(running, monkeypatch):
    old, _ = answer(ask(running))
    monkeypatch.setattr(engine, "_GROWTH", -engine.GB)
    new, _ = answer(ask(running))
    assert new != old and not psutil.pid_exists(old)
