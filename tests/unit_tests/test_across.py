"""One user across threads: who may name them, what is shared, and search."""

import random
from dataclasses import dataclass
from datetime import date
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import LongthreadMiddleware, Record, builder
from longthread.archive import across, threads
from longthread.archive.catalogue import Scope
from longthread.archive.chapters import Archive
from longthread.errors import InputError
from longthread.memory.quoting import day_heading
from tests.scripted import Scripted, note, notes, number_of


@dataclass
class Caller:
    identity: str


@dataclass
class Own:
    user_id: str | int = ""


class Desk:
    def __init__(self, kind="graph"):
        self.model, self.store, self.kind = Scripted(), InMemoryStore(), kind
        storage = {"checkpointer": InMemorySaver(), "store": self.store}
        self.graph = builder.compile(**storage)
        if kind == "agent":
            memory = LongthreadMiddleware(recall_across_threads=True)
            self.graph = create_agent(
                self.model, middleware=[memory], context_schema=Own, **storage
            )

    def say(self, user, *texts, thread=None, fold=False, **context):
        config = {"configurable": {"thread_id": (thread := thread or str(uuid4()))}}
        context = {"model": self.model, "recall_across_threads": True, "user_id": user, **context}
        context = context if self.kind == "graph" else Own(user)
        for text in texts:
            message = text if isinstance(text, dict) else {"role": "user", "content": text}
            self.graph.invoke({"messages": [message]}, config, context=context)
        if fold:
            closing = [
                {"role": "user", "content": "Bye."},
                {"role": "assistant", "content": "Bye!"},
            ]
            self.graph.invoke({"messages": closing, "summarize_now": True}, config, context=context)
        return thread

    def asks(self, user, text, **options):
        self.say(user, text, **options)
        return self.model.last_prompt

    def notes(self, user, text, noted, replaces=None, **options):
        def summary(request):
            return notes(note(noted, "standing", replaces and number_of(replaces, request)))

        self.model.summary = summary
        return self.say(user, text, fold=True, **options)

    def search(self, text, **scope):
        return across.search(self.store, Scope(**scope), text)


@pytest.fixture(params=["graph", "agent"])
def desk(request):
    return Desk(request.param)


def test_a_short_ticket_is_recalled_with_its_thread_and_date(desk):
    said = {"role": "user", "content": "My boiler is a Vaillant.", "created_at": "2026-03-14"}
    first = desk.say("ann", said, "It leaks.", "Thanks.")
    prompt = desk.asks("ann", "Which boiler do I have?")
    assert f"Earlier thread {first[:8]}, 14 Mar 2026\nuser: My boiler is a Vaillant." in prompt


def test_this_threads_lines_are_told_from_the_others(desk):
    desk.say("ann", "My boiler is a Vaillant.")
    thread = desk.say("ann", "The boiler in the shop is a Baxi.", fold=True)
    prompt = desk.asks("ann", "Which boiler is where?", thread=thread)
    assert prompt.index("Vaillant") < prompt.index("This thread, ") < prompt.rindex("Baxi")


@pytest.mark.parametrize(
    ("first", "second"),
    [("ann", "bob"), ("ann", ""), ("", ""), ("anonymous", "anonymous"), ("ann", "Ann")],
)
def test_nothing_is_shared_without_the_same_identity(desk, first, second):
    desk.notes(first, "My boiler is a Vaillant.", "The user's boiler is a Vaillant.")
    assert "Vaillant" not in desk.asks(second, "Which boiler do I have?")


def test_it_is_off_by_default_and_reaches_back_when_turned_on():
    desk = Desk()
    desk.notes("ann", "I am vegan.", "The user is vegan.", recall_across_threads=False)
    assert "vegan" not in desk.asks("ann", "What is my diet?", recall_across_threads=None)
    assert "The user is vegan." in desk.asks("ann", "Hello.")


def test_a_number_is_an_id_too(desk):
    desk.say(42, "My boiler is a Vaillant.")
    assert "Vaillant" in desk.asks("42", "Which boiler do I have?")


def test_standing_is_there_from_the_first_message_and_is_not_copied(desk):
    desk.notes("ann", "I have a peanut allergy.", "The user has a peanut allergy.")
    desk.notes("ann", "I have a shellfish allergy.", "The user has a shellfish allergy.")
    desk.model.summary = lambda _: notes("The user has a peanut allergy.")
    thread = desk.say("ann", "Hello.", fold=True)
    today = day_heading(threads.now()[:10], "")
    for food in ("peanut", "shellfish"):
        assert (
            f"- The user has a {food} allergy. (earlier thread, {today})" in desk.model.last_prompt
        )
    assert "allergy" not in Record.of(desk.graph, thread).memory()["summary"]


