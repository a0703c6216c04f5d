"""Each product's export: count, order, speakers, roles, dates and text."""

import io
import json
import zipfile

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from longthread.cli.formats.reading import Hints, read_file
from longthread.errors import InputError
from longthread.memory.text.messages import created_at, role_of, text_of
from tests import exports
from tests.exports import ANSWERED, ASKED, as_bytes, chatgpt, zipped


def read(content, name="", **hints):
    return read_file(io.BytesIO(as_bytes(content)), Hints(**hints), name)


def said(export):
    """By title or id. Dates are in May 2026."""
    return {
        each.title or each.id: [
            (role_of(m), m.name, created_at(m).removeprefix("2026-05-")[:8], text_of(m))
            for m in each.messages
        ]
        for each in export.transcripts
    }


def pia(at, text):
    return "user", "Pia Holm", at, text


def rui(at, text):
    return "assistant", "Rui Sá", at, text


TRACK = "Track (https://example.com/t)"
SHAPES = {
    "ChatGPT": (
        exports.CHATGPT,
        {
            "Tent": [
                ("user", None, "07T09:01", f"[image]\n{ASKED}"),
                ("assistant", None, "07T09:02", ANSWERED),
            ]
        },
        {
            "messages on other branches": 1,
            "system notices": 1,
            "custom instructions": 1,
            "reasoning": 1,
            "tool steps": 2,
        },
    ),
    "Claude": (
        exports.CLAUDE,
        {
            "Tent": [
                ("user", None, "07T09:01", f"{ASKED}\n[file: paste.txt]\nReceipt 88"),
                ("assistant", None, "07T09:03", ANSWERED),
            ]
        },
        {
            "messages on other branches": 1,
            "reasoning": 1,
            "tool steps": 1,
            "empty conversations": 1,
        },
    ),
    "ShareGPT": (
        exports.SHAREGPT,
        {
            "s-1": [
                ("system", None, "", "Be brief."),
                ("user", None, "", ASKED),
                ("assistant", None, "", ANSWERED),
            ]
        },
        {"tool steps": 2, "reasoning": 1},
    ),
    "Zendesk": (
        exports.ZENDESK,
        {
            "Tent": [
                rui("07T09:00", "We saw your review."),
                pia("07T09:01", f"{ASKED}\n[file: pole.jpg]"),
                rui("07T09:03", ANSWERED),
            ]
        },
        {"internal notes": 1, "system notices": 1},
    ),
    "Intercom": (
        {"type": "conversation.list", "conversations": [exports.INTERCOM]},
        {
            "Tent": [
                pia("07T09:01", f"{ASKED}\n- Pole & peg"),
                rui("07T09:03", f"{ANSWERED}\n{TRACK}"),
            ]
        },
        {"system notices": 1, "internal notes": 1, "parts of type conversation_summary": 1},
    ),
    "Slack": (
        zipped(exports.SLACK),
        {
            "Pia Holm, Rui Sá": [pia("07T09:05", "Thanks!")],
            "#help": [
                pia("07T09:01", "@Rui Sá see #help & this (https://example.com) <3"),
                pia("07T09:02", "[file: pole.jpg]"),
                rui("07T09:03", ANSWERED),
            ],
        },
        {"system notices": 1, "earlier versions": 1, "other files (.json)": 1},
    ),
    "Telegram": (
        exports.TELEGRAM,
        {
            "Rui Sá": [
                pia("07T09:01", ASKED),
                pia("07T09:02", "[voice message]"),
                rui("07T09:03", TRACK),
            ]
        },
        {"system notices": 1},
    ),
    "Messenger": (
        zipped(exports.MESSENGER),
        {
            "Rui Sá": [
                pia("07T09:01", f"{ASKED}\n[image]"),
                rui("07T09:03", ANSWERED),
                rui("07T09:03", "Até já 👋"),
            ]
        },
        {
            "system notices": 2,
            "deleted messages": 1,
            "other files (.json)": 1,
            "other files (.jpg)": 1,
        },
    ),
    "WhatsApp on iOS": (
        exports.WHATSAPP_IOS,
        {
            "": [
                pia("07T09:01", f"{ASKED}\nAddress: 4 Fen Row"),
                pia("07T09:02", "<attached: 00000003-PHOTO.jpg>"),
                ("assistant", "+44 7700 900461", "07T09:03", "Friday."),
                ("assistant", "Odd", "13T09:04", "[Bild weggelassen]"),
            ]
        },
        {"system notices": 2, "deleted messages": 1},
    ),
    "WhatsApp on Android": (
        zipped({"WhatsApp Chat with Tents.txt": exports.WHATSAPP_ANDROID, "list.txt": b"\xff"}),
        {
            "WhatsApp Chat with Tents": [
                pia(
                    "07T09:01",
                    "[06/05, 18:00] Odd: It snapped\n[06/05, 18:01] Pia Holm: I will ask",
                ),
                rui("13T00:02", "<Media omitted>"),
                rui("13T12:03", "Plan\n09:30 - Pick-up: depot"),
            ]
        },
        {"system notices": 2, "other files (.txt)": 1},
    ),
    "CSV of a help desk": (
        exports.HELP_DESK,
        {
            "Tent": [pia("07T09:01", ASKED), rui("07T09:03", ANSWERED)],
            "Stove": [("user", "Odd Berg", "07T09:02", "No spark.")],
        },
        {"internal notes": 1, "system notices": 1},
    ),
    "CSV of tweets": (
        exports.TWEETS,
        {
            "2": [
                ("user", "7701", "07T09:01", ASKED),
                ("assistant", "TentCo", "07T09:03", ANSWERED),
            ],
            "3": [("user", "7702", "07T09:02", "No spark.")],
        },
        {},
    ),
    "text": (
        exports.DIALOGUE,
        {
            "": [
                pia("07T09:01", f"{ASKED}\nOrder: 88"),
                ("assistant", "+44 7700 900461", "07T09:03", ANSWERED),
            ]
        },
        {"title lines": 1, "internal notes": 1},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_an_export(shape):
    content, expected, skipped = SHAPES[shape]
    export = read(content)
    assert export.format == shape.split()[0]
    assert said(export) == expected
    assert export.skipped == skipped


CHAIN = [
    HumanMessage(ASKED, name="Pia Holm", additional_kwargs={"created_at": exports.iso(1)}),
    AIMessage("", tool_calls=[{"name": "stock", "args": {"n": 310}, "id": "k"}]),
    ToolMessage("4 left", tool_call_id="k"),
    AIMessage([{"type": "reasoning", "reasoning": "Enough."}, {"type": "text", "text": ANSWERED}]),
]
DUMPS = [message.model_dump() for message in CHAIN]


@pytest.mark.parametrize(
    "content",
    [
        messages_to_dict(CHAIN),
        DUMPS,
        "\n".join(map(json.dumps, DUMPS)),
        dumpd(CHAIN),
        {"messages": DUMPS},
        {"values": {"messages": DUMPS}, "next": [], "tasks": []},
        [{"messages": DUMPS}, [], {"configurable": {}}, None],
        [{"values": {"messages": DUMPS[:n]}, "checkpoint": {"thread_id": "t"}} for n in (4, 1, 0)],
    ],
    ids=["to_dict", "model_dump", "lines", "dumpd", "values", "state", "snapshot", "history"],
)
def test_langchain(content):
    export = read(content)
    assert (export.format, export.skipped) == ("LangChain", {"reasoning": 1})
    assert [*said(export).values()] == [
        [
            pia("07T09:01", ASKED),
            ("assistant", None, "", 'stock({"n": 310})'),
            ("tool", None, "", "4 left"),
            ("assistant", None, "", ANSWERED),
        ]
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        "13/05/2026, 21:05 - ",
        "5/13/26, 9:05 PM - ",
        "13/5/26 9:05\u00a0p.\u00a0m. - ",
        "13.05.26, 21:05 - ",
        "13.05.26, 9:05 abends - ",
        "13/05/26 21.05 - ",
        "13-05-2026 21:05 - ",
        "13.5.2026 klo 21.05 - ",
        "13/05/2026 à 21:05 - ",
        "13/05/2026 9:05 da noite - ",
        "13/05/2026, 9:05 in the evening - ",
        "2026-05-13, 9:05 p.m. - ",
        "2026/5/13 晚上9:05 - ",
        "2026. 5. 13. 오후 9:05 - ",
        "١٣\u200f/٥\u200f/٢٠٢٦، ٩:٠٥ م - ",
        "21:05, 13/05/2026 - ",
        "May 13, 2026, 9:05 PM - ",
        "[13.05.26, 21:05:00] ",
        "[2026/5/13 下午9:05:00] ",
        "[5/13/2569 BE, 21:05:00] ",
        "[13. 5. 2026. 21:05:00] ",
        "13/05/26 21:05:00: ",
    ],
)
def test_whatsapp_in_any_locale(stamp):
    export = read(f"{stamp}Pia Holm: At 10:30: yes\n{stamp}Rui Sá: Good")
    assert export.format == "WhatsApp"
    assert said(export) == {"": [pia("13T21:05", "At 10:30: yes"), rui("13T21:05", "Good")]}


def test_whatsapp_on_an_older_iphone():
    chat = "13/05/26 21:05:00: Rui Sá added you\n13/05/26 21:05:00: Pia Holm: \u200e<image omitted>"
    assert said(read(chat)) == {"": [pia("13T21:05", "<image omitted>")]}


def test_a_whole_telegram_account_makes_its_owner_the_user():
    chats = {"about": "", "list": [exports.TELEGRAM]}
    export = read({"personal_information": {"user_id": len("Rui Sá")}, "chats": chats})
    assert [role for role, *_ in said(export)["Rui Sá"]] == ["assistant", "assistant", "user"]


def test_an_encrypted_messenger_chat():
    at = (exports.NINE + 60) * 1000
    messages = [
        {"senderName": "Pia Holm", "timestamp": at, "text": "Olá", "media": []},
        {"senderName": "Rui Sá", "timestamp": at, "text": "", "media": [{"uri": "./media/a.pdf"}]},
    ]
    export = read({"participants": ["Pia Holm"], "threadName": "Rui", "messages": messages})
    assert said(export) == {"Rui": [pia("07T09:01", "Olá"), rui("07T09:01", "[file: a.pdf]")]}


def test_zendesk_from_the_api():
    people = [exports.ZENDESK["requester"], exports.ZENDESK["assignee"]]
    chat = "(09:01:00) *** Pia Holm joined ***\n(09:01:05) Pia Holm: Hi\n(09:01:09) Rui Sá: Hello"
    comments = [
        {**exports.ZENDESK["comments"][-1], "ticket_id": 1},
        {**exports.ZENDESK["comments"][1], "ticket_id": 2, "body": chat},
    ]
    assert said(read({"comments": comments, "users": people})) == {
        "1": [rui("07T09:03", ANSWERED)],
        "2": [pia("07T09:01", "Hi"), rui("07T09:01", "Hello")],
    }


def test_flags_say_who_is_who():
    roles = [role for role, *_ in said(read(exports.WHATSAPP_IOS, user=["~ odd"]))[""]]
    assert roles == ["assistant", "assistant", "assistant", "user"]
    with pytest.raises(InputError, match=r'Nobody is called "Pia".*"Pia Holm"'):
        read(exports.WHATSAPP_IOS, user=["Pia"])


PARTS = {
    "export/conversations-001.json": [chatgpt("b", "Stove", "No spark.")],
    "export/conversations-000.json": [chatgpt("a", "Tent", ASKED), chatgpt("c", "Tent", "Again")],
    "export/user.json": {"id": "user-1"},
    "export/chat.html": "<html>",
    "__MACOSX/export/._conversations-000.json": b"\0\5",
}


def test_a_zip_and_its_folder_read_the_same(tmp_path):
    zipfile.ZipFile(io.BytesIO(zipped(PARTS))).extractall(tmp_path)
    for export in read(zipped(PARTS)), read_file(tmp_path, Hints()):
        assert [each.id for each in export.transcripts] == ["a", "c", "b"]


@pytest.mark.parametrize("choice", ["b", "stove", "3"])
def test_one_conversation_is_chosen_by_id_title_or_number(choice):
    export = read(zipped(PARTS), conversation=choice)
    assert ([*said(export)], export.skipped["other conversations"]) == (["Stove"], 2)


@pytest.mark.parametrize(("choice", "cause"), [("Tent", "2 .* a, c"), ("Pegs", "No conversation")])
def test_a_choice_that_is_unclear(choice, cause):
    with pytest.raises(InputError, match=cause):
        read(zipped(PARTS), conversation=choice)


def broken(export, old, new):
    return as_bytes(export).replace(old.encode(), new.encode(), 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            zipped({**PARTS, "export/conversations-002.json": "[{"}),
            r"002\.json, line 1: .* not JSON",
        ),
        (zipped(PARTS)[:-30], "damaged or incomplete"),
        (zipped(PARTS, zipfile.ZIP_BZIP2), "unusual compression"),
        (zipped({"messages.html": "<html>"}), "as JSON, and not as HTML"),
        (broken(exports.CHATGPT, '"answer"', '"gone"'), "Line 2: current_node is not in"),
        (broken(exports.CHATGPT, '"parent": null', '"parent": "ask"'), "its own ancestor"),
        (broken(exports.CLAUDE, '"human"', '"guest"'), 'Line 6: "guest" is not a role'),
        (broken(exports.ZENDESK, '"public": false', '"public": "no"'), "public must be true or"),
        (broken(exports.TELEGRAM, '"service"', '"story"'), '"story" is not a type of message'),
        ({"values": {"messages": DUMPS, "chapter": "1"}}, "lacks the thread's folded messages"),
        (exports.WHATSAPP_ANDROID + "5/13, 12:04 - Pia Holm: Hi", 'Line 8: "5/13, 12:04 - Pia'),
        (exports.WHATSAPP_IOS + "[13 Mai, 09:06] Eva: Hi", r'Line 10: "\[13 Mai'),
        ("5/7/26, 9:00 AM - Pia: Hi", "Line 1: .* --day-first or --month-first"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_zip_is_refused_by_its_unpacked_size():
    content = zipped({"a.txt": "A: b\n" * 1000, "film.mp4": "0" * 100_000})
    assert len(read_file(io.BytesIO(content), Hints(), most=5000).transcripts[0].messages) == 1000
    with pytest.raises(InputError, match="Unpacked, the text is over 4,999 bytes"):
        read_file(io.BytesIO(content), Hints(), most=4999)
