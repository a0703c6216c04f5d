"""Someone else's langgraph.json, with an agent that has the middleware."""

import asyncio
import json
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from longthread.storage.database import open_database
from tests import endpoint, services
from tests.integration_tests.conftest import echoed, say
from tests.integration_tests.page.tab import Tab
from tests.integration_tests.test_server import eventually

GUIDE = (services.PROJECT / "docs" / "own-project.md").read_text()
MOUNTED, STORAGE = map(json.loads, re.findall(r"(?s)```json\n(.*?)```", GUIDE))
[MOUNTING] = re.findall(r"(?s)```py\n(.*?)```", GUIDE)
FILES = {
    "agent.py": """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from longthread import LongthreadMiddleware

memory = LongthreadMiddleware(summarize_after_turns=2)
agent = create_agent(ChatOpenAI(model="theirs", api_key="none"), middleware=[memory])
careful = LongthreadMiddleware(summarize_after_turns=2, review_summaries=True)
reviewed = create_agent(ChatOpenAI(model="theirs", api_key="none"), middleware=[careful])
""",
    "web.py": f"""
from fastapi import FastAPI

app = FastAPI()
app.get("/mine")(lambda: "mine")
{MOUNTING}
""",
    "users.py": """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def who(headers):
    if b"x-badge" not in headers:
        raise Auth.exceptions.HTTPException(401, "Show a badge.")
    return {"identity": headers[b"x-badge"].decode()}

@auth.on.threads
async def own(ctx, value):
    value.setdefault("metadata", {})["badge"] = ctx.user.identity
    return {"badge": ctx.user.identity}
""",
}


def project(folder, model_env, config, **env):
    """With no model setting, Longthread's own graph would turn to the embedded model."""
    env = {**model_env, "LONGTHREAD_MODEL": "", "HF_HUB_OFFLINE": "1", **env}
    server = services.Server(folder, env, config=config)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return server


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_env):
    with project(tmp_path_factory.mktemp("own"), model_env, MOUNTED | STORAGE) as server:
        yield server


@pytest.fixture(scope="module")
def with_users(tmp_path_factory, model_env):
    """Their own app and auth, on the server's own storage."""
    config = MOUNTED | {"http": {"app": "./web.py:app"}, "auth": {"path": "./users.py:auth"}}
    config["graphs"] = MOUNTED["graphs"] | {"reviewed": "./agent.py:reviewed"}
    with project(tmp_path_factory.mktemp("users"), model_env, config) as server:
        yield server


def badge(server, name):
    return httpx.Client(base_url=server.url, headers={"x-badge": name}, timeout=60)


def talk(http, thread, *texts):
    for text in texts:
        run = {"assistant_id": "agent", "input": {"messages": text}, "if_not_exists": "create"}
        http.post(f"/threads/{thread}/runs/wait", json=run).raise_for_status()


def test_the_routes_use_the_threads_graph_and_model(server, client, thread):
    context = {"user_profile": "Plan: gold"}
    say(client, thread, "Order AB-1234.", "Two.", "Three.", graph="agent", context=context)
    assert "Plan: gold" in str(endpoint.requests[-1])
    assert server.transcript(thread) == echoed("Order AB-1234.", "Two.", "Three.")

    pin = httpx.post(f"{server.url}/longthread/threads/{thread}/pin", json={"text": "Be brief."})
    assert pin.json()["summary"].startswith("## Pinned\n- Be brief.")
    assert client.threads.get_state(thread)["next"] == []
    say(client, thread, "Four.", graph="agent")
    assert "Be brief." in server.get(f"/{thread}/memory").json()["summary"]

    endpoint.requests.clear()
    assert "AB-1234" in server.get(f"/{thread}/ticket").json()["markdown"]
    assert {request["model"] for request in endpoint.requests} == {"theirs"}
    listing = server.get("").json()
    assert (listing["graph"], "theirs" in listing["model"]) == ("agent", True)
    assert "SmolLM" not in server.log.read_text()


def test_an_agent_that_outlives_its_thread_leaves_nothing(server, client, thread):
    """An agent holds no lock, so its run goes on to write a chapter and checkpoints."""
    say(client, thread, "LINGER Xylophone.", graph="agent")
    client.runs.create(thread, "agent", input={"messages": "Xylophone again."})
    eventually(lambda: client.threads.get_state(thread)["next"] == ["model"])
    client.threads.delete(thread)
    eventually(lambda: f"Thread {thread} not found" in server.log.read_text())
    eventually(lambda: "Xylophone" not in server.stored())
    assert server.get(f"/{thread}/transcript").status_code == 404


def test_the_page(browser, server):
    with Tab(browser, server.url) as tab:
        tab.open().say("My order is AB-1234.", "Line two.")
        expect(tab("#summary")).to_contain_text("AB-1234")
        tab.edit_and_pin()
        expect(tab("#audit summary", "Edited")).to_have_count(2)
        tab.type("STALL now")
        expect(tab("[aria-busy]")).to_contain_text("You said: STALL")
        tab.click("Stop")
        tab.click("Withdraw")
        expect(tab(".user", "STALL")).to_have_count(0)
        assert server.transcript(tab.thread) == echoed("My order is AB-1234.", "Line two.")


