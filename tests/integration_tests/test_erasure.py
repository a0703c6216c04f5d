"""However a thread ends, on whichever server, its text goes and its id shows nobody its past."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from uuid import NAMESPACE_URL, uuid4, uuid5

import httpx
import pytest

from longthread.archive.chapters import Archive
from longthread.storage.database import open_database
from tests import services
from tests.integration_tests.conftest import echoed, say
from tests.integration_tests.test_auth import ANN, BOB, attempt
from tests.integration_tests.test_own_project import MOUNTED, project
from tests.integration_tests.test_server import SOON, eventually
from tests.needs import need, probe

KEYS = {"LONGTHREAD_API_KEYS": f"ann:{ANN},bob:{BOB}"}
# Their own routes would show what is in the store, which only the server's process can read.
PEEK = """
from longthread.server.app import app as app
from longthread.hosting.host import current

@app.get("/peek")
async def peek():
    return str(await (await current().store()).asearch(("longthread",), limit=10_000))
"""


def word():
    return f"Secret{uuid4().hex[:12]}"


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory, model_env):
    env = {**model_env, **KEYS}
    if request.param == "postgres":
        env["DATABASE_URL"] = request.getfixturevalue("postgres").database()
    with services.Server(tmp_path_factory.mktemp("erasure"), env) as server:
        yield server


@pytest.fixture
def ann(server):
    with server.client(ANN) as client:
        yield client


@pytest.fixture
def bob(server):
    with server.client(BOB) as client:
        yield client


def test_a_deleted_id_replays_nothing_to_the_next_user(server, ann, bob):
    thread, secret = ann.threads.create()["thread_id"], word()
    list(ann.runs.stream(thread, "chatbot", input={"messages": secret}, stream_resumable=True))
    ann.threads.delete(thread)
    bob.threads.create(thread_id=thread)
    request = {"method": "GET", "url": f"{server.url}/threads/{thread}/stream"}
    status, text = attempt(request, authorization=f"Bearer {BOB}", **{"last-event-id": "-"})
    assert status == 200 and secret not in text
    say(bob, thread, "Mine now.")
    assert server.transcript(thread, BOB) == echoed("Mine now.")


def test_a_name_is_each_users_own(server, ann, cli):
    def ask(name, token):
        done = cli(
            "ask", "Hi.", "--thread", name, "--json", "--url", server.url, LONGTHREAD_TOKEN=token
        )
        return json.loads(done.stdout)["thread_id"]

    earlier = ann.threads.create(thread_id=str(uuid5(NAMESPACE_URL, "longthread:work")))
    assert ask("work", ANN) == earlier["thread_id"]
    his = ask("work", BOB)
    assert server.transcript(his, BOB) == server.transcript(earlier["thread_id"], ANN)
    assert his != earlier["thread_id"]


def test_simultaneous_pins_all_hold(server, ann):
    thread = ann.threads.create()["thread_id"]
    say(ann, thread, "One.")
    run = ann.runs.create(thread, "chatbot", input={"messages": "Two."}, context=SOON)
    with ThreadPoolExecutor(8) as pool:
        pins = list(
            pool.map(lambda n: server.post(f"/{thread}/pin", ANN, text=f"Pin {n}."), range(8))
        )
    assert [pin.status_code for pin in pins] == [200] * 8
    ann.runs.join(thread, run["run_id"])
    summary = ann.threads.get_state(thread)["values"]["summary"]
    assert all(f"- Pin {n}." in summary for n in range(8)) and "Said: One." in summary


def test_deleting_busy_threads_stops_them_and_spares_the_rest(server, ann):
    secret, busy = word(), [ann.threads.create()["thread_id"] for _ in range(3)]
    kept = ann.threads.create(metadata={"mark": 1})["thread_id"]
    given = {"messages": f"STALL {secret} " * 100}
    for thread in busy:
        ann.runs.create(thread, "chatbot", input=given, stream_mode="messages-tuple")
    eventually(lambda: all(ann.threads.get_state(t)["next"] == ["respond"] for t in busy))
    with ThreadPoolExecutor() as pool:  # each reply would outlast the test's time limit
        list(pool.map(ann.threads.delete, busy))
    assert secret not in server.stored()
    assert ann.threads.get(kept)["metadata"]["mark"] == 1
    assert not set(busy) & {thread["thread_id"] for thread in ann.threads.search()}


def test_a_cited_item_stays_out_of_the_log(server, ann):
    thread, secret = ann.threads.create()["thread_id"], word()
    say(ann, thread, secret, "Two.", context=SOON)
    assert server.get(f"/{thread}/cited", ANN, item=secret).json()[0]["text"] == secret
    assert server.get("/not-an-id/cited", ANN, item=secret).status_code == 422
    assert secret not in server.log.read_text()


def test_a_refused_setting_stores_no_message(server, ann):
    thread, secret = ann.threads.create()["thread_id"], word()
    for context in ({"model": "local:someone/else"}, {"max_prompt_tokens": 32_001}):
        with pytest.raises(Exception, match=r"download|at most 32000"):
            say(ann, thread, secret, context=context)
    assert secret not in server.stored()


def test_a_thread_is_owned_from_its_first_write_and_erased_with_its_user(server, cli):
    secret = word()
    seed = [{"updates": [{"values": {"messages": [["user", secret]]}, "as_node": "commit"}]}]
    with server.client(ANN) as ann:
        seeded = ann.threads.create(graph_id="chatbot", supersteps=seed)["thread_id"]
        refused = ann.threads.create()["thread_id"]
        with pytest.raises(Exception, match="at most 32000"):
            say(ann, refused, secret, context={"max_prompt_tokens": 32_001})
    server.restart(forgetting=True)
    with server.client(ANN) as ann, server.client(BOB) as bob:
        for thread in (seeded, refused):
            with pytest.raises(httpx.HTTPStatusError):
                bob.threads.create(thread_id=thread, graph_id="chatbot", if_exists="do_nothing")
        assert server.transcript(seeded, ANN) == [secret]

        ann.crons.create("chatbot", schedule="0 0 1 1 *", input={"messages": secret})
        ann.store.put_item(["notes"], "key", {"text": secret})
        bob.crons.create("chatbot", schedule="0 0 1 1 *", input={"messages": "His."})
        cli("erase-user", "ann", "--yes", **server.storage)
        assert secret not in server.stored()
        eventually(lambda: not ann.crons.search() and not ann.threads.search())
        assert len(bob.crons.search()) == 1


def test_old_records_bring_nothing_back_after_a_crash(server, ann, bob):
    """The server's saved records hold two queued runs, which are over by the time of the crash."""
    kept, reused = (ann.threads.create()["thread_id"] for _ in range(2))
    once, secret, saved = word(), word(), server.folder / ".langgraph_api" / ".langgraph_ops.pckl"
    run = ann.runs.create(kept, "chatbot", input={"messages": once}, after_seconds=12)
    ann.runs.create(reused, "chatbot", input={"messages": secret}, after_seconds=12)
    eventually(lambda: saved.exists() and secret.encode() in saved.read_bytes())
    old = saved.read_bytes()
    ann.runs.join(kept, run["run_id"])
    say(ann, kept, "Later.")
    ann.threads.delete(reused)
    say(bob, bob.threads.create(thread_id=reused)["thread_id"], "His.")
    server.kill()
    saved.write_bytes(old)
    server.__enter__()
    eventually(lambda: ann.runs.get(kept, run["run_id"])["status"] == "success")
    assert server.transcript(kept, ANN) == echoed(once, "Later.")
    assert server.transcript(reused, BOB) == echoed("His.")
    assert server.get(f"/{reused}/transcript", ANN).status_code == 404
    assert secret not in server.stored() + str(bob.runs.list(reused))


