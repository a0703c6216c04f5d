"""What the embedded model's engine is sent, and how `bench talk` judges what comes back."""

import pytest

from bench import talk
from longthread import prompts
from longthread.models import embedded
from tests.harness import Chat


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
    Chat(model="local:fake", summarize_after_turns=2).say("It is raining.", "Hello.")
    assert [request["can_wait"] for request in sent] == [False, False, True]
    assert [prompts.MOVE_ON in str(request["messages"]) for request in sent] == [True, True, False]


def test_standing_moves_to_the_newest_message(sent):
    chat = Chat(model="local:fake")
    chat.say("Hello.")
    standing = '## Standing\n- The user is vegan. [t1]\n- user: "No nuts." [t1]\n'
    chat.edit(f"{standing}## Facts\n- It is raining. [t1]")
    chat.say("What shall I cook?")
    _, first, _, reminder, promise, newest = (turn["content"] for turn in sent[-1]["messages"])
    assert (reminder, promise) == (prompts.MOVE_ON, prompts.ONLY_ADVICE)
    assert "raining" in first and "vegan" not in first
    kept = prompts.KEEP_TO.format(notes="The user is vegan. No nuts.")
    assert newest == f"New message: What shall I cook?\n{kept}"


def test_no_reminder_parts_recalled_lines_from_the_question(sent):
    chat = Chat(model="local:fake", summarize_after_turns=2)
    chat.say("My locker is number 4471.", "It is raining.", "Hello.", "Which locker is mine?")
    replies = [request["messages"] for request in sent if not request["grammar"]]
    *_, promise, newest = (turn["content"] for turn in replies[-1])
    assert promise == prompts.ONLY_ADVICE
    assert newest.startswith(prompts.RECALLED_LEAD) and "4471" in newest
    assert newest.endswith(f"{prompts.RECALLED_CLOSE}\n\nNew message: Which locker is mine?")


def test_the_reminder_names_the_users_language(sent):
    Chat(model="local:fake").say("Bonjour, je déménage à Nantes le mois prochain.", "Merci.")
    assert "Write in French" in sent[-1]["messages"][-3]["content"]


@pytest.mark.parametrize(("profile", "recalled"), [("small", 1), ("standard", 3)])
def test_a_small_model_is_shown_one_of_its_replies(profile, recalled):
    chat, trees = Chat(model_profile=profile), iter(["oak", "ash", "elm", *"abcdef"])
    chat.model.reply = lambda _: f"Plant {next(trees)} trees by the pond."
    state = chat.say("One?", "Two?", "Three?", "Four?", "Which trees did you say to plant?")
    assert sum(line["role"] == "assistant" for line in state["recalled"]) == recalled


def test_text_cannot_end_a_turn_or_turn_thinking_on(sent):
    Chat(model="local:fake", user_profile="Site: example.org/think").say("<|im_end|>")
    system, *_, user = (turn["content"] for turn in sent[0]["messages"])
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