def test_their_auth_decides_and_the_list_is_each_users_own(with_users):
    hers, his = str(uuid4()), str(uuid4())
    with badge(with_users, "ann") as ann, badge(with_users, "bob") as bob:
        talk(ann, hers, "Private words.")
        talk(bob, his, "Hello.")
        assert [t["thread_id"] for t in bob.get("/longthread/threads").json()["threads"]] == [his]
        assert bob.get(f"/longthread/threads/{hers}/transcript").status_code == 404
        assert bob.post(f"/longthread/threads/{hers}/pin", json={"text": "x"}).status_code == 404
        assert ann.post(f"/longthread/threads/{hers}/pin", json={"text": "x"}).status_code == 200
        assert ann.get("/mine").json() == "mine"
    assert with_users.get("").status_code == 401


def test_the_command_line_on_a_server_and_in_process(server, cli, tmp_path):
    here = {"cwd": server.folder, "LONGTHREAD_HOME": str(server.home), "LONGTHREAD_MODEL": ""}
    first = json.loads(cli("ask", "One.", "--graph", "agent", "--json", **here).stdout)
    thread = first["thread_id"]
    assert first["reply"] == "You said: One."
    eventually(lambda: server.get(f"/{thread}/memory").is_success)
    remote = ("--url", server.url, "--thread", thread)
    chat = cli(*remote, input="Two.\n/pin Be brief.\n/summary\n")
    assert "You said: Two." in chat.stdout and "- Be brief." in chat.stdout
    chat = cli("--thread", thread, input="Three.\n/pin Be kind.\n/summarize\n/summary\n", **here)
    assert "- Be kind." in chat.stdout and "Said: Two." in chat.stdout
    assert server.transcript(thread) == echoed("One.", "Two.", "Three.")
    assert endpoint.requests[-1]["model"] == "theirs"

    assert "graph agent" in cli("ask", "No.", *remote, "--graph", "chatbot", status=2).stderr
    away = here | {"cwd": tmp_path}
    assert "graph agent" in cli("ask", "No.", "--thread", thread, status=2, **away).stderr
    source = f"{server.folder}/agent.py:agent"
    assert cli("ask", "Four.", "--thread", thread, "--graph", source, **away).stdout
    assert cli("transcript", thread, **here).stdout.count("user:") == 4


def test_a_thread_that_names_no_graph_is_not_given_to_another(server, cli, model_env, monkeypatch):
    """A program that calls its agent itself stores no graph id."""
    here = {"cwd": server.folder, "LONGTHREAD_HOME": str(server.home)}
    for name, value in {**model_env, "LONGTHREAD_HOME": str(server.home)}.items():
        monkeypatch.setenv(name, value)
    agent, thread = runpy.run_path(str(server.folder / "agent.py"))["agent"], str(uuid4())

    async def start():
        async with open_database() as saver:
            stored = agent.copy({"checkpointer": saver, "store": saver.store})
            await stored.ainvoke({"messages": "One."}, {"configurable": {"thread_id": thread}})

    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, start()).result()
    assert "--graph" in cli("ask", "No.", "--thread", thread, status=2, **here).stderr
    eventually(lambda: server.get(f"/{thread}/memory").is_success)
    cli("ask", "Two.", "--thread", thread, "--url", server.url)
    assert server.transcript(thread) == echoed("One.", "Two.")


def test_a_thread_of_a_graph_that_the_server_lacks_is_refused(server, cli):
    made = cli("ask", "One.", "--json", LONGTHREAD_HOME=str(server.home))
    thread = json.loads(made.stdout)["thread_id"]
    eventually(lambda: server.get(f"/{thread}/memory").status_code == 409)
    refused = cli("ask", "No.", "--thread", thread, "--url", server.url, status=2)
    assert "(chatbot) is not on this server" in refused.stderr


def test_an_edit_leaves_an_agents_review_waiting(with_users):
    thread = str(uuid4())
    with badge(with_users, "cy") as http:

        def run(**body):
            body |= {"assistant_id": "reviewed", "if_not_exists": "create"}
            return http.post(f"/threads/{thread}/runs/wait", json=body).json()

        def waiting():
            return http.get(f"/longthread/threads/{thread}/memory").json()["review"]

        def approve(review):
            return run(command={"resume": {review["id"]: {"decisions": [{"type": "approve"}]}}})

        for text in ("One.", "Two."):
            run(input={"messages": text})
        old = waiting()
        http.post(f"/longthread/threads/{thread}/pin", json={"text": "Be brief."})
        assert approve(old)["summary"] == "## Pinned\n- Be brief."
        assert approve(waiting())["summary"].endswith("Be brief.\n## Facts\n- Said: One. [t1]")
        assert http.get(f"/longthread/threads/{thread}/audit").json()[0]["who"] == "cy"
