import pytest
from langchain_core.messages import AIMessage

from longthread import Record
from longthread.archive.chapters import Archive
from longthread.errors import NotFoundError, SetupError
from tests.harness import Chat, Status, fail, tool_step
from tests.scripted import note, notes


@pytest.fixture(scope="module")
def long():
    chat = Chat(summarize_after_turns=2)
    chat.say(*(f"Line {n}" for n in range(1, 42)))
    return chat


@pytest.mark.parametrize("limit", [1, 3, 7, 100])
def test_pages_join_up(long, limit):
    pages = [long.record.transcript(start, limit)["messages"] for start in range(0, 82, limit)]
    assert [entry for page in pages for entry in page] == long.record.transcript(0)["messages"]
    assert long.record.transcript(limit=limit)["messages"][-1]["turn"] == 41


def test_any_turn_can_be_reached(long):
    for turn in range(1, 42):
        assert long.record.transcript(turn=turn, limit=1)["messages"][0]["text"] == f"Line {turn}"
    with pytest.raises(NotFoundError, match="no turn 42"):
        long.record.transcript(turn=42)


def test_a_bullet_leads_to_its_messages(long):
    for item in ("- Said: Line 7 [t7]", "Line 7", "[t7]"):
        assert [entry["text"] for entry in long.record.cited(item)] == ["Line 7", "Understood."]


def test_the_audit_trail_is_paged_and_explains_each_summary(long):
    assert [entry["number"] for entry in long.record.audit(before=9, limit=3)] == [6, 7, 8]
    second = long.record.audit()[1]
    assert (second["trigger"], second["model"]) == ("turns", "Scripted")
    assert second["difference"] == ["+ Said: Line 2 [t2]", "+ Said: Line 3 [t3]"]
    assert second["input_tokens"] > second["output_tokens"] > 0


def test_an_unknown_thread_and_a_newer_format_are_named(chat):
    with pytest.raises(NotFoundError, match="no thread nothing"):
        Record.of(chat.graph, "nothing")
    head = chat.fill(4)["chapter"]
    chat.graph.store.put(
        Archive(chat.graph.store, chat.id).namespace("chapters"), head, {"format": 2}
    )
    with pytest.raises(SetupError, match="format 2"):
        Record.of(chat.graph, chat.id)


@pytest.fixture
def ticket(chat):
    chat.model.summary = lambda _: notes(note("Restarted the router.", "task_done"))
    chat.fold(
        "Hi!",
        AIMessage("Hello."),
        "My broadband drops every evening. Account AC-77310.",
        *tool_step("Error: line test failed"),
        AIMessage("I restarted the router."),
        "Still down.",
        AIMessage("Sorry."),
    )
    chat.say("Send an engineer by Friday, ref <img src=x> ZZ-9000.")
    return chat


def test_the_handoff_reaches_the_latest_message_and_changes_nothing(ticket):
    ticket.model.summary = lambda _: notes(
        note("Send an engineer.", "open_task"), note("The visit is due by Friday.", "deadline")
    )
    before = ticket.graph.get_state(ticket.config)
    found = ticket.record.handoff(ticket.settings)
    assert "broadband drops" in found.issue.text
    assert [item.text for item in found.open_actions] == ["Send an engineer."]
    assert [item.text for item in found.tried] == [
        "look(0) → Error: line test failed",
        "Restarted the router.",
    ]
    assert "AC-77310" in found.customer[0].text
    assert (found.deadlines[0].turns, found.through_turn) == ([4], 4)
    assert " <img" not in found.markdown()
    assert ticket.graph.get_state(ticket.config) == before


def test_the_handoff_says_when_the_model_failed(ticket):
    ticket.model.summary = fail(Status(500))
    found = ticket.record.handoff(ticket.settings)
    assert "not summarized" in found.warning
    assert "ZZ-9000" in found.customer[-1].text
