"""A real `langgraph dev`, through the calls that Studio and the SDK make."""

import stat
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import pytest

from tests import endpoint, services
from tests.integration_tests.conftest import echoed, say

SOON = {"summarize_after_turns": 2}


def eventually(check):
    deadline = time.monotonic() + 30
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_drawing_and_the_schemas(client):
    edges = {(e["source"], e["target"]) for e in client.assistants.get_graph("chatbot")["edges"]}
    path = ["__start__", "recall", "respond", "summarize", "verify", "review", "commit", "__end__"]
    extra = [
        ("respond", "__end__"),
        ("summarize", "__end__"),
        ("verify", "summarize"),
        ("verify", "commit"),
    ]
    assert edges == {*pairwise(path), *extra}

    schemas = client.assistants.get_schemas(client.assistants.search()[0]["assistant_id"])
    assert "summary" not in schemas["input_schema"]["properties"]
    for name in ("state_schema", "output_schema"):
        assert {"messages", "summary", "turn_count"} <= schemas[name]["properties"].keys()
    fields = schemas["context_schema"]["properties"]
    assert all(field["description"] for field in fields.values())
    assert fields["system_prompt"]["langgraph_type"] == "prompt"


def test_a_reply_streams_and_a_summary_does_not(client, thread):
    say(client, thread, "First.", context=SOON)
    text = "A message that is long enough to come back in several parts."
    given = {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}]}
    parts = client.runs.stream(
        thread, "chatbot", input=given, context=SOON, stream_mode="messages-tuple"
    )
    tokens = [part.data[0]["content"] for part in parts if part.event == "messages"]
    assert len(tokens) > 1
    assert "".join(tokens) == f"You said: {text}"
    assert client.threads.get_state(thread)["values"]["summary"] == "## Facts\n- Said: First. [t1]"
    formats = [request.get("response_format", {}).get("type") for request in endpoint.requests]
    assert "json_schema" in formats[-2:]


def test_pause_edit_and_resume_without_the_context(client, thread):
    context = {**SOON, "keep_last_k": 0}
    say(client, thread, "One.", "Two.", context=context, interrupt_before=["summarize"])
    paused = client.threads.get_state(thread)
    assert (paused["next"], paused["values"]["trigger"]) == (["summarize"], "turns")
    client.threads.update_state(thread, {"summary": "## Pinned\n- Call her Dr Rao."})
    state = client.runs.wait(thread, "chatbot", input=None)
    assert state["summary"].startswith("## Pinned\n- Call her Dr Rao.\n## Facts\n- Said: One.")
    assert state["messages"] == []


def test_stepping_history_and_a_fork(client, server, thread):
    say(client, thread, "One.", context=SOON)
    fork_from = client.threads.get_state(thread)["checkpoint"]
    say(client, thread, "Two.", context=SOON, interrupt_before="*")
    steps = []
    while pending := client.threads.get_state(thread)["next"]:
        steps += pending
        client.runs.wait(thread, "chatbot", input=None, context=SOON, interrupt_before="*")
    assert steps == ["recall", "respond", "summarize", "verify", "commit"]
    history = client.threads.get_history(thread, limit=6)
    assert [node for state in history[::-1] for node in state["next"]] == steps

    assert say(client, thread, "Other.", checkpoint=fork_from)["summary"] == ""
    assert server.transcript(thread) == echoed("One.", "Other.")


def test_review_through_the_sdk(client, server, thread):
    say(client, thread, "One.", "Two.", context={**SOON, "review_summaries": True})
    [pause] = client.threads.get_state(thread)["interrupts"]
    assert pause["value"]["action_requests"][0]["args"] == {
        "summary": "## Facts\n- Said: One. [t1]"
    }
    assert pause["response_schema"]["required"] == ["decisions"]

    with pytest.raises(Exception, match="decisions"):
        client.runs.wait(thread, "chatbot", command={"resume": {"decisions": [{"type": "maybe"}]}})
    edit = {
        "type": "edit",
        "edited_action": {"name": "review_summary", "args": {"summary": "Mine."}},
    }
    state = client.runs.wait(thread, "chatbot", command={"resume": {"decisions": [edit]}})
    assert (state["summary"], len(state["messages"])) == ("Mine.", 2)
    assert server.get(f"/{thread}/audit").json()[0]["review"]["decision"] == "edit"


@pytest.mark.parametrize("strategy", ["enqueue", "interrupt", "reject", "rollback"])
def test_a_message_during_a_summary(client, server, thread, strategy):
    given = {"messages": "LINGER"}
    client.runs.create(
        thread, "chatbot", input=given, context={"summarize_after_turns": 1, "keep_last_k": 0}
    )
    eventually(lambda: client.threads.get_state(thread)["next"] == ["summarize"])
    if strategy == "reject":
        with pytest.raises(httpx.HTTPStatusError, match=r"(?i)already running"):
            say(client, thread, "During.", multitask_strategy=strategy)
    else:
        say(client, thread, "During.", multitask_strategy=strategy)
    say(client, thread, "After.", multitask_strategy="enqueue")
    expected = {"reject": ["LINGER", "After."], "rollback": ["During.", "After."]}
    assert server.transcript(thread) == echoed(
        *expected.get(strategy, ["LINGER", "During.", "After."])
    )
    eventually(lambda: client.threads.get(thread)["status"] == "idle")


