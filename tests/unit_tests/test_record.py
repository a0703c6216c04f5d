import pytest
from langchain_core.messages import AIMessage
from langgraph.types import Command

from longthread import Record
from longthread.archive.chapters import Archive
from longthread.cli.output import audit_rows
from longthread.errors import InputError, NotFoundError, SetupError
from longthread.runtime import edits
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


def test_a_failed_model_does_not_pass_for_no_open_actions(ticket):
    ticket.model.summary = fail(Status(500))
    found = ticket.record.handoff(ticket.settings)
    assert "None noted" not in found.markdown()
    assert "Send an engineer by Friday" in found.unsummarized[-1].text


@pytest.mark.parametrize("sentences", [20, 1300])
def test_the_complaint_is_quoted_with_its_closing_request(chat, sentences):
    story = "The courier came and went again. " * sentences
    chat.say(f"My kettle arrived broken. {story}So please refund 40 euros.")
    issue = chat.record.handoff(chat.settings).issue.text
    assert issue.startswith('user: "My kettle arrived broken.')
    assert issue.endswith('So please refund 40 euros."') and len(issue) < 2500


class TestReviewed:
    @pytest.fixture
    def chat(self):
        chat = Chat(review_summaries=True, summarize_after_turns=3)
        chat.pause = chat.say("One.", "Two.", "Three.")["__interrupt__"][0]
        return chat

    def answer(self, chat, **decision):
        return chat.run(Command(resume={chat.pause.id: {"decisions": [decision]}}))

    def test_a_rejection_is_plain_in_the_audit_and_left_out_of_the_ticket(self, chat):
        self.answer(chat, type="reject", message="Wrong.")
        [entry] = chat.record.audit()
        assert (entry["kind"], entry["from_turn"], entry["through_turn"]) == ("rejection", 1, 2)
        assert "REJECTED by a person on 20" in next(audit_rows([entry]))
        ticket = chat.record.handoff(chat.settings)
        assert [item.text for item in ticket.facts] == ["Said: Three."]
        assert [item.text for item in ticket.unsummarized] == ['user: "One."', 'user: "Two."']
        assert "turns 1 to 2 was rejected" in ticket.warning

    def test_finished_work_that_a_reviewer_strikes_out_is_not_in_the_ticket(self, chat):
        chat.model.summary = lambda _: notes(note("Sent the refund.", "task_done"))
        chat.say("I sent the refund.", "Thanks.")
        chat.pause = chat.run({"summarize_now": True})["__interrupt__"][0]
        assert "Sent the refund." in str(chat.pause.value)
        self.answer(chat, type="edit", edited_action={"args": {"summary": "Nothing yet."}})
        chat.model.summary = lambda _: notes()
        assert chat.record.handoff(chat.settings).tried == []

    def test_an_answer_to_an_older_proposal_is_refused(self, chat):
        seen = chat.graph.get_state(chat.config).config
        newer = chat.say("Four.")["__interrupt__"][0]
        with pytest.raises(InputError, match="This has changed"):
            self.answer(chat, type="approve")
        with pytest.raises(InputError, match="This has changed"):
            chat.run(Command(resume={"decisions": [{"type": "approve"}]}), seen)
        assert (chat.record.audit(), len(chat.transcript)) == ([], 8)
        chat.pause = newer
        assert "Said: One." in self.answer(chat, type="approve")["summary"]
        with pytest.raises(InputError, match="This has changed"):
            self.answer(chat, type="reject")

    async def test_an_edit_leaves_the_review_waiting(self, chat):
        await edits.apply(chat.graph, chat.config, {"pin": "Be brief."})
        await edits.apply(chat.graph, chat.config, {"pin": "Be kind."})
        [chat.pause] = chat.graph.get_state(chat.config).interrupts
        summary = self.answer(chat, type="approve")["summary"]
        assert all(text in summary for text in ("Be brief.", "Be kind.", "Said: One."))


def test_an_edit_that_is_undone_stays_in_the_audit_of_its_own_branch(chat):
    summary = chat.fill(4)["summary"]
    before = chat.graph.get_state(chat.config).config
    chat.edit(f"{summary}\n- Refund approved.")
    chat.edit(summary + "\r\n")
    chat.edit(summary)
    chat.fill(4)
    first, made, undone, second = chat.record.audit()
    assert (made["difference"], undone["difference"]) == (
        ["+ Refund approved."],
        ["- Refund approved."],
    )
    assert (made["turn"], second["from_turn"], second["through_turn"]) == (4, 4, 7)
    assert first["created_at"] <= made["created_at"] <= undone["created_at"]
    assert chat.record.audit(limit=1) == [made, undone, second]

    chat.edit("Only on the first branch.")
    chat.graph.update_state(before, {"turn_count": 0})
    assert "first branch" not in str(chat.record.audit())
