import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longthread.cli.formats.reading import Hints, read_file
from longthread.errors import InputError
from longthread.memory.text.messages import created_at

PAIR = [{"role": "user", "content": "Hi, café?"}, {"role": "assistant", "content": "One\ntwo"}]


def read(text, **hints):
    [only] = read_file(io.BytesIO(text.encode()), Hints(**hints)).transcripts
    return only.messages


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PAIR),
        json.dumps({"title": "x", "messages": PAIR}, indent=2),
        "\n\n".join(map(json.dumps, PAIR)),
        '\ufeff{"Role": "USER", "Text": "Hi, café?"}\r\n{"role": "bot", "content": "One\\ntwo"}',
        'role,content\nuser,"Hi, café?"\nassistant,"One\ntwo"\n',
        "Ticket 12;;\r\n\r\nID; Message ;Speaker\r\n"
        '1;Hi, café?;Customer\r\n;;\r\n1;"One\r\ntwo";AGENT',
        'sep=\t\nrole\tbody\nuser\tHi, café?\nagent\t"One\ntwo"',
        "User: Hi, café?\nAssistant: One\ntwo",
        "\x1b[1mAna\u00a0Nu\u0301n\u0303ez: Hi, café?\x1b[0m\nBo: One\ntwo",
        f"```json\n{json.dumps(PAIR)}\n```",
        "**User:** Hi, café?\n\n---\n\n**ChatGPT:**\nOne\ntwo\n\n---\n",
        json.dumps([{"sender": {"type": m["role"]}, "body": m["content"]} for m in PAIR]),
        'from,text,date\nBo,"One\ntwo",2026-05-08\nAnn,"Hi, café?",2026-05-07',
        "Chat of last week\r\rAnn: Hi, café?\r\rBo Li: One\rtwo\r\r",
    ],
)
def test_every_form_gives_the_same_messages(text):
    assert [(m.type, m.text) for m in read(text)] == [("human", "Hi, café?"), ("ai", "One\ntwo")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"role": "user", "content": "a"}\n{"role": ', "Line 2: this is not JSON"),
        (
            '[\n{"role": "user", "content": "a"},\n{"role": "cat", "content": "b"}]',
            'Line 3: "cat" is',
        ),
        ('{"messages": [\n\n{"role": "user"}]}', "Line 3: the message has no content"),
        ('{"role": "user", "role": "ai", "content": "a"}', 'two fields are called "role"'),
        ("role,text,Datum\nuser,a,13.05.2026", 'Line 2: the field "Datum" is not understood'),
        ("role,text,zd_ticket_id\nuser,a,1", 'Line 1: the field "zd_ticket_id" is not'),
        ("role,text,internal_only\nagent,a,1", 'Line 1: the field "internal_only" is not'),
        ("role,text,visibility\nagent,a,team", 'Line 2: "team" does not say whether'),
        (
            "ticket,role,text\n1,user,a\n,agent,b\n2,user,c",
            "Line 3: the message has no conversation",
        ),
        ("author_id,inbound,text\n1,true,a\n2,true,b", 'Line 3: the customer "2" looks like'),
        ("subject,role,text\nA,user,a\nRe: A,agent,b\nB,user,c", 'Line 4: the subject "b"'),
        ('[{"persona": "Ann", "text": "a"}]', 'no role or speaker; not understood: "persona"'),
        ("Ann: a\nBo: b\n09:31 Ann: c", 'Line 3: "09:31 Ann: c" looks like the start of a mes'),
        ("Ann: a\nBo: b\n> Ann: c", "Line 3: .* looks like the start of a message"),
        ("Ann: a\nBo: b\n+44 7700 900461: c", "Line 3: .* could be a speaker"),
        ("Ann: a\nBo: b\n=== Ticket 2 ===\nAnn: c", "Line 3: .* start of another conversation"),
        ("Ann: a\nBo: b\n---\nAnn: c\nBo: d", "Line 3: .* start of another conversation"),
        ("Ann: a\n13 May 2026\nBo: b", "Line 2: .* a date for what follows"),
        ("[2026-05-07 09:00] Ann: a\n[2026-05-07 09:01] Bo left", 'Line 2: .*Bo left" looks'),
        ("role,content\nuser,a\nuser,b,c", "Line 3: there are more cells"),
        ('role,content\nuser,"open\nuser,b', "Line 2: this is not CSV"),
        ("role,content,date\nuser,a,01/02/2026", "Line 2: .* --day-first"),
        ("role,content,date\nuser,a,45123", 'Line 2: "45123" is not a whole date'),
        ("Ann: a\nBo: b\nNote: c\nAnn: d\nBo: e", 'Line 3: "Note" could be a speaker'),
        ("[" * 100_000, "Line 1: the JSON is nested too deeply"),
        ("1 ann: a\nBo: b", "Line 1: expected an export"),
        ("", "Line 1: found no messages"),
    ],
)
def test_a_bad_file_names_its_line(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_hints_settle_what_is_ambiguous():
    messages = read("Bo: Hello\nNote: be quick\nAnn: Hi", user=["ann"], agent=["Bo"])
    assert [(m.type, m.name, m.text) for m in messages] == [
        ("ai", "Bo", "Hello\nNote: be quick"),
        ("human", "Ann", "Hi"),
    ]
    [message] = read("role,content,date\nuser,a,01/02/2026", day_first=True)
    assert created_at(message) == "2026-02-01T00:00:00"


def test_a_third_speaker_is_never_part_of_a_message():
    with pytest.raises(InputError, match='Line 3: "Teo" could be a speaker'):
        read("Bo: Hello\nAnn: Hi\nTeo: Me too", user=["Ann"], agent=["Bo"])


def test_code_and_lists_stay_in_their_message():
    reply = "Try these steps:\n```yaml\nport: 80\n```\n  Pros: quick"
    assert [m.text for m in read(f"User: How?\nAssistant: So.\n{reply}")][1] == f"So.\n{reply}"


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([json.dumps({"messages": PAIR})] * 2),
        json.dumps([PAIR, PAIR]),
        json.dumps([{**message, "sessionId": n} for message in PAIR for n in (1, 2)]),
        "id,role,text\n1,user,a\n1,agent,b\n2,user,c\n2,agent,d",
    ],
)
def test_conversations_are_kept_apart(text):
    found = read_file(io.BytesIO(text.encode()), Hints()).transcripts
    assert [[m.type for m in each.messages] for each in found] == [["human", "ai"]] * 2


