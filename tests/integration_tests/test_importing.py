"""Importing with the real command and through a real server."""

import asyncio
import io
import json
import os

import httpx
import pexpect
import pytest

from longthread import forget
from longthread.cli import planning
from longthread.cli.connecting import connect
from longthread.cli.formats.reading import Hints, read_file
from longthread.cli.importing import Import
from longthread.errors import InputError
from tests import endpoint, exports, services
from tests.exports import ANSWERED, ASKED, as_bytes, chatgpt, zipped

TWO = zipped({"conversations.json": [*exports.CHATGPT, chatgpt("b", "Stove", "No spark.")]})


def long_chat(count, repeats=1):
    return [
        chatgpt("a", "Tent", *(f"Line {n} is about pole TP-{n}." * repeats for n in range(count)))
    ]


@pytest.fixture
async def backend(model_env, monkeypatch):
    for name, value in {**model_env, "LONGTHREAD_EMBEDDINGS": "none"}.items():
        monkeypatch.setenv(name, value)
    async with connect(None) as backend:
        yield backend


async def bring(backend, content, runs=None, thread=None):
    """Stops after this many `runs`."""
    export = read_file(io.BytesIO(as_bytes(content)), Hints())
    targets = await planning.plan(backend, export, await backend.settings(), thread)
    async for _ in Import(backend, targets).steps():
        if runs and not (runs := runs - 1):
            break
    return planning.report(export, targets)


async def texts(backend, report):
    return [entry["text"] for entry in await backend.messages(report["thread_id"])]


def test_a_dry_run_an_import_and_the_same_again(cli, tmp_path):
    (file := tmp_path / "export.zip").write_bytes(TWO)
    report = cli("import", file, "--dry-run").stdout
    for fact in "ChatGPT", "c-1  Tent", "2026-05-07 09:00 to 2026-05-07 09:02", "reasoning: 1":
        assert fact in report
    done = cli("import", file)
    assert done.stderr == report  # so the dry run had stored nothing
    listed = json.loads(cli("threads", "--json").stdout)
    assert {t["thread_id"]: t["title"] for t in listed} == dict(
        zip(done.stdout.split(), ["Tent", "Stove"], strict=True)
    )
    again = json.loads(cli("import", file, "--conversation", "Stove", "--json").stdout)
    assert (again["thread_id"], again["messages"]) == (done.stdout.split()[1], 1)
    assert again["threads"][0]["new"] == 0


def test_a_terminal_gets_the_cost_and_then_a_bar(model_env, tmp_path):
    (file := tmp_path / "conversations.json").write_bytes(as_bytes(long_chat(300, 2)))
    env = {**os.environ, **model_env, "TERM": "xterm", "LONGTHREAD_EMBEDDINGS": "none"}
    command = str(services.BIN / "longthread")
    with pexpect.spawn(command, ["import", str(file)], env=env, timeout=120) as terminal:
        for shown in r"about \d+ summary calls to openai:echo", "Importing", "300/300", pexpect.EOF:
            terminal.expect(shown)


async def test_the_summary_calls_are_as_many_as_were_announced(backend):
    endpoint.requests.clear()
    report = await bring(backend, long_chat(450, 3))
    assert report["summary_calls"] == len(endpoint.requests) > 2


async def test_an_import_that_stopped_is_finished_and_a_later_export_adds_to_it(backend):
    first = await bring(backend, long_chat(210), runs=1)
    reports = [await bring(backend, long_chat(count)) for count in (210, 210, 213, 210)]
    assert [report["threads"][0]["new"] for report in reports] == [10, 0, 3, 0]
    assert await texts(backend, first) == [f"Line {n} is about pole TP-{n}." for n in range(213)]
    assert [thread["title"] for thread in await backend.threads(10)] == ["Tent"]


@pytest.mark.parametrize("stop", [["recall"], []], ids=["unlisted", "untitled"])
async def test_a_run_that_stopped_after_storing_its_messages_is_finished(backend, stop):
    export = read_file(io.BytesIO(as_bytes(exports.ZENDESK)), Hints())
    [target] = await planning.plan(backend, export, await backend.settings())
    thread = await backend.open(target.thread_id)
    await thread.graph.ainvoke(next(target.runs()), thread.config, interrupt_before=stop)
    assert len(await texts(backend, await bring(backend, exports.ZENDESK))) == 3
    assert [thread["title"] for thread in await backend.threads(10)] == ["Tent"]


