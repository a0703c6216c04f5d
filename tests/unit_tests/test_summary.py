"""The summary's form, its Standing section, and what gives way when it is full."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from longthread.memory.summary import condensing
from longthread.memory.summary import items as summary
from longthread.memory.text.tokens import count_text
from tests.harness import Chat
from tests.scripted import note, notes, number_of
from tests.unit_tests.test_memory import change

WRITTEN = """## Standing
- The user is vegetarian. [t1]
## Facts
- The user is mia_li. [t1, t2]
## Action items
- (closed) The refund was sent. [t3]"""
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "stars": lambda text: text.replace("- ", "*   "),
    "pluses": lambda text: text.replace("- ", "+\t"),
    "numbers": lambda text: text.replace("- ", "1. "),
    "indented": lambda text: text.replace("- ", "  - "),
    "trailing": lambda text: text.replace("\n", "  \n") + " ",
    "levels": lambda text: text.replace("## ", "#### "),
    "case": lambda text: re.sub("## .*", lambda m: m[0].upper() + ":", text),
    "bold": lambda text: re.sub("## (.*)", r"**\1**", text),
    "underlined": lambda text: re.sub("## (.*)", r"\1\n-----", text),
    "spaced": lambda text: text.replace("\n", "\n\n"),
    "bom": lambda text: "\ufeff" + text,
    "wrapped": lambda text: text.replace(" is ", " is\n  "),
    "escaped": lambda text: re.sub(r"([_\[\]])", r"\\\1", text),
}
THINGS = re.findall(r"\w+", "sachet box label lid jar bag receipt courier app leaflet ribbon tin")
THINGS += ["bottle", "tray", "cap"]
FAULTS = ["leaked", "looked dull", "smelled odd"]
COMPLAINTS = [f"The {thing} {fault}." for fault in FAULTS for thing in THINGS]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_change_of_form_is_no_edit(form):
    assert summary.mark_edits(form(WRITTEN), WRITTEN) == WRITTEN
    assert summary.difference(WRITTEN, form(WRITTEN)) == []


@pytest.mark.parametrize("form", ["crlf", "stars"])
def test_a_summary_saved_in_another_form_goes_on(form):
    chat = Chat(max_prompt_tokens=600)
    chat.edit(FORMS[form](chat.fill(12)["summary"]))
    chat.say("The parcel is blue.")
    text = chat.fill(3)["summary"]
    assert "parcel is blue" in text
    assert "(edited)" not in text
    assert count_text(text) <= 150
    assert {entry["by"] for entry in chat.record.audit()} == {"model"}


def test_released_marks_read_as_they_did():
    text = "## Facts\n- (closed) A. [t1]\n- B. [t2] (edited)\n- Given earlier: X-1, Y-2 [t1, t4]"
    closed, edited, earlier = summary.parse(text)[1:]
    assert (closed.text, closed.closed, closed.generated) == ("A.", True, True)
    assert (edited.text, edited.turns, edited.generated) == ("B.", [2], False)
    assert (earlier.earlier, earlier.turns) == (["X-1", "Y-2"], [1, 4])


@pytest.mark.parametrize("heading", ["## Do not say", "**Do not say**", "# Do not say:"])
def test_a_persons_heading_is_kept_everywhere(chat, heading):
    typed = f"{heading}\n* Full refund"
    chat.edit(chat.fill(4)["summary"] + f"\n\n{typed}")
    assert typed in chat.fill(4)["summary"]
    assert typed in chat.model.last_prompt
    assert "Do not say: Full refund" in chat.model.summary_requests[-1][-1].text
    [edit] = [entry for entry in chat.record.audit() if entry["by"] == "person"]
    assert edit["difference"] == ["+ Do not say: Full refund"]
    ticket = chat.record.handoff(chat.settings)
    assert "## Do not say\n\n- Full refund" in ticket.markdown()
    assert not ticket.pinned


@pytest.mark.parametrize("budget", range(30, 200, 9))
def test_a_cut_never_parts_a_line_from_its_heading(budget):
    pins = "".join(f"- Pin {n}.\n" for n in range(12))
    banned = "".join(f"- Banned {n}.\n" for n in range(12))
    shown = summary.for_prompt(f"## Pinned\n{pins}## Do not say\n{banned}", budget)
    assert count_text(shown) <= budget
    assert "Pin 0" in shown
    assert "Banned" not in shown.partition("## Do not say")[0]


def test_new_facts_are_kept_however_much_a_person_typed():
    typed = "## Pinned\n" + "- A long pin that a person typed.\n" * 50
    assert "The box is red." in summary.merge(typed, [change("The box is red.")], 200, ())


def complain(chat, kind):
    lasting = {
        "vegetarian": ["The user is vegetarian.", "The user's son has a peanut allergy."],
        "in French": ["Always answer in French."],
    }

    def write(asked):
        said = asked.partition("<messages>")[2]
        found = [note(text, kind) for cue in lasting if cue in said for text in lasting[cue]]
        if "English is fine" in said:
            found.append(note("Answer in English.", kind, number_of("French", asked)))
        return notes(*found, *(text for text in COMPLAINTS if text in said))

    chat.model.summary = write
    chat.say("I'm vegetarian and my son has a peanut allergy", "always answer in French")
    chat.say(*COMPLAINTS, "Add the chicken satay")


@pytest.mark.parametrize("kind", ["standing", "fact"])
def test_what_must_be_known_outlasts_small_complaints(kind):
    chat = Chat(max_prompt_tokens=800)
    complain(chat, kind)
    assert COMPLAINTS[5] not in chat.state["summary"]
    for prompt in chat.model.prompts[2:]:
        text = "\n".join(message.text for message in prompt)
        assert all(word in text for word in ("vegetarian", "peanut allergy", "French"))
    chat.say("English is fine now")
    text = chat.fill(5)["summary"]
    assert "Answer in English." in text
    assert "French" not in text


def test_standing_follows_pinned_and_is_in_the_ticket():
    chat = Chat()
    complain(chat, "standing")
    assert summary.pin(chat.state["summary"], "VIP").startswith("## Pinned\n- VIP\n## Standing\n")
    assert (
        "## Standing\n\n- The user is vegetarian. [t1]"
        in chat.record.handoff(chat.settings).markdown()
    )


def test_a_note_that_the_model_calls_important_outlasts_others():
    chat = Chat(max_prompt_tokens=800, keep_last_k=0)
    chat.fill(8)
    chat.model.summary = lambda _: notes({**note("It is for a wedding."), "important": True})
    chat.fold("It is for a wedding.", AIMessage("Lovely."))
    text = chat.state["summary"]
    for turn, complaint in enumerate(COMPLAINTS, 10):
        text = summary.merge(text, [change(complaint, turn)], 100, ())
    assert "- (important) It is for a wedding. [t9]" in text


def test_an_item_unlike_the_rest_outlasts_a_run_of_like_ones():
    text = summary.merge("", [change("Das Paket ist für eine Hochzeit.", 9)], 120, ())
    for turn, thing in enumerate(THINGS * 3, 10):
        text = summary.merge(text, [change(f"Kunde bemängelt Zustand: {thing}.", turn)], 120, ())
    assert "Hochzeit" in text


def wishes(count):
    return [change(f"The user dislikes flavour {n}.", n, "Standing") for n in range(1, count + 1)]


def test_standing_over_its_share_is_stored_and_gives_way_by_relevance():
    text = summary.merge("", [*wishes(60), change("The box is red.", 61)], 200, ())
    assert text.count("dislikes") == 60
    shown = summary.for_prompt(text, 200, lambda texts: ["flavour 17." in t for t in texts])
    assert count_text(shown) <= 200
    assert "flavour 17." in shown
    assert "The box is red." in shown
    assert 3 < shown.count("dislikes") < 60


def test_standing_that_fits_does_not_depend_on_the_request():
    facts = [change(text, turn) for turn, text in enumerate(COMPLAINTS, 5)]
    text = summary.merge("", [*wishes(4), *facts], 2000, ())
    shown = summary.for_prompt(text, 200, lambda _: pytest.fail("relevance was asked for"))
    assert shown.count("dislikes") == 4


def test_stored_standing_is_bounded():
    assert 1800 < count_text(summary.merge("", wishes(2000), 200, ())) <= 2000


@given(st.integers(0, 10_000), st.integers(30, 400))
def test_any_mix_fits_the_prompt_and_keeps_what_was_typed(seed, budget):
    dice = random.Random(seed)
    lines = ["## Standing", "## Facts", "## Pinned", "### Mine", "", "Typed.", "* Also typed"]
    lines += [f"- {text} [t{n}]" for n, text in enumerate(COMPLAINTS[:12], 1)]
    text = "\n".join(dice.choices(lines, k=40))
    merged = summary.merge(text, wishes(3), budget, ())
    before, after = (
        [(i.section, i.raw) for i in summary.parse(t) if i.text and not i.generated]
        for t in (text, merged)
    )
    assert before == after
    assert count_text(summary.for_prompt(merged, budget)) <= budget


def test_condensing_counts_each_line_a_few_times(monkeypatch):
    counted = []

    def counting(text):
        counted.append(len(text))
        return count_text(text)

    monkeypatch.setattr(condensing, "count_text", counting)
    text = "## Facts\n" + "\n".join(f"- Order AB-{n} is late. [t{n}]" for n in range(4000))
    assert "AB-3999" in summary.merge(text, [], 1000, {f"AB-{n}" for n in range(4000)})
    assert "AB-3999" in summary.for_prompt(text, 1000)
    assert sum(counted) < 15 * len(text)
