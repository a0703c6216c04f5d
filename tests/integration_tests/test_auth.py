"""Every route, as a second user and as nobody."""

import json
import re
import time
from uuid import uuid4

import httpx
import jwt
import pytest

from tests import services
from tests.integration_tests.conftest import echoed, say

ANN, BOB, SECRET = "ann-key-" + "a" * 16, "bob-key-" + "b" * 16, "s" * 32
SHOP, DESK = "shop-key-" + "c" * 16, "desk-key-" + "d" * 16
PRIVATE = "Ann's private words."
PUBLIC = {"/", "/ok", "/info", "/docs", "/openapi.json", "/metrics", "/chat", "/chat/{name}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_env):
    env = {
        **model_env,
        "LONGTHREAD_API_KEYS": f"ann:{ANN}, bob:{BOB}",
        "LONGTHREAD_SERVICE_KEYS": f"shop:{SHOP},{DESK}",
        "LONGTHREAD_JWT_SECRET": SECRET,
    }
    with services.Server(tmp_path_factory.mktemp("auth"), env) as server:
        yield server


@pytest.fixture(scope="module")
def hers(server):
    with server.client(ANN) as ann:
        thread = ann.threads.create()["thread_id"]
        say(ann, thread, PRIVATE, "Two.", context={"summarize_after_turns": 2})
        ann.store.put_item(["notes"], "key", {"text": PRIVATE})
        return {
            "thread_id": thread,
            "run_id": ann.runs.list(thread)[0]["run_id"],
            "checkpoint_id": ann.threads.get_state(thread)["checkpoint_id"],
            "assistant_id": ann.assistants.search()[0]["assistant_id"],
        }


def every_request(server, ids):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    assert "/longthread/threads/{thread_id}/ticket" in paths
    body = {
        "assistant_id": "chatbot",
        "input": {"messages": "Intruder."},
        "values": {"summary": "Intruder."},
        "checkpoint": {"checkpoint_id": ids["checkpoint_id"]},
        "metadata": {},
        "text": "Intruder.",
        "summary": "Intruder.",
        **dict.fromkeys(("title", "id", "item"), "Intruder."),
        "action": "add",
        "section": "Facts",
        "thread_ids": [ids["thread_id"]],
        "namespace_prefix": [],
        "schedule": "0 0 1 1 *",
        "channels": ["values"],
    }
    for path, methods in paths.items():
        for method in methods if path not in PUBLIC else []:
            url = re.sub(r"\{(\w+)\}", lambda part: ids.get(part[1], str(uuid4())), path)
            query = {
                "item": "[t1]",
                "namespace": "notes",
                "key": "key",
                "q": "words",
                "user_id": "ann",
            }
            yield path, {"method": method, "url": server.url + url, "json": body, "params": query}


def attempt(request, **headers):
    """The status, and what arrives within a moment: a stream may stay open."""
    text = ""
    with httpx.stream(**request, headers=headers, timeout=httpx.Timeout(20, read=4)) as response:
        try:
            for part in response.iter_text():
                text += part
                if "heartbeat" in part:
                    break
        except httpx.ReadTimeout:
            pass
    return response.status_code, text


def test_nobody_gets_in(server, hers):
    for path, request in every_request(server, hers):
        for headers in ({}, {"x-auth-scheme": "langsmith"}, {"authorization": "Bearer wrong"}):
            assert attempt(request, **headers)[0] in (401, 403), path
    assert httpx.post(f"{server.url}/internal/truncate").status_code == 403


def test_a_second_user_reads_and_changes_nothing(server, hers):
    for path, request in every_request(server, hers):
        status, text = attempt(request, authorization=f"Bearer {BOB}")
        assert "private" not in text, path
        if path in ("/threads/search", "/longthread/threads"):
            assert hers["thread_id"] not in text
        if path.startswith("/longthread/threads/"):
            assert status == 404, path
    assert server.transcript(hers["thread_id"], ANN) == echoed(PRIVATE, "Two.")
    assert "Intruder" not in server.get(f"/{hers['thread_id']}/memory", ANN).text
    with server.client(ANN) as ann:
        assert ann.store.get_item(["notes"], "key")["value"] == {"text": PRIVATE}


def test_identity_and_thread_come_only_from_the_server(server, hers):
    with server.client(BOB) as bob, server.client(ANN) as ann:
        own = bob.threads.create(metadata={"owner": "ann"})["thread_id"]
        assert own not in [thread["thread_id"] for thread in ann.threads.search()]
        theirs = {"thread_id": hers["thread_id"], "checkpoint_id": hers["checkpoint_id"]}
        claims = {"user_id": "ann", "langgraph_auth_user": {"identity": "ann"}, **theirs}
        chapter = ann.threads.get_state(hers["thread_id"])["values"]["chapter"]
        ask = "What were the words of Ann?"
        for trick in (
            lambda: say(bob, own, ask, context={"recall_across_threads": True}),
            lambda: say(
                bob, own, ask, config={"configurable": {**claims, "recall_across_threads": True}}
            ),
            lambda: say(bob, own, ask, checkpoint=theirs),
            lambda: bob.threads.get_state(own, checkpoint=theirs),
            lambda: bob.threads.get_history(own, checkpoint=theirs),
            lambda: bob.threads.update_state(own, {"summary": "Intruder."}, checkpoint=theirs),
            lambda: [bob.threads.update_state(own, {"chapter": chapter}), say(bob, own, ask)],
            lambda: bob.store.search_items(["longthread"]),
        ):
            try:
                result = json.dumps(trick())
            except Exception as refusal:
                result = str(refusal)
            assert "private" not in result
    assert server.transcript(hers["thread_id"], ANN) == echoed(PRIVATE, "Two.")
    assert "Intruder" not in server.get(f"/{hers['thread_id']}/memory", ANN).text


def test_the_owner_recalls_across_threads(server, hers):
    with server.client(ANN) as ann:
        thread = ann.threads.create()["thread_id"]
        state = say(
            ann, thread, "What were my private words?", context={"recall_across_threads": True}
        )
    assert PRIVATE in state["recalled"][0]["text"]


@pytest.mark.parametrize(
    ("claims", "key", "status"),
    [
        ({"sub": "ann"}, SECRET, 200),
        ({"sub": "ann", "aud": "any"}, SECRET, 200),
        ({"sub": "ann", "iat": 30, "nbf": 30}, SECRET, 200),
        ({"sub": "ann", "nbf": 300}, SECRET, 401),
        ({"sub": "bob"}, SECRET, 404),
        ({"sub": "ann", "exp": -1}, SECRET, 401),
        ({"sub": "local"}, SECRET, 401),
        ({"sub": "shop"}, SECRET, 401),
        ({"sub": "ann"}, "x" * 32, 401),
    ],
)
def test_a_jwt(server, hers, claims, key, status):
    """Times are in seconds from now."""
    claims = {"exp": 600, **claims}
    times = {name: int(time.time()) + n for name, n in claims.items() if isinstance(n, int)}
    token = jwt.encode(claims | times, key)
    assert server.get(f"/{hers['thread_id']}/audit", token).status_code == status


def test_the_command_line_signs_in_and_erases_a_user(server, cli):
    remote = ("--url", server.url)
    assert "LONGTHREAD_TOKEN" in cli("threads", *remote, status=1).stderr
    token = jwt.encode({"sub": "cy", "exp": int(time.time()) + 600}, SECRET)
    cli("ask", "Cy was here.", *remote, LONGTHREAD_TOKEN=token)
    erased = cli("erase-user", "cy", "--yes", LONGTHREAD_HOME=str(server.home))
    assert erased.stdout == "Erased 1 threads.\n"
    assert server.get("", token).json()["threads"] == []
    assert ANN not in server.log.read_text()


def test_only_a_service_key_names_a_user(server, hers, cli):
    def ask(key, user, text, thread=None):
        with server.client(key) as client:
            thread = thread or client.threads.create()["thread_id"]
            context = {"user_id": user, "recall_across_threads": True}
            return thread, json.dumps(say(client, thread, text, context=context)["recalled"])

    def found(key, words, **options):
        headers, asked = {"authorization": f"Bearer {key}"}, {"q": words, **options}
        answer = httpx.get(f"{server.url}/longthread/search", params=asked, headers=headers)
        return {x["thread_id"] for x in answer.json()["lines"]} if answer.is_success else None

    dis, _ = ask(SHOP, "di", "My boiler is a Vaillant.")
    assert "Vaillant" in ask(DESK, "di", "Which boiler do I have?")[1]
    unnamed, recalled = ask(SHOP, "", "Which boiler do I have? A Baxi?")
    assert "Vaillant" not in recalled and "Baxi" not in ask(SHOP, "", "Which boiler?")[1]
    assert "Vaillant" not in ask(SHOP, "ed", "Which boiler do I have?")[1]
    assert "private" in ask(SHOP, "ann", "What were my private words?")[1]
    with pytest.raises(Exception, match="someone other than the caller"):
        ask(BOB, "di", "Which boiler do I have?")
    with pytest.raises(Exception, match="belongs to another user"):
        ask(SHOP, "ed", "This is Ed.", dis)
    assert server.transcript(dis, SHOP) == echoed("My boiler is a Vaillant.")

    assert {dis, unnamed} <= found(SHOP, "boiler")
    assert found(SHOP, "boiler", user_id="di") == {dis}
    assert dis not in found(BOB, "Vaillant") | found(DESK, "Vaillant")
    assert found(BOB, "Vaillant", user_id="di") is None
    remote = {"LONGTHREAD_URL": server.url, "LONGTHREAD_TOKEN": SHOP}
    listed = cli("search", "Vaillant", **remote).stdout
    assert listed.startswith(f"{dis}  turn 1  ") and "user: My boiler is a Vaillant." in listed

    erased = cli("erase-user", "di", "--yes", **remote)
    assert erased.stdout == "Erased 1 threads.\n" and "Not reached: 1 threads" in erased.stderr
    assert "Vaillant" not in ask(DESK, "di", "Which boiler do I have?")[1]
    erased = cli("erase-user", "di", "--yes", LONGTHREAD_HOME=str(server.home))
    assert erased.stdout == "Erased 2 threads.\n"