async def test_summaries_that_failed_are_made_by_the_next_import(backend, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LONGTHREAD_SUMMARY_MODEL", "openai:wrong-key")
        report = await bring(backend, long_chat(300, 2))
    assert len(await texts(backend, report)) == 300
    assert not await backend.audit(report["thread_id"])
    assert (await bring(backend, long_chat(300, 2)))["summary_calls"] > 0
    assert await backend.audit(report["thread_id"])
    assert (await bring(backend, long_chat(300, 2)))["summary_calls"] == 0


async def test_conversations_that_only_start_alike_stay_apart(backend):
    files = [
        [chatgpt("a", "Tent", "Hi", "Hello", ASKED)],
        [chatgpt("a", "Tent", "Hi", "Hello", "Edited since.")],
        *([{"id": 1, "role": "user", "content": text}] for text in ("One", "Two")),
    ]
    first, again = [[await bring(backend, file) for file in files] for _ in range(2)]
    assert [r["thread_id"] for r in first] == [r["thread_id"] for r in again]
    last = [(await texts(backend, report))[-1] for report in first]
    assert last == [ASKED, "Edited since.", "One", "Two"]


async def test_a_file_that_repeats_itself_loses_nothing(backend):
    assert len(await texts(backend, await bring(backend, "User: yes\nAI: ok\n" * 200))) == 400


async def test_a_deleted_thread_can_be_imported_again(backend):
    await backend.delete((await bring(backend, exports.ZENDESK))["thread_id"])
    assert (await texts(backend, await bring(backend, exports.ZENDESK)))[-1] == ANSWERED


async def test_a_longer_export_brings_back_nothing_that_was_erased(backend):
    first = await bring(backend, [chatgpt("a", "Pole TP-310", ASKED)])
    thread = await backend.open(first["thread_id"])
    await asyncio.to_thread(forget, thread.graph, thread.id, "TP-310")
    later = await bring(backend, [chatgpt("a", "Pole TP-310", ASKED, ANSWERED)])
    assert await texts(backend, later) == ["The tent pole [erased] snapped.", ANSWERED]
    assert [thread["title"] for thread in await backend.threads(10)] == ["Pole [erased]"]


async def test_each_user_id_gets_its_own_thread(backend, monkeypatch):
    for user in "ann", "bo", "ann":
        monkeypatch.setenv("LONGTHREAD_USER_ID", user)
        await bring(backend, exports.ZENDESK)
    assert len(await backend.threads(10)) == 2


async def test_a_named_thread_takes_one_conversation(backend):
    await bring(backend, exports.ZENDESK, thread="tent")
    for content, cause in (exports.TELEGRAM, "already exists"), (TWO, "--conversation"):
        with pytest.raises(InputError, match=cause):
            await bring(backend, content, thread="tent")


def test_the_route_imports_for_its_caller(tmp_path, model_env, cli):
    keys = {"LONGTHREAD_API_KEYS": f"ann:{'a' * 32},bo:{'b' * 32}"}
    env = {**model_env, **keys, "LONGTHREAD_RUNS_PER_MINUTE": "7", "LONGTHREAD_EMBEDDINGS": "none"}
    ann, bo = "a" * 32, "b" * 32
    with services.Server(tmp_path / "server", env) as server:

        def post(token, content=TWO, **params):
            headers = {"Authorization": f"Bearer {token}"}
            url = f"{server.url}/longthread/import"
            return httpx.post(url, content=content, params=params, headers=headers, timeout=120)

        def titles(token):
            return {t["thread_id"]: t["title"] for t in server.get("", token).json()["threads"]}

        assert post("nobody").status_code == 401
        preview = post(ann, dry_run=True).json()
        assert titles(ann) == {}
        assert post(ann).json() == preview
        assert titles(ann) == {t["thread_id"]: t["title"] for t in preview["threads"]}
        tent = preview["threads"][0]["thread_id"]
        assert server.transcript(tent, ann) == [f"[image]\n{ASKED}", ANSWERED]
        assert [thread["new"] for thread in post(ann).json()["threads"]] == [0, 0]

        (file := tmp_path / "export.zip").write_bytes(TWO)
        own = cli("import", file, "--url", server.url, LONGTHREAD_TOKEN=bo).stdout.split()
        assert titles(bo) == dict(zip(own, ["Tent", "Stove"], strict=True))
        assert titles(bo).keys().isdisjoint(titles(ann))
        assert server.post(f"/{tent}/title", bo, title="Mine").status_code == 404

        refused = post(ann, b"Ann: a\nBo: b\nCy: c")
        assert refused.status_code == 422 and "Line 3" in refused.json()["detail"]
        assert 429 in [post(ann, dry_run=True).status_code for _ in range(8)]