def test_one_date_settles_the_order_for_the_file():
    messages = read("role,text,date,time\nuser,a,01.02.2026,9:30\nuser,b,13.02.2026,10:00")
    assert [created_at(m) for m in messages] == ["2026-02-01T09:30:00", "2026-02-13T10:00:00"]


def test_a_repeated_id_replaces_nothing():
    assert [m.id for m in read('{"id": 1, "role": "user", "content": "a"}\n' * 2)] == ["1", None]


def test_other_encodings_are_refused():
    with pytest.raises(InputError, match="Line 2: this is not UTF-8"):
        read_file(io.BytesIO("Ann: Hi\nBo: café".encode("cp1252")), Hints())


FRAGMENTS = [*'{}[],;:"\n\t ', "role,content,date\n", "user", "Ann: ", "1/2/26", '"messages":', "9"]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["user", "tool", "ai", "text", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "role",
                    "content",
                    "tool_calls",
                    "function",
                    "id",
                    "date",
                    "messages",
                    "type",
                    "name",
                ]
            ),
            inner,
        )
    ),
)


@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join)
    | anything.map(json.dumps)
)
def test_any_file_is_read_or_refused(text):
    with suppress(InputError):
        assert read_file(io.BytesIO(text.encode(errors="replace")), Hints()).transcripts
