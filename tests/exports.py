"""Small exports in each maker's format, with the oddities that real ones have."""

import io
import json
import zipfile

NINE = 1778144400  # 2026-05-07 09:00 UTC
ASKED, ANSWERED = "The tent pole TP-310 snapped.", "A new one ships on Friday."


def iso(minute):
    return f"2026-05-07T09:{minute:02}:00Z"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()


def _node(id_, parent, role, *parts, minute=0, kind="text", **more):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": NINE + 60 * minute, "content": content}
    return id_, {"id": id_, "parent": parent, "message": {"recipient": "all", **message, **more}}


def chatgpt(id_, title, *said):
    """One conversation with no branches."""
    nodes = [
        _node(f"n{n}", f"n{n - 1}" if n else None, ("user", "assistant")[n % 2], text, minute=n)
        for n, text in enumerate(said)
    ]
    return {"id": id_, "title": title, "current_node": nodes[-1][0], "mapping": dict(nodes)}


_PHOTO = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
_CITED = 'A new one ships on \ue200entity\ue202["day","Friday"]\ue201.\ue200cite\ue202turn0\ue201'
CHATGPT = [
    {
        "conversation_id": "c-1",
        "title": "Tent",
        "current_node": "answer",
        "mapping": dict(
            [
                ("root", {"id": "root", "parent": None, "message": None}),
                _node("prompt", "root", "system", ""),
                _node("profile", "prompt", "user", kind="user_editable_context"),
                _node("ask", "profile", "user", _PHOTO, ASKED, minute=1, kind="multimodal_text"),
                _node("think", "ask", "assistant", kind="thoughts"),
                _node("call", "think", "assistant", "stock(310)", kind="code", recipient="python"),
                _node("result", "call", "tool", "4 left"),
                _node("answer", "result", "assistant", _CITED, minute=2),
                _node("retry", "ask", "assistant", "No idea.", minute=3),
            ]
        ),
    }
]


def _claude(id_, parent, sender, minute, *blocks, **more):
    text = " ".join(block.get("text") or block.get("thinking", "") for block in blocks)
    links = {"uuid": id_, "parent_message_uuid": parent, "created_at": iso(minute)}
    return {**links, "sender": sender, "text": text, "content": list(blocks), **more}


def _text(text):
    return {"type": "text", "text": text}


_PASTE = [{"file_name": "paste.txt", "extracted_content": "Receipt 88"}]
_STEPS = [{"type": "thinking", "thinking": "Check stock."}, {"type": "tool_use", "name": "stock"}]
CLAUDE = [
    {
        "uuid": "c-2",
        "name": "Tent",
        "chat_messages": [
            _claude("a", "00000000", "human", 1, _text(ASKED), attachments=_PASTE),
            _claude("b", "a", "assistant", 2, _text("No idea.")),
            _claude("c", "a", "assistant", 3, *_STEPS, _text(ANSWERED)),
        ],
    },
    {"uuid": "c-3", "name": "", "chat_messages": []},
]

SHAREGPT = [
    {
        "id": "s-1",
        "conversations": [
            {"from": "system", "value": "Be brief."},
            {"from": "human", "value": ASKED},
            {"from": "function_call", "value": '{"name": "stock"}'},
            {"from": "observation", "value": "4 left"},
            {"from": "gpt", "value": f"<think>Check stock.</think>\n{ANSWERED}"},
        ],
    }
]


def _comment(author, minute, body, public=True, **more):
    fields = {"type": "Comment", "author_id": author, "created_at": iso(minute), "public": public}
    return {**fields, "body": body, **more}


ZENDESK = {
    "id": 41,
    "subject": "Tent",
    "requester": {"id": 7, "name": "Pia Holm", "role": "end-user"},
    "assignee": {"id": 8, "name": "Rui Sá", "role": "agent"},
    "comments": [
        _comment(8, 0, "We saw your review."),
        _comment(7, 1, ASKED, attachments=[{"file_name": "pole.jpg"}]),
        _comment(8, 2, "Second claim.", public=False),
        _comment(-1, 2, "Merged with 40."),
        _comment(8, 3, ANSWERED),
    ],
}


def _part(kind, minute, body, author="admin", name="Rui Sá"):
    author = {"type": author, "name": name}
    return {"part_type": kind, "body": body, "created_at": NINE + 60 * minute, "author": author}


INTERCOM = {
    "type": "conversation",
    "id": "52",
    "created_at": NINE + 60,
    "source": {
        "subject": "<p>Tent</p>",
        "body": f"<p>{ASKED}</p><ul><li><p>Pole &amp; peg</p></li></ul>",
        "author": {"type": "lead", "name": "Pia Holm"},
    },
    "conversation_parts": {
        "total_count": 4,
        "conversation_parts": [
            _part("assignment", 1, None, "bot"),
            _part("note_and_reopen", 2, "<p>Second claim.</p>"),
            _part("conversation_summary", 2, "<p>Wants a pole.</p>"),
            _part("close", 3, f'<p>{ANSWERED}<br><a href="https://example.com/t">Track</a></p>'),
        ],
    },
}


def _slack(user, minute, text, **more):
    return {
        "type": "message",
        "user": user,
        "ts": f"{NINE + 60 * minute}.000000",
        "text": text,
        **more,
    }


