import logging

import pytest
from langchain_core.messages import AIMessage

from longthread.archive import indexes
from longthread.archive.chapters import Archive
from longthread.archive.threads import LocalUser
from longthread.models import embeddings as models
from tests.harness import Chat
from tests.scripted import notes

SUBJECTS = ["bus timetable", "tax form", "garden fence", "printer driver", "piano lesson"]


def exchange(text, day="2026-01-05", reply="I see."):
    return [{"role": "user", "content": text, "created_at": day}, AIMessage(reply)]


def filler(count, day="2026-01-20"):
    return [m for n in range(count) for m in exchange(f"Note {n} on the {SUBJECTS[n % 5]}.", day)]


@pytest.fixture
def chat(embeddings):
    chat = Chat(max_prompt_tokens=500)
    chat.model.summary = lambda _: notes()
    chat.fold(
        *exchange("We adopted a beagle called Biscuit."),
        *filler(30),
        *exchange("Suggest two novels.", "2026-02-10", "First, Middlemarch. Second, Persuasion."),
        *filler(30, "2026-02-20"),
        *exchange("I went sailing.", "2026-03-14"),
        *filler(30, "2026-05-01"),
    )
    return chat


def recalled(chat, question):
    return " ".join(line["text"] for line in chat.say(question)["recalled"])


def test_a_line_is_found_by_meaning_and_shown_with_speaker_and_date(chat):
    chat.say("What is my dog's name?")
    assert "5 Jan 2026\nuser: We adopted a beagle called Biscuit." in chat.model.last_prompt


def test_a_line_is_found_by_its_date(chat):
    assert "sailing" in recalled(chat, "What happened on 14 March 2026?")


def test_a_follow_up_uses_the_turn_before(chat):
    chat.say("Which novels did you suggest?")
    assert "Persuasion" in recalled(chat, "And the second one?")


@pytest.mark.parametrize("text", ["Thanks!", "Hi, how are you?", "ok great", "Good morning!"])
def test_small_talk_recalls_nothing(chat, text):
    assert recalled(chat, text) == ""


def test_a_restart_does_not_embed_the_chapters_again(chat, monkeypatch):
    indexes.forget(chat.id)
    monkeypatch.setattr(indexes, "_build", None)
    assert "Biscuit" in recalled(chat, "What is my dog's name?")


def test_a_lost_index_is_built_again_from_the_chapters(chat):
    archive = Archive(chat.graph.store, chat.id)
    archive.store.delete(archive.namespace("index"), chat.state["chapter"])
    indexes.forget(chat.id)
    assert "Biscuit" in recalled(chat, "What is my dog's name?")


def test_without_the_embedding_model_it_says_so_once_and_uses_keywords(chat, monkeypatch, caplog):
    def offline():
        raise OSError

    monkeypatch.setattr(models, "_load_local", offline)
    monkeypatch.setattr(models, "_load", models.cache(models._load.__wrapped__))
    with caplog.at_level(logging.WARNING):
        chat.fill(4)
        assert "Biscuit" in recalled(chat, "What is the beagle called?")
    assert caplog.text.count("recall uses keywords") == 1


def test_the_cache_is_bounded_across_threads(monkeypatch):
    small = indexes.TTLCache(100, ttl=60, getsizeof=indexes._cache.getsizeof)
    monkeypatch.setattr(indexes, "_cache", small)
    for _ in range(6):
        Chat().fold(*filler(5))
    assert len(small) == 3


@pytest.mark.parametrize(
    ("first", "second", "option", "shared"),
    [
        ("ann", "ann", True, True),
        ("ann", "ann", False, False),
        ("ann", "bob", True, False),
        (None, None, True, False),
    ],
)
def test_other_threads_are_recalled_only_for_their_owner(first, second, option, shared):
    chat = Chat(recall_across_threads=option)

    def thread(name, user):
        identity = {"langgraph_auth_user": LocalUser(user)} if user else {"user_id": "ann"}
        return {"configurable": {"thread_id": name + chat.id, **identity}}

    chat.say("My boiler is a Vaillant.", "b", "c", "d", config=thread("old", first))
    chat.say("Which boiler do I have?", config=thread("new", second))
    assert ("Vaillant" in chat.model.last_prompt) == shared


def test_the_record_has_the_last_prompts_lines_whole_and_best_first():
    chat, said = (
        Chat(),
        "The heating engineer said that my boiler is a Vaillant, " + "and old, " * 9,
    )
    chat.say(
        "The boiler is loud.", said, "c", "d", "Is my boiler a Vaillant, did the engineer say?"
    )
    chat.run({"summarize_now": True})
    assert chat.record.memory()["recalled"][0]["text"] == said.strip()
    assert max(len(line["text"]) for line in chat.state["recalled"]) < len(said.strip())
