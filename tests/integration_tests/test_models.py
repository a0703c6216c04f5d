"""What only a real server shows of models and their failures."""

import json

from tests import services
from tests.integration_tests.conftest import echoed, say

KEY = "a-key-that-is-long-enough-for-the-server"


def test_the_deployed_index_needs_no_embeddings(tmp_path, model_env):
    config = json.loads((services.PROJECT / "langgraph.deploy.json").read_text())
    env = {**model_env, "LONGTHREAD_EMBEDDINGS": "none", "LONGTHREAD_API_KEYS": f"ann:{KEY}"}
    with services.Server(tmp_path, env, config=config) as server, server.client(KEY) as client:
        first, second = (client.threads.create()["thread_id"] for _ in range(2))
        say(client, first, "My boiler is a Vaillant.", *"bcde")
        assert server.transcript(first, KEY) == echoed("My boiler is a Vaillant.", *"bcde")
        state = say(client, second, "Which boiler?", context={"recall_across_threads": True})
        assert any("Vaillant" in line["text"] for line in state["recalled"])


def test_resolve_ends_a_review(client, thread):
    context = {"review_summaries": True, "summarize_after_turns": 2}
    assert "__interrupt__" in say(client, thread, "One.", "Two.", context=context)
    client.runs.wait(thread, "chatbot", input={}, command={"goto": "__end__"})
    assert client.threads.get(thread)["status"] == "idle"
    assert len(client.threads.get_state(thread)["values"]["messages"]) == 4
