"""After `forget`, the text is in no file or response, on any database or server."""

import asyncio
import json
import multiprocessing
import os
import signal
import socket
import sqlite3
from contextlib import AsyncExitStack, ExitStack, closing
from itertools import count
from pathlib import Path

import pexpect
import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from longthread import aforget, builder, forget
from longthread.archive.chapters import Archive
from longthread.erasing.thread import Thread
from longthread.errors import InputError
from longthread.storage import sql, sqlite
from longthread.storage.database import open_database
from tests import services
from tests.harness import Chat
from tests.integration_tests.conftest import echoed, say
from tests.integration_tests.test_auth import ANN, BOB, attempt
from tests.integration_tests.test_erasure import KEYS, word
from tests.integration_tests.test_server import SOON, eventually
from tests.needs import need, probe
from tests.unit_tests.test_stored_format import restore


def files_with(secret, *folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path.name for path in paths if secret.lower().encode() in path.read_bytes().lower()]


def postgres_files_with(secret, url):
    with psycopg.connect(url, autocommit=True) as connection:
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        names = [name for [name] in connection.execute(tables).fetchall()]
        rows = str([connection.execute(f"TABLE {name}").fetchall() for name in names])
        # The planner's statistics hold sampled values.
        connection.execute(f"ANALYZE {', '.join(names)}")
        connection.execute(f"VACUUM FULL {', '.join(names)}, pg_statistic")
        connection.execute("CHECKPOINT")
        [folder] = connection.execute(
            "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database "
            "WHERE datname = current_database()"
        ).fetchone()
    return files_with(secret, folder) + ["rows"] * (secret in rows)


def converse(graph, secret):
    """With the secret in a title, a chapter, a summary, an unfolded message and an old branch."""
    chat = Chat(summarize_after_turns=2)
    chat.graph = graph
    chat.say(f"Order AB-1234 is for {secret} Smith.")
    fork = graph.get_state(chat.config).config
    chat.say(f"Forget {secret}.", "This branch ends.")
    chat.say("It is late.", config=fork)
    chat.say(f"Tell {secret}.")
    return chat


def assert_erased(chat, secret):
    assert chat.transcript[:6:2] == [
        "Order AB-1234 is for [erased] Smith.",
        "It is late.",
        "Tell [erased].",
    ]
    chat.say("Who is the order for?")
    assert "is for [erased] Smith" in chat.model.last_prompt
    assert secret not in chat.model.last_prompt + str([*chat.graph.checkpointer.list(None)])


@pytest.mark.parametrize(
    "kinds",
    [
        (SqliteSaver, SqliteStore),
        (AsyncSqliteSaver, AsyncSqliteStore),
        (PostgresSaver, PostgresStore),
        (AsyncPostgresSaver, AsyncPostgresStore),
    ],
    ids=lambda kinds: kinds[0].__name__,
)
async def test_on_langgraphs_own_storage(kinds, tmp_path, request):
    secret, is_async = word(), "Async" in kinds[0].__name__
    url = "Postgres" in kinds[0].__name__ and request.getfixturevalue("postgres").database()
    async with AsyncExitStack() as stack:
        opened = [kind.from_conn_string(url or str(tmp_path / kind.__name__)) for kind in kinds]
        if is_async:
            saver, store = [await stack.enter_async_context(each) for each in opened]
            await saver.setup(), await store.setup()
        else:
            saver, store = map(stack.enter_context, opened)
            saver.setup(), store.setup()
        chat = await asyncio.to_thread(converse, builder.compile(saver, store=store), secret)

        def held():
            return postgres_files_with(secret, url) if url else files_with(secret, tmp_path)

        assert held()
        if is_async:
            with pytest.raises(InputError, match="Use aforget"):
                forget(chat.graph, chat.id, secret)
        found = await aforget(chat.graph, chat.id, secret)
        assert ["VACUUM FULL" in left for left in found["unreached"]] == [True] * bool(url)
        assert not held()
        await asyncio.to_thread(assert_erased, chat, secret)


@pytest.mark.parametrize(
    ("folder", "thread"),
    [("format-1", "stored"), ("format-1-paused", "review"), ("format-1-paused", "summarize")],
)
def test_a_thread_that_a_release_stored(folder, thread, home, chat):
    restore(folder, home)
    with closing(sqlite.Saver(home)) as saver:
        for other in {"review", "summarize", "agent"} - {thread}:
            saver.delete_thread(other)
            Archive(saver.store, other).erase()
            saver.store.conn.execute("DELETE FROM store WHERE key = ?", [other])
        chat.graph, chat.id = builder.compile(saver, store=saver.store), thread
        chat.config = {"configurable": {"thread_id": thread}}
        assert files_with("AB-1234", home) and forget(chat.graph, thread, "AB-1234")["count"]
        assert not files_with("AB-1234", home) and "AB-1234" not in str([*saver.list(None)])
        chat.say("Which order?")
        assert chat.transcript[0] == "My order is [erased]." and len(chat.transcript) == 6
        assert "My order is [erased]." in chat.model.last_prompt