async def test_what_is_written_after_a_deletion_goes_too(server, ann, monkeypatch):
    thread, secret = ann.threads.create()["thread_id"], word()
    say(ann, thread, "One.")
    ann.threads.delete(thread)
    for name, value in server.storage.items():
        monkeypatch.setenv(name, value)
    async with open_database() as saver:
        late = Archive(saver.store, thread)
        await asyncio.to_thread(late.write, "drafts", "late", {"text": secret})
    eventually(lambda: secret not in server.stored())


def ends(client, graph):
    """Each way that a thread can end, with the text that it had."""

    def start():
        thread, secret = client.threads.create()["thread_id"], word()
        say(client, thread, secret, graph=graph, context={"summarize_after_turns": 1})
        return thread, secret

    for end in (
        client.threads.delete,
        lambda thread: client.threads.delete(thread.upper()),
        lambda thread: client.threads.prune([thread]),
    ):
        thread, secret = start()
        end(thread)
        yield secret
    client.runs.wait(None, graph, input={"messages": (secret := word())})
    yield secret


def test_on_the_servers_own_storage_under_a_prefix(tmp_path, model_env, cli):
    config = json.loads((services.PROJECT / "langgraph.deploy.json").read_text())
    config["http"]["app"] = "./peek.py:app"
    server = services.Server(tmp_path, {**model_env, **KEYS, "MOUNT_PREFIX": "/v1"}, config=config)
    (tmp_path / "peek.py").write_text(PEEK)
    server.url += "/v1"

    def stored():
        return httpx.get(f"{server.url}/peek").text

    with server, server.client(ANN) as ann:
        thread, kept = ann.threads.create()["thread_id"], word()
        say(ann, thread, kept, "Two.", context=SOON)
        copy = ann.threads.copy(thread)["thread_id"]
        ann.threads.delete(thread)
        secrets = list(ends(ann, "chatbot"))
        eventually(lambda: not any(secret in stored() for secret in secrets))
        assert server.transcript(copy, ANN) == echoed(kept, "Two.")
        assert httpx.post(f"{server.url}/internal/truncate").status_code == 403

        ann.crons.create("chatbot", schedule="0 0 1 1 *", input={"messages": kept})
        ann.store.put_item(["notes"], "key", {"text": kept})
        erase = ("erase-user", "ann", "--yes", "--url", server.url)
        assert "token of ann" in cli(*erase, status=2, LONGTHREAD_TOKEN=BOB).stderr
        assert cli(*erase, LONGTHREAD_TOKEN=ANN).stdout == "Erased 1 threads.\n"
        assert kept not in stored()
        assert ann.crons.search() == ann.store.search_items([])["items"] == []


