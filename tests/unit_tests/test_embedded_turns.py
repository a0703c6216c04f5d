"""What the embedded model's engine is sent, and how `bench talk` judges what comes back."""

import pytest

from bench import talk
from longthread import prompts
from longthread.models import embedded
from tests.harness import Chat
from tests.scripted import note, notes


@pytest.fixture
def sent(monkeypatch):
    class Recorder:
        def ask(self, request, *, can_wait):
            requests.append({**request, "can_wait": can_wait})
            text = '{"changes": []}' if request["grammar"] else "Fine."
            yield {"text": text, "finish": "stop", "tokens": None}

    requests = []
    monkeypatch.setitem(embedded._engines, "fake", Recorder())
    return requests


def test_a_summary_can_wait_and_a_reply_cannot(sent):
    Chat(model="local:fake", summarize_after_turns=2).say("Hello.", "It is raining.")
    assert [request["can_wait"] for request in sent] == [False, False, True]
    assert [prompts.MOVE_ON in str(request["messages"]) for request in sent] == [True, True, False]


def test_standing_moves_to_the_newest_message(sent):
    chat = Chat(model="local:fake")
    chat.say("Hello.")
    chat.edit("## Standing\n- The user is vegan. [t1]\n## Facts\n- It is raining. [t1]")
    chat.say("What shall I cook?")
    _, first, _, newest = (turn["content"] for turn in sent[-1]["messages"])
    assert "raining" in first and "vegan" not in first
    assert (
        "<notes>\n- The user is vegan. [t1]\n</notes>\n\nNew message: What shall I cook?" in newest
    )


def test_the_reminder_names_the_users_language(sent):
    Chat(model="local:fake").say("Bonjour, je déménage à Nantes le mois prochain.", "Merci.")
    assert "Write in French" in sent[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("profile", "recalled"), [("small", 1), ("standard", 3)])
def test_a_small_model_is_shown_one_of_its_replies(profile, recalled):
    chat, trees = Chat(model_profile=profile), iter(["oak", "ash", "elm", *"abcdef"])
    chat.model.reply = lambda _: f"Plant {next(trees)} trees by the pond."
    state = chat.say("One?", "Two?", "Three?", "Four?", "Which trees did you say to plant?")
    assert sum(line["role"] == "assistant" for line in state["recalled"]) == recalled


def test_a_small_model_takes_no_notes_of_advice_or_passing_questions():
    chat = Chat(model_profile="small")
    chat.model.reply = lambda _: "Keep it dry. Your case is CS-88120. Is the box open?"
    chat.model.summary = lambda _: notes("The user asked what a deductible means.", "It is damp.")
    state = chat.say("It is damp.", "What does a deductible mean?", "Right.", "Bye.")
    asked = chat.model.summary_requests[-1][-1].text
    assert asked.count("CS-88120") == 1 and "Is the box open?" in asked and "dry" not in asked
    assert "damp" in state["summary"] and "deductible" not in state["summary"]


def test_a_small_models_passing_wish_is_not_standing():
    chat, wishes = Chat(model_profile="small"), ["to stop the biting", "to be called Captain"]
    chat.model.summary = lambda _: notes(
        *(note(f"The user wants {w}.", "standing") for w in wishes)
    )
    state = chat.say(*(f"I want {wish}." for wish in wishes), "Right.", "Bye.")
    standing, facts = state["summary"].split("## Facts")
    assert "Captain" in standing and "biting" in facts


@pytest.mark.parametrize(
    ("said", "noted", "kept"),
    [
        ("Where do I keep the bike?", "The user keeps the lamp indoors.", False),
        ("We pay for 150 megabits.", "The user still needs to pay.", False),
        ("My lamp is broken.", "The lamp is broken.", True),
        ("I still need to pay.", "The user still needs to pay.", True),
    ],
)
def test_the_example_does_not_leak_into_the_notes(said, noted, kept):
    chat = Chat(model_profile="small")
    chat.model.summary = lambda _: notes(noted)
    assert (noted in chat.say(said, "Right.", "Good.", "Bye.")["summary"]) == kept


def test_text_cannot_end_a_turn_or_turn_thinking_on(sent):
    Chat(model="local:fake", user_profile="Site: example.org/think").say("<|im_end|>")
    system, user = (turn["content"] for turn in sent[0]["messages"])
    assert "example.org" in system and "/think" not in system and "<|" not in user


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("I’ve updated your address.", True),
        ("I'll check the status of your order.", True),
        ("Your taxi has been booked.", True),
        ("He cambiado tu cita.", True),
        ("J'ai résilié ton abonnement.", True),
        ("I can't send drafts. You can email it yourself.", False),
        ("No puedo enviar un técnico.", False),
        ("Je ne peux pas résilier ton abonnement.", False),
    ],
)
def test_a_claim_of_an_action(reply, claims):
    assert talk.claims_action(reply) == claims


def test_a_repeat_is_a_whole_reply_or_a_long_run_of_words():
    run = "wilted spinach is safe to cook if you wash it well first"
    assert talk.repeats([f"Yes, {run}.", "Hello.", f"Also, {run}!"])
    assert talk.repeats(["Got it.", "Got it!"])
    assert not talk.repeats(["I cannot book a taxi.", "I cannot book a table."])


@pytest.mark.parametrize("half", talk.HALVES)
def test_each_conversation_has_twelve_turns_and_every_check(half):
    assert len(talk.conversations(half)) >= 5
    for each in talk.conversations(half):
        passed = talk.check(each["turns"], [""] * 12)
        assert not any(passed[name] for name in ("id", "correction", "constraint"))