def test_the_newest_version_of_a_note_wins(desk):
    french, english = "The user wants answers in French.", "The user wants answers in English."
    first = desk.notes("ann", "I want answers in French.", french)
    second = desk.notes("ann", "I want answers in English now.", english, french)
    for thread in (None, first, second):
        prompt = desk.asks("ann", "Hello.", thread=thread)
        assert english in prompt and french not in prompt
    assert "superseded] I want answers in French." in desk.asks("ann", "Do I want French answers?")
    desk.notes("ann", "I want answers in French again.", french, english)
    prompt = desk.asks("ann", "Hello.")
    assert prompt.count(french) == 1 and english not in prompt


def test_an_edit_and_a_deletion_reach_the_other_threads():
    desk = Desk()
    first = desk.notes("ann", "I am vegan.", "The user is vegan.")
    assert "is vegan" in desk.asks("ann", "Hello.")
    edited = {"summary": "## Standing\n- The user is vegetarian."}
    desk.graph.update_state({"configurable": {"thread_id": first}}, edited)
    prompt = desk.asks("ann", "Hello.")
    assert "is vegetarian" in prompt and "is vegan" not in prompt
    threads.erase(Archive(desk.store, first))
    assert "veg" not in desk.asks("ann", "What is my diet?")
    assert "veg" not in str(desk.search("vegan"))


def test_a_thread_cannot_pass_to_another_user(desk):
    thread = desk.say("", "Hello.")
    desk.say("ann", "My boiler is a Vaillant.", thread=thread)
    with pytest.raises(InputError, match="belongs to another user"):
        desk.say("bob", "My PIN hint is walrus.", thread=thread)
    assert "walrus" not in desk.asks("ann", "What is my hint?", thread=thread)
    assert "Vaillant" not in desk.asks("bob", "Which boiler do I have?")
    assert threads.erase_user(desk.store, "ann") == [thread]


@pytest.mark.parametrize("seed", range(4))
def test_no_line_crosses_between_users(seed, monkeypatch):
    """Callers are as a server gives them. Any of them tries any name on any thread of its own."""
    monkeypatch.setenv("LONGTHREAD_SERVICE_KEYS", f"shop:{'s' * 16},desk:{'d' * 16}")
    monkeypatch.setattr("longthread.runtime.run.check_caller", lambda context: None)
    monkeypatch.setattr("longthread.runtime.checks.check_caller", lambda context: None)
    dice, desk, services = random.Random(seed), Desk(), ("shop", "desk")
    owned, person, said_in, shared = {}, {}, {}, 0
    desk.model.summary = lambda request: notes(
        *(
            note(f"The user's codeword is {word}.", "standing")
            for word in said_in
            if word in request
        )
    )
    for n in range(50):
        caller = dice.choice(["ann", "bob", *services, *services])
        name = dice.choice(["ann", "bob", "cy", "", "shop", "local"])
        thread = dice.choice([*owned.setdefault(caller, [])[-2:], f"t{n}"])
        word, before = f"zq{n:03d}x", len(desk.model.summary_requests)
        named = name if name in ("ann", "bob", "cy") else ""
        refused = named and (
            named != (person.get(thread) or named) or (caller not in services and named != caller)
        )
        config = {"configurable": {"thread_id": thread, "langgraph_auth_user": Caller(caller)}}
        context = {"model": desk.model, "user_id": name, "recall_across_threads": True}
        given = {"messages": f"My codeword is {word}. Which codewords did I give?"}
        said_in[word] = None if refused else thread
        try:
            desk.graph.invoke(given | {"summarize_now": n % 3 == 0}, config, context=context)
        except InputError:
            assert refused
            continue
        assert not refused
        owned[caller] += [thread] * (thread not in owned[caller])
        person[thread] = person.get(thread) or named or (caller if caller not in services else "")
        read = str([desk.model.prompts[-1], desk.model.summary_requests[before:]])
        for source in (source for word, source in said_in.items() if word in read):
            assert source == thread or (person[thread] and person.get(source) == person[thread])
            shared += source != thread
        found = {line["thread_id"] for line in desk.search("codeword", owner=caller)}
        assert found and found <= set(owned[caller])
    assert shared


def test_search_finds_words_folded_or_not():
    desk = Desk()
    first = desk.say("ann", "Hello.", "Invoice INV-20931 is wrong.", fold=True)
    second = desk.say("bob", "Is INV-20931 paid? My password is hunter2hunter2.")
    desk.say("bob", "Nothing to do with it.")
    found = desk.search("INV-20931")
    assert {(line["thread_id"], line["turn"]) for line in found} == {(first, 2), (second, 1)}
    assert found[0]["day"] == date.today().isoformat() and "hunter2" not in str(found)
    assert [line["title"] for line in desk.search("INV-20931", user="ann")] == ["Hello."]


def test_search_finds_meaning_among_many_threads(embeddings):
    desk = Desk()
    wanted = desk.say("", "The parcel never turned up.")
    for n in range(60):
        desk.say("", f"How do I prune rose number {n}?")
    assert desk.search("missing delivery")[0]["thread_id"] == wanted


@pytest.mark.parametrize("text", ["", "  ", "x" * 1001])
def test_a_search_needs_some_text(text):
    with pytest.raises(InputError, match="Search for some text"):
        Desk().search(text)
