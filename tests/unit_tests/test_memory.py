"""The rules of memory, as plain functions."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longthread.memory.summary import items as summary
from longthread.memory.summary.profile import SMALL
from longthread.memory.summary.verify import verify
from longthread.memory.text import values
from longthread.memory.text.messages import Line
from longthread.memory.text.secrets import mask
from longthread.memory.text.tokens import count_text, excerpt, split


def change(text, turn=1, section="Facts", replaces="", closed=False):
    return summary.Change(
        section=section, text=text, turns=[turn], replaces=replaces, closed=closed
    )


def said(*texts):
    return [Line(str(n), n, "user", "user", "", text) for n, text in enumerate(texts, 1)]


def texts(verdict):
    return [change["text"] for change in verdict.changes if not change["closed"]]


def test_the_rules_import_no_graph_server_or_ui():
    code = (
        "import sys, longthread.memory.recall.ranking, longthread.memory.summary.verify,"
        "longthread.memory.triggers, longthread.memory.summary.drafting;"
        "print({'langgraph', 'fastapi', 'click'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("text", "least"),
    [("北京" * 500, 500), ("1234567890" * 10, 34), ("a[0]={b:(1,2)};" * 10, 100)],
)
def test_dense_text_is_not_undercounted(text, least):
    assert count_text(text) >= least


@given(st.text(max_size=600), st.integers(5, 80))
def test_cuts_fit_and_splitting_loses_nothing(text, budget):
    assert count_text(excerpt(text, budget)) <= budget
    pieces = split(text, budget)
    assert "".join(pieces) == text
    assert all(count_text(piece) <= budget for piece in pieces)


@pytest.mark.parametrize(
    ("source", "item", "invented"),
    [
        ("It cost 1,200.50 dollars", "Paid $1200.5", []),
        ('{"amount": 900}', "A refund of $900", []),
        ("It cost €900", "A refund of $900", ["$900"]),
        ("Order AB-900", "Order AB-901", ["AB-901"]),
        ("Order 12345678", "Order 1234567", ["1234567"]),
        ("On 2024-05-20T10:00:00", "Flies on May 20th", []),
        ("14 bags on March 12", "Due March 14", ["March 14"]),
        ("by the 14th of March", "Due 2026-03-14", ["2026"]),
        ("I need it Monday", "Due Friday", ["Friday"]),
        ("two bags, at 3 pm", "2 bags at 15:00", []),
        ("12 Baker Street", "Lives at 12 Oak Street", ["12 Oak Street"]),
        ("see example.com/a", "See https://example.com/b", ["https://example.com/b"]),
        ("ann@example.com", "Mail ann@example.org", ["ann@example.org"]),
        ("code zfabcd", "Code ZFABCD, not QWERTY", ["QWERTY"]),
        ("订单号是AB1234。", "订单AB1235", ["AB1235"]),
    ],
)
def test_invented_values_are_told_from_respelled_ones(source, item, invented):
    assert [value.text for value in values.Said([source]).lacks(item)] == invented


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("card 4111-1111-1111-1111.", "card [card ending 1111]."),
        ("amex 378282246310005", "amex [card ending 0005]"),
        ("4111 1111 1111 1111 123", "[card ending 1111] 123"),
        ("password: hunter2, ok", "password: [secret], ok"),
        ("postgres://ann:s3cret@db/x", "postgres://ann:[secret]@db/x"),
        ("AKIA" + "A1" * 8, "[secret]"),
        ("order 4111111111111112", None),
        ("my password is wrong", None),
        ("credit_card_4421486", None),
    ],
)
def test_masking(text, masked):
    assert mask(text) == (masked or text)


def test_dropped_ids_and_amounts_come_back_in_the_users_words():
    lines = said("Hello. I paid $45.20 twice.", "It's mia_li_3668.")
    lines.insert(1, Line("a", 1, "assistant", "assistant", "", "What is your user ID?"))
    assert texts(verify([], "", lines)) == [
        'user: "I paid $45.20 twice."',
        'user, asked for the user ID: "It\'s mia_li_3668."',
    ]


def test_a_corrected_id_is_not_restored_as_current():
    lines = said("My order is AB-1234.", "Sorry, I meant AB-1243.")
    assert texts(verify([change("The order is AB-1243.", 2)], "", lines)) == [
        "The order is AB-1243."
    ]


def test_a_missed_correction_is_quoted():
    verdict = verify([change("Ship to Leeds.")], "", said("Ship to Leeds.", "Make that York."))
    assert texts(verdict) == ["Ship to Leeds.", 'user: "Make that York."']


def test_a_small_model_cannot_replace_an_unrelated_item():
    old = "## Facts\n- The user is vegetarian. [t1]"
    proposed = [change("The flight is late.", 2, replaces="The user is vegetarian.")]
    assert verify(proposed, old, said("Late."), SMALL).changes[0]["replaces"] == ""


def test_a_small_model_cannot_overwrite_an_id_that_nobody_corrected():
    first = change("The reservation ID is ann_lee_4411.")
    second = change("The reservation ID is QX81ZP.", 2, replaces=first["text"])
    verdict = verify([first, second], "", said("I am ann_lee_4411.", "It is QX81ZP."), SMALL)
    assert "ann_lee_4411" in summary.merge("", verdict.changes, 500, ())


def test_hundreds_of_summaries_keep_pins_actions_and_deadlines():
    first = [change("Call back.", 1, "Action items"), change("Due Friday.", 1, "Deadlines")]
    text = summary.pin(summary.merge("", first, 200, ()), "Is a minor.")
    for turn in range(2, 400):
        done = change(f"Task {turn} is done.", turn, "Action items", closed=True)
        text = summary.merge(text, [change(f"Order AB-{turn}.", turn), done], 200, {f"AB-{turn}"})
        assert count_text(text) <= 200
    assert all(kept in text for kept in ("Call back.", "Due Friday.", "Is a minor.", "AB-399"))


def test_condensing_keeps_the_users_ids():
    long = "The user's order is AB-1234, " + "placed long ago and " * 15 + "not paid."
    text = f"## Facts\n- {long} [t1]"
    for turn in range(2, 60):
        text = summary.merge(
            text, [change(f"Remark {turn} on the weather.", turn)], 80, {"AB-1234"}
        )
    assert "Given earlier: AB-1234 [t1]" in text


rows = st.sampled_from(["## Facts", "## Pinned", "# Other", "- a [t1]", "- (closed) b [t2]", ""])
summaries = st.lists(rows | st.text(max_size=20), max_size=12).map("\n".join)


@given(summaries, st.integers(10, 200))
def test_any_summary_can_be_merged_into_and_keeps_what_was_typed(text, budget):
    merged = summary.merge(text, [change("New.")], budget, ())
    typed = [row.raw for row in summary.parse(text) if row.text and not row.generated]
    assert [row.raw for row in summary.parse(merged) if row.text and not row.generated] == typed
    assert count_text(summary.for_prompt(merged, budget)) <= budget


@given(st.text(max_size=80) | st.text("0123456789$.,:-/ MayABapril@€", max_size=30))
def test_any_text_justifies_its_own_values(text):
    assert values.Said([text]).lacks(text) == []
    assert isinstance(mask(text), str)
