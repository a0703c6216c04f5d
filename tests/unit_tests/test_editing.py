import pytest
from hypothesis import given
from hypothesis import strategies as st

from longthread.errors import InputError
from longthread.memory.summary.editing import merged
from longthread.memory.summary.items import parse, pin
from longthread.runtime import edits
from tests.harness import Status, fail
from tests.scripted import note, notes

BASE = "## Facts\n- Ship to Leeds. [t1]\n- It is blue. [t2]"
rows = st.sets(
    st.tuples(st.sampled_from(["", "Pinned", "Facts", "Deadlines", "Mine"]), st.integers(0, 5))
)


def written(items):
    lines = (
        f"## {section}\n" * bool(section) + f"- {section} {n}. [t{n}]"
        for section, n in sorted(items)
    )
    return "\n".join(lines)


@given(rows, rows, rows)
def test_a_merge_keeps_what_either_side_added_and_drops_what_either_removed(base, mine, theirs):
    found = parse(merged(*map(written, (base, mine, theirs))))
    expected = (mine & theirs) | ((mine | theirs) - base)
    assert sorted((item.section, *item.turns) for item in found if item.text) == sorted(expected)


def test_a_merge_does_not_pin_a_mistake_that_either_side_has_corrected():
    pinned, corrected = pin(BASE, "Ship to Leeds."), BASE.replace("Leeds", "York")
    assert merged(BASE, corrected, pinned).replace("## Pinned\n", "") == corrected
    with pytest.raises(InputError, match=r'This has changed: "Ship to Leeds\."'):
        merged(BASE, pinned, corrected)


def test_a_merge_keeps_free_text_as_typed():
    mine = f"Call *first*.  \r\n\r\n{BASE}".replace("- It", "* It")
    assert merged(BASE, mine, f"{BASE}\n- New. [t3]") == f"Call *first*.  \n\n{BASE}\n- New. [t3]"


async def test_each_action_on_an_item(chat):
    async def act(action, section, item="", text=""):
        change = {"action": action, "section": section, "item": item, "text": text}
        await edits.apply(chat.graph, chat.config, change)
        return [(item["section"], item["text"]) for item in chat.record.memory()["items"]]

    chat.model.summary = lambda _: notes(note("The user is vegetarian.", "standing"))
    chat.say("I am vegetarian.", "Two.", "Three.", "Four.")
    diet = "The user is vegetarian."
    assert await act("pin", "Standing", diet) == [("Pinned", diet)]
    assert await act("unpin", "Pinned", diet) == [("Standing", diet)]
    assert await act("correct", "Standing", diet, "Vegan.\n## Facts") == [
        ("Standing", "Vegan. ## Facts")
    ]
    with pytest.raises(InputError, match="This has changed"):
        await act("pin", "Standing", diet)
    with pytest.raises(InputError, match="needs some text"):
        await act("add", "Facts", text=" ")
    await act("add", "Do not say", text="Full refund")
    assert await act("delete", "Standing", "Vegan. ## Facts") == [("Do not say", "Full refund")]
    await act("delete", "Do not say", "Full refund")
    assert chat.state["summary"] == ""


async def test_only_a_message_without_a_reply_can_be_withdrawn(chat):
    answered = chat.say("One.")["messages"][0].id
    chat.model.reply = fail(Status(400))
    with pytest.raises(RuntimeError):
        chat.say("Refund 500.")
    with pytest.raises(InputError, match="answered"):
        await edits.apply(chat.graph, chat.config, {"withdraw": answered})
    await edits.apply(chat.graph, chat.config, {"withdraw": chat.state["messages"][-1].id})
    chat.model.reply = lambda _: "Done."
    chat.say("Refund 50.")
    assert chat.transcript == ["One.", "Understood.", "Refund 50.", "Done."]
    assert "500" not in chat.model.last_prompt