def test_on_a_stock_server_with_only_the_middleware(tmp_path, model_env):
    config = {key: MOUNTED[key] for key in ("dependencies", "graphs")}
    with project(tmp_path, model_env, config) as server, server.client() as client:

        def stored():
            return str(client.store.search_items(["longthread"], limit=1000))

        def start(thread=None):
            thread, secret = client.threads.create(thread_id=thread)["thread_id"], word()
            say(client, thread, secret, "Two.", graph="agent")
            return thread, secret

        (_, kept), (reused, old) = start(), start()
        assert old in stored()
        client.threads.delete(reused)
        _, new = start(reused)
        assert old not in stored()
        secrets = list(ends(client, "agent"))
        eventually(lambda: not any(secret in stored() for secret in secrets))
        assert kept in stored() and new in stored()
        assert new in client.threads.get_state(reused)["values"]["summary"]


def test_on_aegra(tmp_path, model_env, postgres, cli):
    need(services.AEGRA, "AEGRA_PYTHON")
    with ExitStack() as stack:
        redis = probe("Redis", lambda: stack.enter_context(services.Redis(tmp_path)))
        env = {**model_env, **KEYS, "DATABASE_URL": postgres.database(), "REDIS_URL": redis.url}
        env |= {"LONGTHREAD_RUNS_PER_MINUTE": "3", "LONGTHREAD_ORIGINS": "http://localhost:3000"}
        server = stack.enter_context(services.aegra(tmp_path / "aegra", env))
        ann, bob = (stack.enter_context(server.client(key)) for key in (ANN, BOB))
        his, hers = (client.threads.create()["thread_id"] for client in (bob, ann))
        stateless, secret = word(), word()
        say(bob, his, "His.")
        ann.runs.wait(None, "chatbot", input={"messages": stateless})
        eventually(lambda: stateless not in server.stored())

        say(ann, hers, secret, "Two.", context=SOON)
        with pytest.raises(httpx.HTTPStatusError, match="3 runs a minute"):
            say(ann, hers, "One too many.")
        assert server.post(f"/{hers}/pin", ANN, text="Be brief.").status_code == 200
        assert [t["thread_id"] for t in server.get("", ANN).json()["threads"]] == [hers]
        ann.store.put_item(["notes"], "key", {"text": secret})
        ann.crons.create("chatbot", schedule="0 0 1 1 *", input={"messages": secret}, enabled=False)
        cli("erase-user", "ann", "--yes", **server.storage)
        eventually(lambda: secret not in server.stored())
        assert ann.threads.search() == []
        assert server.transcript(his, BOB) == echoed("His.")

        asked = {"origin": "http://localhost:3000", "access-control-request-method": "POST"}
        assert httpx.options(f"{server.url}/threads", headers=asked).status_code == 200
