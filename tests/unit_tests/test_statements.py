"""The notes of a weak summary model, which are quotations whatever it answers."""

import random

import pytest

from longthread.memory.summary.items import parse
from tests.harness import Chat
from tests.scripted import note, notes


def folded(*said, answer=(), reply="OK."):
    chat = Chat(model_profile="small", triggers=["turns"], summarize_after_turns=50)
    chat.model.reply = reply if callable(reply) else lambda _: reply
    chat.model.summary = lambda _: notes(*answer)
    chat.say(*said, "Bye.")
    chat.graph.invoke({"summarize_now": True}, chat.config, context=chat.context)
    return chat


def sections(chat):
    return {item.text: item.section for item in parse(chat.state["summary"]) if item.text}


def test_what_the_model_leaves_out_or_translates_is_kept_as_it_was_said():
    said = "La consegna è prevista per il 12 marzo.", "La consegna slitta al 19 marzo."
    chat = folded(*said, answer=["The delivery is on March 12th.", "The lamp goes to Bergen."])
    assert chat.state["summary"].splitlines() == [
        "## Facts",
        f'- user: "{said[0]}" [t1]',
        f'- user: "{said[1]}" [t2]',
    ]


def test_the_model_gives_the_kind_and_a_need_is_standing_anyway():
    answer = [note("Call me Captain", "standing"), note("Please ring the shop.", "task_done")]
    chat = folded("Call me Captain. I have asthma.", "Please ring the shop.", answer=answer)
    assert sections(chat) == {
        'user: "Call me Captain."': "Standing",
        'user: "I have asthma."': "Standing",
        'user: "Please ring the shop."': "Facts",
    }
    assert "(closed)" not in chat.state["summary"]


def test_a_request_for_one_day_is_not_standing():
    said = "Cancel next week's box.", "From now on, be brief.", "Never deliver on a Monday."
    chat = folded(*said, answer=[note(text, "standing") for text in said])
    assert [sections(chat)[f'user: "{text}"'] for text in said] == ["Facts", "Standing", "Standing"]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("What does a deductible mean?", False),
        ("how do i stop the biting", False),
        ("Thanks, that is great!", False),
        ("¿Cómo se limpia el filtro?", False),
        ("Gracias.", False),
        ("I am deaf.", True),
        ("Can you refund this week's box?", True),
        ("As a vegan, what can I cook?", True),
        ("Where is parcel AB-1234?", True),
        ("Is the 9:15 train to Leeds on time?", True),
        ("What a mess the garden is in.", True),
    ],
)
def test_only_a_passing_question_or_small_talk_is_left_out(said, kept):
    chat = folded(said)
    assert (said in chat.state["summary"]) == kept == bool(chat.model.summary_requests)
    assert chat.chapters and not chat.state["summary_error"]


def test_of_replies_only_a_new_id_is_noted_and_once():
    reply = "Keep it dry. Your case is CS-88120."
    chat = folded("The box is damp.", "It smells bad.", answer=[reply[13:]], reply=reply)
    asked = chat.model.summary_requests[-1][-1].text
    assert asked.count("CS-88120") == 1 and "dry" not in asked
    chat.model.summary = lambda _: notes("As I said, CS-88120 is open.")
    chat.model.reply = lambda _: "As I said, CS-88120 is open."
    chat.say("It is torn too.", "Bye.")
    chat.graph.invoke({"summarize_now": True}, chat.config, context=chat.context)
    held = [text for text in sections(chat) if "CS-88120" in text]
    assert held == ['assistant said: "Your case is CS-88120."']


def test_a_paste_does_not_fill_the_summary():
    paste = " ".join(f"The {a} {b} was seen." for a in ("red", "blue") for b in "cdefghjklnpq")
    summary = folded(f"{paste} We never ship on Sundays.").state["summary"]
    assert summary.count("\n- ") == 8 and "Sundays" in summary


def test_a_request_to_forget_hides_the_quotation():
    said = "I am getting a divorce.", "The box is damp.", "Forget my divorce."
    chat = folded(*said, answer=[note("my divorce", "forget")])
    chat.say("What do you know of my divorce?")
    assert "damp" in chat.model.last_prompt and "getting a divorce" not in chat.model.last_prompt


@pytest.mark.parametrize("seed", range(5))
def test_every_note_was_said(seed):
    dice, words = random.Random(seed), "box lamp red late 12 €40 never 東京 AB-1234 is".split()  # noqa: SIM905

    def sentence():
        return " ".join(dice.choices(words, k=dice.randint(1, 7))) + dice.choice(".?!")

    said = [f"{sentence()} {sentence()}" for _ in range(4)]
    answer = [note(sentence(), dice.choice(["fact", "standing", "task_done"])) for _ in range(8)]
    quoted = [text.removeprefix('user: "')[:-1] for text in sections(folded(*said, answer=answer))]
    assert quoted and all(text in " ".join(said) for text in quoted)


@pytest.mark.parametrize("kind", ["fact", "standing"])
def test_the_users_answer_is_never_put_down_to_the_assistant(kind):
    asked = "Could you confirm that the fare difference should go on the stored card?"
    # An earlier reply states what the last one asks, so the note has most of its words.
    replies = iter(["The fare difference should go on the stored card.", asked])
    said = f"({asked}) Yes, go ahead."
    turns = "Hello.", "Hello?", "Yes, go ahead."
    chat = folded(*turns, reply=lambda _: next(replies, "OK."), answer=[note(said, kind)])
    assert f'- user: "{said}" [t3]' in chat.state["summary"].splitlines()
    assert "said: user" not in chat.state["summary"]
