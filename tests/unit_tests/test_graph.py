import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from longthread import Context, builder
from longthread.archive.chapters import Archive
from longthread.errors import InputError, SetupError
from longthread.models import chat as models
from longthread.models.failures import explain
from tests.harness import Chat, Status, fail
from tests.scripted import Scripted, note, notes


def test_the_counter_rises_routes_and_resets(chat):
    states = [chat.say(f"Line {n}") for n in range(5)]
    assert [state["turn_count"] for state in states] == [1, 2, 3, 0, 1]
    assert [state["trigger"] for state in states] == ["", "", "", "turns", ""]
    assert [len(state["messages"]) for state in states] == [2, 4, 6, 2, 4]


async def test_every_way_to_call_works_without_context(monkeypatch):
    monkeypatch.setattr(models, "load", lambda name: Scripted())
    graph, given = builder.compile(store=InMemoryStore()), {"messages": "Hi"}
    results = [
        graph.invoke(given),
        await graph.ainvoke(given),
        list(graph.stream(given, stream_mode="values"))[-1],
        [state async for state in graph.astream(given, stream_mode="values")][-1],
    ]
    assert [state["messages"][-1].text for state in results] == ["Understood."] * 4


def test_without_a_store_the_first_run_shows_the_fix():
    graph = builder.compile(checkpointer=InMemorySaver())
    with pytest.raises(SetupError, match=r"store=InMemoryStore\(\)"):
        graph.invoke({"messages": "Hi"}, {"configurable": {"thread_id": "1"}})


def test_the_prompt_runs_from_stable_parts_to_the_question():
    chat = Chat(system_prompt="Be exact.", user_profile={"plan": "gold"})
    chat.say("The gate code is on the fridge.")
    chat.fill(4)
    chat.say("Where is the gate code?")
    marks = ["Be exact.", "plan: gold", "Notes of", "Filler number 3", "Earlier lines", "Where is"]
    places = [chat.model.last_prompt.rindex(mark) for mark in marks]
    assert places == sorted(places)
    types = [message.type for message in chat.model.prompts[-1]]
    assert types == ["system", *["human", "ai"] * (len(types) // 2 - 1), "human"]


@pytest.mark.parametrize(
    ("trigger", "texts"),
    [
        ("tokens", ["word " * 200] * 3),
        ("long_message", ["word " * 600]),
        ("decision", ["Which plans are there?", "And the prices?", "Let's go with the gold plan."]),
        (
            "topic_shift",
            [
                "My router keeps dropping the wifi connection.",
                "The router light blinks orange when the wifi drops.",
                "I also need a recipe for vegetarian lasagna.",
            ],
        ),
    ],
)
def test_state_names_the_trigger(trigger, texts, request):
    if trigger == "topic_shift":
        request.getfixturevalue("embeddings")
    chat = Chat(max_prompt_tokens=1000, triggers="all")
    assert [chat.say(text)["trigger"] for text in texts] == [""] * (len(texts) - 1) + [trigger]
    assert chat.chapters[0]["trigger"] == trigger
    assert len(chat.model.prompts) == len(texts)


def test_a_topic_shift_keeps_the_new_topic(embeddings):
    chat = Chat(triggers=["topic_shift"], keep_last_k=0)
    new = "I also need a recipe for vegetarian lasagna."
    state = chat.say("My router drops the wifi.", "The router light is orange.", new)
    assert [message.text for message in state["messages"]] == [new, "Understood."]


def test_events_do_not_fire_on_every_turn():
    chat = Chat(triggers=["decision"])
    chat.say(*["Go ahead with it."] * 9)
    assert len(chat.chapters) == 3


def test_summarize_now_answers_nothing_and_is_not_sticky(chat):
    chat.fill(2)
    state = chat.run({"summarize_now": True})
    assert (state["trigger"], len(state["messages"])) == ("summarize_now", 2)
    assert len(chat.model.prompts) == 2
    assert chat.say("More.")["trigger"] == ""


def test_an_edit_while_paused_is_kept_whatever_the_counter_setting():
    for node in ("summarize", "verify", "commit"):
        chat = Chat(summarize_after_turns=2)
        chat.say("One.", "Two.", interrupt_before=[node])
        chat.edit("Typed by a person.")
        assert chat.run(None)["summary"] == "Typed by a person.\n## Facts\n- Said: One. [t1]"


def test_setting_the_counter_to_zero_calls_the_summary_off(chat):
    chat.say(*"abcd", interrupt_before=["summarize"])
    chat.graph.update_state(chat.config, {"turn_count": 0})
    assert chat.graph.get_state(chat.config).next == ()


def test_a_bad_edit_is_refused(chat):
    chat.say("Hi")
    with pytest.raises(InputError, match="summary must be text"):
        chat.edit(["not", "text"])


def test_nothing_is_trimmed_if_the_chapter_cannot_be_written(chat, monkeypatch):
    chat.fill(3)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Archive, "write", lambda *_: fail(OSError("disk full"))(None))
        chat.say("Fourth.")
    assert (len(chat.state["messages"]), chat.state["summary"]) == (8, "")
    assert len(chat.say("Fifth.")["messages"]) == 2


def test_a_replay_writes_the_same_chapter(chat):
    first = chat.fill(4)["chapter"]
    history = chat.graph.get_state_history(chat.config)
    before = next(state for state in history if state.next == ("summarize",))
    assert chat.run(None, before.config)["chapter"] == first
    assert len(Archive(chat.graph.store, chat.id).read_all("chapters")) == 1


def test_a_deadline_keeps_its_words_and_their_date():
    chat = Chat(keep_last_k=0)
    chat.model.summary = lambda _: notes(note("The replacement is due Friday.", "deadline"))
    said = "Hello. I need the replacement by next Friday."
    state = chat.fold({"role": "user", "content": said, "created_at": "2026-03-09T10:00:00Z"})
    assert '(said 2026-03-09: "I need the replacement by next Friday.") [t1]' in state["summary"]


def test_every_customer_id_reaches_the_summary_of_a_silent_model(airline):
    for ticket in airline:
        chat = Chat(keep_last_k=0)
        chat.model.summary = lambda _: notes()
        summary = chat.fold(*ticket["messages"])["summary"]
        assert [value for value in ticket["values"] if value not in summary] == []


def test_replies_that_share_an_id_are_all_kept(chat):
    chat.model.reply = lambda prompt: AIMessage(f"Re: {prompt[-1].text}", id="always-the-same")
    chat.say("One.", "Two.")
    assert chat.transcript == ["One.", "Re: One.", "Two.", "Re: Two."]


def test_a_system_message_that_cannot_fit_does_not_block_the_thread(chat):
    state = chat.run({"messages": [("system", "word " * 9000), ("user", "Hello.")]})
    assert state["messages"][-1].text == "Understood."
    assert state["messages"][-1].response_metadata["prompt_tokens"] <= 4000


def test_names_with_spaces_are_sent_in_a_form_that_providers_accept(chat):
    chat.run({"messages": [HumanMessage("Hi", name="Mary Ann")]})
    assert chat.model.prompts[-1][-1].name == "Mary_Ann"
    assert chat.state["messages"][0].name == "Mary Ann"


def test_a_call_that_never_got_its_result_does_not_break_the_prompt(chat):
    call = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])
    chat.run({"messages": [HumanMessage("Look."), call, HumanMessage("Never mind.")]})
    assert not any(getattr(message, "tool_calls", None) for message in chat.model.prompts[-1])