_EDIT = {"subtype": "message_changed", "original_ts": f"{NINE + 180}.000000"}
SLACK = {
    "users.json": [
        {"id": "U1", "name": "pia", "profile": {"real_name": "Pia Holm"}},
        {"id": "U2", "name": "rui", "real_name": "Rui Sá"},
    ],
    "channels.json": [{"id": "C1", "name": "help", "members": ["U1", "U2"]}],
    "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
    "integration_logs.json": [],
    "help/2026-05-07.json": [
        _slack("U2", 0, "<@U2> has joined the channel", subtype="channel_join"),
        _slack("U1", 1, "<@U2> see <#C1> &amp; <https://example.com|this> &lt;3"),
        _slack("U1", 2, "", files=[{"name": "pole.jpg"}], thread_ts=f"{NINE + 60}.000000"),
        _slack("U2", 3, "Monday."),
    ],
    "help/2026-05-08.json": [_slack("U2", 1440, ANSWERED, **_EDIT)],
    "D1/2026-05-07.json": [_slack("U1", 5, "Thanks!")],
}


def _telegram(minute, name, text, **more):
    when = {"date": f"2026-05-07T11:{minute:02}:00", "date_unixtime": str(NINE + 60 * minute)}
    sender = {"from": name, "from_id": f"user{len(name or '')}"}
    return {"id": minute, "type": "message", **when, **sender, "text": text, **more}


_LINK = {"type": "text_link", "text": "Track", "href": "https://example.com/t"}
TELEGRAM = {
    "name": "Rui Sá",
    "type": "personal_chat",
    "id": 63,
    "messages": [
        {"id": 0, "type": "service", "date": iso(0), "actor": "Rui Sá", "action": "phone_call"},
        _telegram(
            1, "Pia Holm", ["The tent pole ", {"type": "bold", "text": "TP-310"}, " snapped."]
        ),
        _telegram(2, "Pia Holm", "", media_type="voice_message", file="(File not included.)"),
        _telegram(3, "Rui Sá", [_LINK], edited="2026-05-07T12:00:00"),
    ],
}


def _meta(minute, name, text=None, **more):
    """Meta writes each byte of UTF-8 as a character."""
    said = {"content": text.encode().decode("latin-1")} if text else {}
    sender = name.encode().decode("latin-1")
    return {"sender_name": sender, "timestamp_ms": (NINE + 60 * minute) * 1000, **said, **more}


def _thread(*messages):
    about = {"title": "Rui SÃ¡", "thread_path": "inbox/rui_1"}
    return {"participants": [{"name": "Rui SÃ¡"}], "messages": list(messages), **about}


MESSENGER = {
    "messages/inbox/rui_1/message_1.json": _thread(
        _meta(5, "Pia Holm", "Pia reacted 👍 to your message "),
        _meta(4, "Pia Holm", is_unsent=True),
        _meta(3, "Rui Sá", "Até já 👋"),
        _meta(3, "Rui Sá", ANSWERED),
    ),
    "messages/inbox/rui_1/message_2.json": _thread(
        _meta(1, "Pia Holm", ASKED, photos=[{"uri": "photos/1.jpg"}]),
        _meta(0, "Rui Sá", "Rui called you.", call_duration=12),
    ),
    "messages/inbox/rui_1/photos/1.jpg": b"\xff\xd8",
    "messages/autofill_information.json": {"autofill_information_v2": {}},
}

WHATSAPP_IOS = """\
[07/05/2026, 09:00:00] Campers: \u200eMessages and calls are end-to-end encrypted.
[07/05/2026, 09:00:30] Rui Sá: \u200eRui Sá hat dich hinzugefügt.
[07/05/2026, 09:01:00] Pia Holm: The tent pole TP-310 snapped.
Address: 4 Fen Row

\u200e[07/05/2026, 09:02:00] Pia Holm: \u200e<attached: 00000003-PHOTO.jpg>
[07/05/2026, 09:03:00] \u202a+44 7700 900461\u202c: Friday. \u200e<This message was edited>
\u200e[13/05/2026, 09:04:00] ~\u202fOdd: \u200eBild weggelassen
[13/05/2026, 09:05:00] Pia Holm: \u200eThis message was deleted.
"""
WHATSAPP_ANDROID = """\
5/7/26, 9:00\u202fAM - Messages and calls are end-to-end encrypted.
5/7/26, 9:00\u202fAM - Rui Sá created group "Tents: help"
5/7/26, 9:01\u202fAM - Pia Holm: [06/05, 18:00] Odd: It snapped
[06/05, 18:01] Pia Holm: I will ask
5/13/26, 12:02\u202fAM - Rui Sá: <Media omitted>
5/13/26, 12:03\u202fPM - Rui Sá: Plan
09:30 - Pick-up: depot
"""
HELP_DESK = f"""\
Ticket ID,Subject,Created at,Author,Author type,Public,Body
9,Tent,2026-05-07 09:03,Rui Sá,agent,true,{ANSWERED}
10,Stove,2026-05-07 09:02,Odd Berg,end-user,true,No spark.
9,Tent,2026-05-07 09:02,Rui Sá,agent,FALSE,Second claim.
9,Tent,2026-05-07 09:02,,system,true,Assigned to Rui.
9,Tent,2026-05-07 09:01,Pia Holm,end-user,true,{ASKED}
"""
TWEETS = f"""\
tweet_id,author_id,inbound,created_at,text,response_tweet_id,in_response_to_tweet_id
1,TentCo,False,Thu May 07 09:03:00 +0000 2026,{ANSWERED},,2.0
2,7701,True,Thu May 07 09:01:00 +0000 2026,{ASKED},1,
3,7702,True,Thu May 07 09:02:00 +0000 2026,No spark.,,
"""
DIALOGUE = f"""\
Chat with the shop
[2026-05-07\u00a009:01]\u00a0Pia Holm:\u00a0{ASKED}
Order: 88
[2026-05-07 09:02] Rui Sá (internal note): Second claim.
\u200f[2026-05-07 09:03] +44 7700 900461: {ANSWERED}
"""