def test_the_terminal_cancels_no_other_clients_message(client, server, thread, cli):
    say(client, thread, "One.")
    client.runs.create(thread, "chatbot", input={"messages": "Queued."}, after_seconds=8)
    cli("ask", "Meanwhile.", "--thread", thread, "--url", server.url)
    eventually(lambda: client.threads.get(thread)["status"] == "idle")
    assert sorted(server.transcript(thread)) == sorted(echoed("One.", "Queued.", "Meanwhile."))


def test_the_terminal_says_when_its_message_got_no_reply(client, server, thread, cli):
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(cli, "ask", "STALL", "--thread", thread, "--url", server.url, status=1)
        eventually(lambda: client.runs.list(thread))
        say(client, thread, "Overtaking.", multitask_strategy="interrupt")
        assert "Error: " in asking.result().stderr


def test_the_command_line_waits_for_the_servers_run(client, server, thread, cli):
    context = {"summarize_after_turns": 1, "keep_last_k": 0}
    run = client.runs.create(thread, "chatbot", input={"messages": "LINGER"}, context=context)
    eventually(lambda: client.threads.get_state(thread)["next"] == ["summarize"])
    cli("ask", "Meanwhile.", "--thread", thread, LONGTHREAD_HOME=str(server.home))
    client.runs.join(thread, run["run_id"])
    assert server.transcript(thread) == echoed("LINGER", "Meanwhile.")


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"model": "openai:wrong-key"}, "Check OPENAI_API_KEY"),
        ({"model": "openai:unknown"}, "Check LONGTHREAD_MODEL"),
        ({"model": "local:someone/else"}, "cannot start a download"),
        ({"summary_model": "huggingface:someone/else"}, "cannot start a download"),
        ({"max_prompt_tokens": 500_000}, "at most 32000"),
        ({"keep_last_k": -1}, "keep_last_k"),
    ],
)
def test_a_callers_mistake_is_named(client, thread, context, cause):
    with pytest.raises(Exception, match=cause):
        say(client, thread, "Hello.", context=context)


def test_a_caller_cannot_set_an_endpoint(client, thread):
    elsewhere = {"base_url": f"http://127.0.0.1:{services.free_port()}", "api_key": "x"}
    assert (
        say(client, thread, "Hi.", context=elsewhere)["messages"][-1]["content"] == "You said: Hi."
    )


def test_logs_hold_no_message_text(client, server, thread):
    say(client, thread, "Confidential one.", "Confidential two.", context=SOON)
    with pytest.raises(Exception, match="failed"):
        say(client, thread, "Confidential FAIL")
    with pytest.raises(Exception, match="needs a role"):
        client.runs.wait(thread, "chatbot", input={"messages": [{"content": "Confidential"}]})
    assert "Confidential" not in server.log.read_text()


def test_only_studio_and_the_servers_own_pages_may_call(server):
    def call(**headers):
        return httpx.post(f"{server.url}/threads/search", json={}, headers=headers)

    studio = [f"https://{r}smith.langchain.com" for r in ("", "eu.", "apac.", "aws.", "azure.")]
    for origin in [*studio, "http://localhost:3000"]:
        asked = {"origin": origin, "access-control-request-method": "POST"}
        for answer in (httpx.options(f"{server.url}/threads", headers=asked), call(origin=origin)):
            assert answer.status_code == 200
            assert answer.headers["access-control-allow-origin"] == origin
    assert "LONGTHREAD_ORIGINS" in call(origin="http://localhost:3001").text
    assert call(origin=server.url).status_code == 200
    assert call(origin="https://evil.example").status_code == 403
    assert call(host="rebound.example").status_code == 403


def test_an_oversized_request_is_refused(server):
    chunks = (b" " * 1_000_000 for _ in range(33))
    for content in (b" " * 33_000_000, chunks):
        assert httpx.post(f"{server.url}/threads", content=content).status_code == 413


def test_a_copy_outlives_its_original(client, server, thread):
    say(client, thread, "One.", "Two.", context=SOON)
    copy = client.threads.copy(thread)["thread_id"]
    client.threads.delete(thread)
    assert server.get(f"/{thread}/transcript").status_code == 404
    assert server.transcript(copy) == echoed("One.", "Two.")


def test_threads_survive_kill_9_and_follow_the_command_line(tmp_path, model_env, cli):
    server = services.Server(tmp_path, model_env)
    with server, server.client() as client:
        thread = client.threads.create()["thread_id"]
        before = say(client, thread, "One.", "Two.", context=SOON)
    with server, server.client() as client:
        assert [found["thread_id"] for found in client.threads.search()] == [thread]
        assert client.threads.get_state(thread)["values"]["summary"] == before["summary"]
        say(client, thread, "Three.")
        assert server.transcript(thread) == echoed("One.", "Two.", "Three.")
        cli("delete", thread, "--yes")
        eventually(lambda: not client.threads.search())
    for path in [server.home, tmp_path / ".langgraph_api", *server.home.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