class TestReview:
    @pytest.fixture
    def chat(self):
        chat = Chat(review_summaries=True)
        chat.pause = chat.fill(4)["__interrupt__"][0]
        return chat

    def answer(self, chat, **decision):
        return chat.graph.invoke(Command(resume={"decisions": [decision]}), chat.config)

    def test_approve_commits_what_was_shown(self, chat):
        [action] = chat.pause.value["action_requests"]
        assert action["description"].startswith("+ Said: Filler number 0")
        assert self.answer(chat, type="approve")["summary"] == action["args"]["summary"]

    def test_an_edit_is_the_persons(self, chat):
        edited = {"name": "review_summary", "args": {"summary": "## Facts\n- Mine. [t1]"}}
        state = self.answer(chat, type="edit", edited_action=edited)
        assert state["summary"] == "## Facts\n- Mine. [t1] (edited)"
        assert [entry["by"] for entry in chat.record.audit()] == ["model", "person"]

    def test_reject_trims_nothing_and_waits_before_asking_again(self, chat):
        state = self.answer(chat, type="reject", message="Not yet")
        assert (state["summary"], len(state["messages"])) == ("", 8)
        assert chat.record.audit()[0]["review"]["message"] == "Not yet"
        assert ["__interrupt__" in chat.say("More.") for _ in range(4)] == [False] * 3 + [True]


class TestContext:
    def test_the_default_model_follows_the_key(self, monkeypatch):
        monkeypatch.delenv("LONGTHREAD_MODEL")
        assert (Context().model[:6], Context().max_prompt_tokens) == ("local:", 2000)
        monkeypatch.setenv("OPENAI_API_KEY", "x")
        assert (Context().summary_model[:7], Context().max_prompt_tokens) == ("openai:", 4000)

    def test_the_environment_sets_typed_defaults(self, monkeypatch):
        monkeypatch.setenv("LONGTHREAD_KEEP_LAST_K", "0")
        monkeypatch.setenv("LONGTHREAD_TRIGGERS", "turns, decision")
        monkeypatch.setenv("LONGTHREAD_REVIEW_SUMMARIES", "false")
        context = Context()
        assert (context.keep_last_k, context.triggers) == (0, ["turns", "decision"])
        assert context.review_summaries is False
        assert Context(keep_last_k=3).keep_last_k == 3
        assert Context.model_json_schema()["properties"]["keep_last_k"]["default"] == 0

    @pytest.mark.parametrize(
        ("field", "value"),
        [
            ("model", "gpt"),
            ("triggers", ["never"]),
            ("max_prompt_tokens", 10),
            ("summarize_after_turns", 0),
            ("system_prompt", "word " * 4000),
            ("summary_prompt", "word " * 4000),
            ("base_url", "http://localhost"),
        ],
    )
    def test_a_bad_value_is_named(self, field, value):
        with pytest.raises(ValueError, match=field):
            Context(**{field: value})


def test_a_remote_error_does_not_quote_the_provider():
    error = RuntimeError("cannot read: my private words")
    assert "private" not in explain(error, "openai:x", quote=False)
    assert "OPENAI_API_KEY" in explain(Status(401), "openai:x", quote=False)
