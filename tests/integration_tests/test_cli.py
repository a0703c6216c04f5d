import json
import os
import subprocess
import sys
from uuid import uuid4

import pexpect
import pytest
from pexpect.popen_spawn import PopenSpawn

from tests import endpoint, services
from tests.integration_tests.conftest import say

TICKET = [
    {"role": "system", "content": "Be kind."},
    {
        "role": "user",
        "name": "Ann Lee",
        "created_at": "2026-03-14T09:30:00",
        "content": "Order AB-1234?",
    },
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}
        ],
    },
    {"role": "tool", "content": "Shipped \x1b[31m\x9b", "tool_call_id": "c1"},
    *({"role": ("assistant", "user")[n % 2], "content": f"Line {n} of many."} for n in range(450)),
]


@pytest.fixture(params=["in process", "on a server"])
def where(request):
    if request.param == "in process":
        return {}
    return {"LONGTHREAD_URL": request.getfixturevalue("server").url}


def test_help_imports_nothing_slow():
    code = "import sys, longthread.cli.main; print({'langgraph', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_ask_continues_and_names_threads(cli):
    assert cli("ask", "One \x1b[2J.", PYTHONIOENCODING="ascii").stdout == "You said: One �[2J.\n"
    first = json.loads(cli("ask", "-c", "--json", input="Two.").stdout)
    assert first["reply"] == "You said: Two."
    cli("ask", "Other.", "--thread", "work")
    assert json.loads(cli("threads", "--json").stdout)[0]["title"] == "Other."
    assert cli("transcript", first["thread_id"]).stdout.splitlines()[2] == "[t2] user: Two."


@pytest.mark.parametrize(
    ("arguments", "env", "status", "cause"),
    [
        (["ask", "Hi"], {"OPENAI_BASE_URL": "http://127.0.0.1:{port}"}, 1, "Check OPENAI_BASE_URL"),
        (["ask", "Hi"], {"LONGTHREAD_KEEP_LAST_K": "-1"}, 1, "LONGTHREAD_KEEP_LAST_K"),
        (["ask", "Hi", "--url", "http://127.0.0.1:{port}"], {}, 1, "Check --url"),
        (["audit", "nothing"], {}, 2, "no thread"),
        (["serve", "--host", "0.0.0.0"], {}, 1, "LONGTHREAD_API_KEYS"),
    ],
)
def test_a_failure_is_one_line_that_names_the_fix(cli, arguments, env, status, cause):
    port = services.free_port()
    env = {name: value.format(port=port) for name, value in env.items()}
    done = cli(*(argument.format(port=port) for argument in arguments), status=status, **env)
    assert cause in done.stderr.splitlines()[-1]
    assert done.stdout == ""


def test_import_export_audit_and_ticket(cli, where):
    thread = cli("import", "-", input=json.dumps(TICKET), **where).stdout.strip()
    exported = cli("export", thread, **where).stdout
    assert "\x9b" not in exported
    lines = [json.loads(line) for line in exported.splitlines()]
    assert [{k: v for k, v in line.items() if k != "id"} for line in lines] == TICKET
    again = cli("import", "-", input=exported, **where).stdout.strip()
    assert cli("export", again, **where).stdout == exported
    audit = cli("audit", thread, **where).stdout
    assert audit.startswith("Summary 1, to turn") and "\nsummaries " in audit
    assert "AB-1234" in json.loads(cli("ticket", thread, "--json", **where).stdout)["issue"]["text"]


def test_a_bad_file_imports_nothing(cli):
    bad = "\n".join(map(json.dumps, TICKET)) + "\n{oops"
    assert "Line 455" in cli("import", "-", input=bad, status=2).stderr
    assert cli("threads").stdout == ""


def test_the_chat_in_a_terminal(where, model_env, tmp_path):
    env = {**os.environ, **model_env, **where, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = str(services.BIN / "longthread")
    chat = pexpect.spawn(command, env=env, cwd=tmp_path, encoding="utf-8", timeout=60)

    def type_(keys, *expected):
        chat.expect_exact("\x1b[?2004h")  # the prompt is reading
        chat.send(keys + "\r")
        for text in expected:
            chat.expect_exact(text)

    type_("My order is **AB-1234**.", "\x1b[1mAB-1234")
    type_("First line\x1b\rsecond line", "You said: First line second line")
    type_("STALL for a while", "You said: STALL")
    chat.sendintr()
    chat.expect_exact("Stopped.")
    chat.expect_exact("stored, with no reply")
    type_("/instead Never mind.", "Withdrawn.", "You said: Never mind.")
    type_("/summarize", "into the summary")
    type_("/pin Call me Ann.", "Saved.")
    type_("/edit", "Enter saves")
    type_("\x1b\rTyped here.", "Saved.")
    type_("/summary", "Call me Ann.", "Typed here.")
    type_("What is my order?", "You said: What")
    type_("/recalled", "[t1] user: My order")
    type_("/tokens", "of 4000", "its whole history")
    type_("FAIL", "Error: openai:echo failed")
    type_("/thread", "Thread ")
    type_("/summary", "empty")
    chat.expect_exact("\x1b[?2004h")
    chat.sendeof()
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


def test_the_chat_answers_a_review_and_never_waits_for_a_summary(cli):
    settings = {"LONGTHREAD_SUMMARIZE_AFTER_TURNS": "2", "LONGTHREAD_REVIEW_SUMMARIES": "true"}
    done = cli(input="LINGER\nTwo.\nThree.\n/review\n/review approve\n/summary\n", **settings)
    assert done.stderr.count("waiting for review") == 1  # the first summary was overtaken
    assert done.stdout.endswith("## Facts\n- Said: LINGER [t1]\n")  # from the draft that it left


def test_a_failed_message_is_stored_once_and_can_be_withdrawn_later(cli, where):
    thread = ("--thread", str(uuid4()))
    first = cli(*thread, input="One.\nFAIL 500\nFAIL 500\n/thread\n/retry\n", **where)
    assert first.stderr.count("stored, with no reply") == 2
    assert "No message is waiting" in first.stderr  # in the other thread
    second = cli(*thread, input="/retry\n/instead Refund 50.\n/withdraw\n", **where)
    assert second.stderr.count("stored, with no reply") == 2
    assert "You said: Refund 50." in second.stdout
    assert "FAIL" not in str(endpoint.requests[-1])


def test_the_chat_merges_an_edit_and_approves_only_what_it_showed(server, client, thread):
    context = {"summarize_after_turns": 2, "review_summaries": True}
    say(client, thread, "One.", "Two.", context=context)
    arguments = ["--url", server.url, "--thread", thread]
    chat = PopenSpawn([services.BIN / "longthread", *arguments], encoding="utf-8", timeout=60)

    def type_(line, expected):
        chat.sendline(line)
        chat.expect_exact(expected)

    chat.expect_exact("waiting for review")
    type_("/review", "Answer with")
    given = {"messages": "Three.", "summarize_now": True}
    client.runs.wait(thread, "chatbot", input=given, context=context)
    type_("/review approve", "This has changed")
    type_("/edit", "Enter saves")
    server.post(f"/{thread}/pin", text="From elsewhere.").raise_for_status()
    type_("Typed here.", "Saved.")
    type_("/review", "Answer with")
    type_("/review approve", "Folded 4 messages")
    chat.sendeof()
    assert chat.wait() == 0
    summary = server.get(f"/{thread}/memory").json()["summary"]
    assert all(text in summary for text in ("Typed here.", "From elsewhere.", "Said: Two."))
