from uuid import uuid4

import pytest

from tests.integration_tests.conftest import say
from tests.integration_tests.page.tab import Tab


@pytest.fixture
def tab(browser, server):
    with Tab(browser, server.url) as tab:
        yield tab


@pytest.fixture
def other(browser, server):
    with Tab(browser, server.url) as tab:
        yield tab


@pytest.fixture
def start(client):
    """Makes a thread that holds these messages of the user's, each with a short reply."""

    def start(*texts, fold=False, **context):
        thread = client.threads.create()["thread_id"]
        pairs = (zip(("user", "assistant"), (text, "Noted."), strict=True) for text in texts)
        said = [{"role": r, "content": c, "id": str(uuid4())} for pair in pairs for r, c in pair]
        given = {"messages": said, "summarize_now": fold}
        client.runs.wait(thread, "chatbot", input=given, context=context)
        return thread

    return start


@pytest.fixture
def reviewed(client, thread):
    """Says more in a thread whose summaries wait for review."""
    context = {"summarize_after_turns": 2, "review_summaries": True}
    say(client, thread, "One.", "Two.", context=context)

    def more(text):
        given = {"messages": text, "summarize_now": True}
        client.runs.wait(thread, "chatbot", input=given, context=context)

    return more
