"""Recall between a user who gives requests and an assistant that writes at length."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage

from longthread.memory.recall.excerpts import focus, relevance_to
from longthread.memory.recall.pieces import cut
from longthread.memory.text.tokens import OMITTED, count_messages, count_text
from tests.harness import Chat, tool_step
from tests.scripted import note, notes, number_of

SUBJECTS = ["bus timetables", "tax forms", "garden fences", "printer drivers", "piano lessons"]
HANDLER = "\n".join(
    [
        "def handler(event, context):",
        *(f"    step_{n} = transform_{n}(event['field_{n}'], retries={n})" for n in range(13)),
        "    return respond(200)",
    ]
)


def essay(subject, sentences=25):
    return " ".join(f"Point {n} on {subject} deserves careful thought." for n in range(sentences))


def chatter(count):
    return [
        message
        for n in range(count)
        for subject in [SUBJECTS[n % 5]]
        for message in (HumanMessage(f"Explain {subject}, part {n}."), AIMessage(essay(subject)))
    ]


def silent(**context):
    chat = Chat(**{"max_prompt_tokens": 2000, **context})
    chat.model.summary = lambda _: notes()
    return chat


def recalled(chat, text):
    """On a fork, so that one request does not become the past of the next."""
    chat.end = getattr(chat, "end", None) or chat.graph.get_state(chat.config).config
    chat.say(text, config=chat.end)
    return chat.model.last_prompt.partition("Earlier lines:")[2].partition("</recalled>")[0]


@pytest.fixture(scope="module")
def long(embeddings):
    chat = silent()
    steps = "\n".join(f"{n}. Descale step {n}: {essay('the kettle', 2)}" for n in range(1, 9))
    chat.fold(
        *("Order AB-1234 is the one that came late.", AIMessage("Sorry.")),
        *("Shellfish gives me hives, by the way.", AIMessage("Noted.")),
        *("私の犬の名前はモモです。", AIMessage("はい。")),
        *(f"Here is my handler:\n```python\n{HANDLER}\n```", AIMessage("It looks fine.")),
        *("How do I descale a kettle?", AIMessage(f"{steps}\n\n{essay('limescale')}")),
        *(
            "Any tips for Lisbon?",
            AIMessage(f"{essay('Lisbon')} Eat at Tasca Azul. {essay('trams')}"),
        ),
        *chatter(30),
    )
    return chat


@pytest.mark.parametrize(
    ("request_", "needed"),
    [
        ("I forgot my order number.", "AB-1234"),
        ("Plan a seafood dinner for me.", "Shellfish"),
        ("犬の名前を教えて", "モモ"),
        ("Remind me where you said to eat in Lisbon.", "Tasca Azul"),
        ("Name of that tasca again", "Tasca Azul"),
    ],
)
def test_wording_and_language_do_not_matter(long, request_, needed):
    assert needed in recalled(long, request_)


def test_a_question_mark_does_not_set_how_much_is_recalled(long):
    sizes = [count_text(recalled(long, f"Tell me about tax forms{end}")) for end in "?."]
    assert min(sizes) > 0.7 * max(sizes) > 100


def test_code_comes_back_whole(long):
    assert HANDLER in recalled(long, "Rewrite my handler in TypeScript.").replace("\n ", "\n")


def test_a_list_comes_back_whole_and_a_cut_is_marked(long):
    found = recalled(long, "Give me your descale steps for the kettle again.")
    assert all(f"Descale step {n}" in found for n in range(1, 9))
    assert "[…]" in recalled(long, "Where did you tell me to eat in Lisbon?")


def test_a_long_last_reply_does_not_crowd_recall_out(embeddings):
    chat = silent(triggers=[])
    chat.fold("The spare key is under the blue gnome.", AIMessage("OK."), *chatter(5))
    chat.model.reply = lambda _: f"Opening words. {essay('sailing', 170)} Closing words."
    chat.say("Teach me to sail.", "Where is the spare key?")
    prompt = chat.model.last_prompt
    assert all(part in prompt for part in ("blue gnome", "Opening words.", "Closing words."))
    assert count_messages(chat.model.prompts[-1]) <= 2000


def test_a_condensed_note_still_leads_to_its_turn(embeddings):
    def prompt(*written):
        chat = silent(max_prompt_tokens=500, keep_last_k=0)
        chat.model.summary = lambda _: notes(*written)
        chat.fold("Go with the second one.", AIMessage("Booked, the user's choice of ferry cabin."))
        chat.model.summary = lambda asked: notes(
            *(f"Asked of {s}." for s in SUBJECTS if s in asked)
        )
        chat.fold(*chatter(40))
        chat.edit("")
        return recalled(chat, "Which ferry cabin did I pick?")

    assert "Go with the second one." in prompt("The user picked the second ferry cabin.")


def test_standing_is_in_every_prompt_and_changes_when_the_user_changes_it():
    chat = Chat(max_prompt_tokens=1000)
    wishes = [
        "The user is vegetarian.",
        "The user's son has a peanut allergy.",
        "Answer in French.",
    ]

    def summary(asked):
        said = asked.partition("<messages>")[2]
        if "English is fine" in said:
            return notes(note("English is fine now.", "standing", number_of("French", asked)))
        own = [note(text, "standing") for text in wishes if "vegetarian" in said]
        return notes(*own, *(line[6:] for line in said.splitlines() if "sachet" in line))

    chat.model.summary = summary
    chat.say("I'm vegetarian and my son has a peanut allergy.", "Always answer in French.")
    for n in range(45):
        chat.say(f"Sachet {n} leaked, and that sachet was sticky.")
        assert all(word in chat.model.last_prompt for word in ("vegetarian", "peanut", "French"))
    chat.say("English is fine now.")
    chat.fill(8)
    chat.say("Add the chicken satay.")
    standing = chat.model.last_prompt.partition("## Standing")[2].partition("##")[0]
    assert ("peanut" in standing, "English" in standing, "French" in standing) == (
        True,
        True,
        False,
    )


def test_standing_over_its_share_gives_way_by_relevance_and_is_still_recalled(embeddings):
    chat = silent(max_prompt_tokens=600, keep_last_k=0)
    things = ["jazz", "tennis", "chess", "hiking", "opera", "pottery", "poker", "rowing", "ballet"]
    wishes = [
        f"I never want {verb} {thing}." for thing in things for verb in ("tips on", "ads for")
    ]
    for wish in ["I cannot eat gluten.", *wishes]:
        chat.model.summary = lambda _, wish=wish: notes(note(wish, "standing"))
        chat.fold(wish, AIMessage("OK."))
    assert all(wish in chat.state["summary"] for wish in wishes)
    chat.say("Suggest a bread to eat.")
    shown = chat.model.last_prompt.partition("## Standing")[2].partition("</notes>")[0]
    assert "gluten" in shown
    left_out = next(wish for wish in wishes if wish not in shown)
    assert left_out in recalled(chat, f"Did I say: {left_out}")


@pytest.mark.parametrize(("zone", "day"), [("Etc/GMT+12", "Sunday 8"), ("Asia/Tokyo", "Monday 9")])
def test_both_models_know_the_users_date(zone, day):
    chat = Chat(timezone=zone, summarize_after_turns=1, keep_last_k=0)
    asked = {"role": "user", "content": "Is it overdue?", "created_at": "2026-03-09T06:00:00Z"}
    chat.run({"messages": [asked]})
    assert f"Today is {day} March 2026." in chat.model.last_prompt
    assert f"{day[:6]} 2026-03-0{day[-1]}" in chat.model.summary_requests[0][-1].text


def test_today_is_now_unless_the_message_says_otherwise_and_a_bad_zone_is_named():
    chat = Chat(timezone="UTC")
    chat.say("Hello.")
    assert f"{datetime.now(UTC):%B %Y}." in chat.model.last_prompt
    with pytest.raises(ValueError, match="IANA"):
        Chat(timezone="Mars/Olympus").say("Hello.")


@pytest.fixture
def addressed(embeddings):
    chat = Chat(keep_last_k=0)
    chat.model.summary = lambda _: notes("Deliver to 12 Oak Street.")
    chat.fold("I have a cat. Deliver to 12 Oak Street.", AIMessage("It goes to 12 Oak Street."))
    return chat


def offered(chat):
    lines = recalled(chat, "What is my delivery address?").splitlines()
    return [line for line in lines if "Oak" in line or "Elm" in line]


def test_a_corrected_line_is_marked_and_its_correction_is_not(addressed):
    addressed.model.summary = lambda asked: notes(note("Deliver to 7 Elm Road.", "fact", 1))
    addressed.fold("Not Oak Street. Deliver to 7 Elm Road.", AIMessage("Changed."))
    assert offered(addressed) == [
        "user: I have a cat. [superseded] Deliver to 12 Oak Street.",
        "assistant: [superseded] It goes to 12 Oak Street.",
        "user: Not Oak Street. Deliver to 7 Elm Road.",
    ]


@pytest.mark.parametrize("later_summary", [False, True])
@pytest.mark.parametrize("edited", ["", "## Facts\n- Deliver to 7 Elm Road. [t1]"])
def test_so_is_a_line_whose_bullet_a_person_changed_or_deleted(addressed, edited, later_summary):
    addressed.edit(edited)
    if later_summary:
        addressed.model.summary = lambda _: notes()
        addressed.fold("Nice weather.", AIMessage("Yes."))
    assert [("superseded" in line) for line in offered(addressed)] == [True, True]


@pytest.mark.parametrize("asked", ["What is the warranty period?", "How long is it guaranteed?"])
def test_an_excerpt_keeps_what_bears_on_the_request(asked, embeddings):
    chat = silent(triggers=[])
    result = f"{essay('packaging', 200)} The warranty lasts 37 months. {essay('shipping', 200)}"
    chat.graph.update_state(chat.config, {"messages": [asked, *tool_step(result)]}, "recall")
    chat.run(None)
    assert "The warranty lasts 37 months." in chat.model.prompts[-1][-1].text
    assert OMITTED in chat.model.prompts[-1][-1].text


texts = st.lists(st.sampled_from(["Word. ", "\n", "- item\n", "```\n", "  x = {\n", "北京。"])).map(
    "".join
)


@given(texts | st.text(), st.integers(10, 200))
def test_pieces_join_to_the_whole_and_an_excerpt_fits(text, budget):
    text *= 20
    assert "".join(piece for _, piece in cut(text, budget)) == text
    assert count_text(focus(text, budget, relevance_to("item", None))) <= budget


def test_reported_usage_corrects_the_estimate():
    chat = Chat(max_prompt_tokens=2000, triggers=[])

    def twice(prompt):
        size = 2 * sum(len(message.text) // 4 for message in prompt)
        usage = {"input_tokens": size, "output_tokens": 1, "total_tokens": size + 1}
        return AIMessage("OK.", usage_metadata=usage)

    chat.model.reply = twice
    state = chat.say(*(essay(subject, 20) for subject in SUBJECTS * 2))
    assert state["token_scale"] > 1.5
    assert 1000 < state["messages"][-1].usage_metadata["input_tokens"] <= 2000


def test_a_reworded_need_reaches_standing_beside_another_from_the_same_message():
    chat, said = Chat(keep_last_k=0), "I don't eat meat, and my boy can't have peanuts."
    wishes = ["The user is vegetarian.", "The user's son has a peanut allergy."]
    chat.model.summary = lambda _: notes(*(note(wish, "standing") for wish in wishes))
    assert said in chat.fold(said, AIMessage("Noted."))["summary"].partition("## Facts")[0]