def test_a_reader_that_keeps_the_log_alive_is_reported(home):
    secret = word()
    with closing(sqlite.Saver(home)) as saver:
        chat = converse(builder.compile(saver, store=saver.store), secret)
        saver.store.conn.execute("PRAGMA busy_timeout = 50")
        with closing(sqlite3.connect(home / "store.sqlite")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM store").fetchall()
            assert forget(chat.graph, chat.id, secret)["unreached"] == [sql.NOT_REWRITTEN]
        assert (
            files_with(secret, home) and forget(chat.graph, chat.id, secret, dry_run=True)["count"]
        )
        assert not forget(chat.graph, chat.id, secret)["unreached"] + files_with(secret, home)


def forget_until_killed(env, thread, secret, writes):
    """Dies just before a write: to the store, to a file, or half way through the checkpoints."""
    os.environ.update(env)
    left, run = count(writes, -1), sql.run

    def tick():
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def ticking(work):
        return lambda *arguments, **options: tick() or work(*arguments, **options)

    class Fatal(tuple):
        __iter__ = ticking(tuple.__iter__)

    def run_or_die(owner, *statements):
        statements, half = list(statements), len(statements) // 2
        if not statements[0][0].startswith("SELECT"):
            statements[half] = Fatal(statements[half])
        return run(owner, *statements)

    async def work():
        async with open_database() as saver:
            sql.run, Archive.write = run_or_die, ticking(Archive.write)
            saver.store.put = ticking(saver.store.put)
            Thread.rewrite_items = ticking(Thread.rewrite_items)
            await aforget(builder.compile(saver, store=saver.store), thread, secret)

    asyncio.run(work())


async def test_after_kill_9_the_thread_works_and_running_it_again_finishes(database, home, request):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "longthread.storage.postgres"])
    url = os.getenv("DATABASE_URL", "")
    env = {"LONGTHREAD_HOME": str(home), "DATABASE_URL": url, "LONGTHREAD_EMBEDDINGS": "none"}
    stride = max(20 // request.config.getoption("--kills"), 1)

    def crash(graph, writes):
        secret = word()
        chat = converse(graph, secret)
        child = processes.Process(target=forget_until_killed, args=[env, chat.id, secret, writes])
        child.start()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        chat.say("Is it on its way?", "And when?")
        assert len(chat.transcript) == 10 and chat.record.cited("AB-1234")
        assert bool(forget(graph, chat.id, secret, dry_run=True)["count"]) == bool(child.exitcode)
        forget(graph, chat.id, secret)
        assert not (postgres_files_with(secret, url) if url else files_with(secret, home))
        assert_erased(chat, secret)
        assert len(Archive(graph.store, chat.id).read_all("erasures")) == 1
        return child.exitcode

    async with open_database() as saver:
        graph, writes = builder.compile(saver, store=saver.store), 0
        while await asyncio.to_thread(crash, graph, writes):
            writes += stride
    assert writes > 12


def talk(client, secret):
    """Leaves it in run inputs, a context, metadata, an interrupt, a stream and another thread."""
    thread = client.threads.create(metadata={"topic": f"About {secret}"})["thread_id"]
    given = {"messages": [{"role": "user", "content": f"I am {secret}."}]}
    options = {"stream_resumable": True, "stream_mode": ["values", "messages-tuple"]}
    list(client.runs.stream(thread, "chatbot", input=given, **options))
    say(client, thread, "Two.", context={**SOON, "user_profile": secret})
    say(client, thread, f"Yes, {secret}.", "Four.", context={**SOON, "review_summaries": True})
    other = client.threads.create()["thread_id"]
    state = say(
        client, other, "Who did I say that I am? Yes?", context={"recall_across_threads": True}
    )
    assert secret in str(state["recalled"])
    return thread


def responses(server, client, thread):
    reports = [
        server.get(f"/{thread}/{kind}", ANN).text for kind in ("memory", "audit", "transcript")
    ]
    runs = client.runs.list(thread)
    replay = {"authorization": f"Bearer {ANN}", "last-event-id": "-"}
    first = f"{server.url}/threads/{thread}/runs/{runs[-1]['run_id']}/stream"
    streams = attempt({"method": "GET", "url": first}, **replay)
    own = [client.threads.search(limit=100), client.threads.get_history(thread, limit=100), runs]
    return str([reports, server.get("", ANN).text, streams, own])


def assert_goes_on(server, client, thread):
    client.runs.wait(thread, "chatbot", command={"resume": {"decisions": [{"type": "approve"}]}})
    assert server.transcript(thread, ANN) == echoed(
        "I am [erased].", "Two.", "Yes, [erased].", "Four."
    )
    assert "- Said: Yes, [erased]. [t3]" in client.threads.get_state(thread)["values"]["summary"]
    assert client.threads.get(thread)["metadata"]["topic"] == "About [erased]"


@pytest.fixture(scope="module", params=["sqlite", "postgres", "its own"])
def server(request, tmp_path_factory, model_env):
    env, config = {**model_env, **KEYS}, None
    if request.param == "postgres":
        env["DATABASE_URL"] = request.getfixturevalue("postgres").database()
    if request.param == "its own":
        config = json.loads((services.PROJECT / "langgraph.deploy.json").read_text())
    with services.Server(tmp_path_factory.mktemp("forgetting"), env, config=config) as server:
        server.kind = request.param
        yield server


def held_by(server, secret):
    found = files_with(secret, server.home, server.folder / ".langgraph_api")
    found += ["log"] * (secret in server.log.read_text())
    if url := server.env.get("DATABASE_URL"):
        return found + postgres_files_with(secret, url)
    return found + ["rows"] * (server.kind == "sqlite" and secret in server.stored())


def save_records(server, client):
    """Any erasure has the dev server write its files, sooner than its ten seconds would."""
    say(client, other := client.threads.create()["thread_id"], "Unrelated.")
    assert server.post(f"/{other}/forget", ANN, text="Unrelated").json()["count"]


def test_through_the_dev_server(server):
    with server.client(ANN) as ann:
        thread = talk(ann, secret := word())
        path = f"/{thread}/forget"
        save_records(server, ann)
        assert ".langgraph_ops.pckl" in held_by(server, secret)

        assert server.post(path, text=secret).status_code == 401
        assert server.post(path, BOB, text=secret).status_code == 404
        assert "too short" in server.post(path, ANN, text="I").json()["detail"]
        assert server.post(path, ANN, text=secret, dry_run="no").status_code == 422
        found = server.post(path, ANN, text=secret, dry_run=True).json()
        assert {"where": "user message", "turn": 1, "text": f"I am {secret}."} in found["matches"]
        assert secret in responses(server, ann, thread)

        done = server.post(path, ANN, text=secret).raise_for_status().json()
        assert done["count"] == found["count"]
        assert len(done["unreached"]) == (server.kind == "postgres")
        assert not held_by(server, secret)
        assert secret not in str(done) + responses(server, ann, thread)
        assert_goes_on(server, ann, thread)


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_the_command_shows_what_matches_and_asks(server, cli, model_env):
    with server.client(ANN) as ann:
        thread = talk(ann, secret := word())
        remote = ("forget", thread, secret, "--url", server.url)
        refused = cli(*remote, input="n\n", status=1, LONGTHREAD_TOKEN=ANN)
        assert f"[t1] user message: I am {secret}.\n" in refused.stdout and held_by(server, secret)

        # With no --url, the server has to follow by itself.
        env = {**os.environ, **model_env, **server.storage}
        command = pexpect.spawn(
            str(services.BIN / "longthread"), ["forget", thread], env=env, timeout=120
        )
        for asked, answer in [("Text to erase", secret), ("(?s)user message.*for good", "y")]:
            command.expect(asked)
            command.sendline(answer)
        command.expect(r"Erased \d+ matches")
        command.expect(pexpect.EOF)
        if b"Not reached" in command.before:  # a busy machine
            eventually(lambda: not held_by(server, secret))
        assert not held_by(server, secret) and secret not in responses(server, ann, thread)
        assert_goes_on(server, ann, thread)

        thread = talk(ann, secret := word())
        save_records(server, ann)
    server.kill()
    done = cli("forget", thread, "--yes", input=secret, **server.storage)
    assert "Not reached: A server has its own copies" in done.stdout
    assert held_by(server, secret) == [".langgraph_ops.pckl"]
    with server.__enter__().client(ANN) as ann:
        assert not held_by(server, secret) and secret not in responses(server, ann, thread)


def test_on_aegra(tmp_path, model_env, postgres):
    need(services.AEGRA, "AEGRA_PYTHON")
    with ExitStack() as stack:
        redis = probe("Redis", lambda: stack.enter_context(services.Redis(tmp_path)))
        env = {**model_env, **KEYS, "DATABASE_URL": postgres.database(), "REDIS_URL": redis.url}
        server = stack.enter_context(services.aegra(tmp_path / "aegra", env))
        ann = stack.enter_context(server.client(ANN))
        thread = talk(ann, secret := word())

        def in_redis():
            with socket.create_connection(("127.0.0.1", redis.port)) as connection:
                connection.sendall(b"CONFIG SET rdbcompression no\r\nSAVE\r\nQUIT\r\n")
                connection.makefile().read()
            return secret.encode() in (tmp_path / "dump.rdb").read_bytes()

        assert in_redis()
        done = server.post(f"/{thread}/forget", ANN, text=secret).raise_for_status().json()
        assert ["VACUUM FULL" in left for left in done["unreached"]] == [True]
        assert not postgres_files_with(secret, env["DATABASE_URL"]) and not in_redis()
        assert secret not in responses(server, ann, thread) + server.log.read_text()
        assert_goes_on(server, ann, thread)
