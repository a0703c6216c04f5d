"""Whole conversations, with the notes that a strong model would give. Each of the last ten prompts
must hold what it takes to answer, and nothing corrected that passes for current."""

import re
import tomllib
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from tests.harness import Chat
from tests.scripted import note, notes


def flat(text):
    return " ".join(text.split())


def quoted(own, turns):
    """The checker may have put the user's words in place of the note that `own` replaces."""
    old = own.get("replaces", "\0")
    said = [t["user"] for t in turns if any(old in n["text"] != own["text"] for n in t["notes"])]
    return "|".join(f'{re.escape(text[-25:])}"' for text in said) or "\0"


def play(name, budget):
    """Yields each turn with its prompt."""
    file = Path(__file__).with_name("conversations") / f"{name}.toml"
    turns, noted = tomllib.loads(file.read_text(encoding="utf-8"))["turns"], set()
    chat = Chat(max_prompt_tokens=budget, triggers="all")

    def summary(request):
        listed, _, said = request.partition("<messages>")
        changes = []
        for n, turn in enumerate(turns):
            if len(chat.model.prompts) > n not in noted and flat(turn["user"])[:60] in flat(said):
                pending.add(n)
                for own in turn["notes"]:
                    old = re.escape(own.get("replaces", "\0"))
                    number = re.search(rf"(?m)^(\d+)\. .*(?:{old}|{quoted(own, turns)})", listed)
                    # Of a note and its correction in one batch, a model writes only the second.
                    changes = [c for c in changes if number or not re.search(old, c["text"])]
                    changes.append(note(own["text"], own["kind"], number and int(number[1])))
                    changes[-1]["important"] = own.get("important", False)
        return notes(*changes)

    chat.model.summary = summary
    for turn in turns:
        pending, dated = set(), {"created_at": turn["at"]}
        chat.model.reply = lambda _, t=turn, d=dated: AIMessage(t["assistant"], additional_kwargs=d)
        chat.run({"messages": [{"role": "user", "content": turn["user"], **dated}]})
        noted |= pending
        yield turn, chat.model.prompts[-1]


def faults(turn, prompt):
    text = flat("\n".join(message.text for message in prompt))
    for wanted in turn.get("needs", []):
        if not any(flat(words) in text for words in wanted):
            yield f"{turn['user'][:40]!r} lacks {wanted}"
    for true in ("I've added £5.00", "def backfill", "return LOST_BIKE_PENCE"):
        if f"[superseded] {true}" in text:
            yield f"{true!r} is wrongly marked"
    for block in re.findall(r"(?s)<recalled>\n(.*?)</recalled>", "".join(m.text for m in prompt)):
        for line in re.split(r"\n(?! )", block):
            for old in turn.get("stale", []):
                if old in line and "superseded" not in line:
                    yield f"{turn['user'][:40]!r} offers {line[:200]!r}"


@pytest.mark.parametrize("name", ["shop", "coding", "mudanza"])
def test_the_last_ten_turns_can_be_answered(name, embeddings):
    assert [fault for pair in play(name, 4000) for fault in faults(*pair)] == []


@pytest.mark.parametrize(("name", "most"), [("shop", 0), ("coding", 1), ("mudanza", 1)])
def test_and_at_half_the_budget(name, most, embeddings):
    """There is no room for a command from the middle of a long reply, or for the last of five
    expenses that share no word with the request."""
    assert sum(any(faults(*pair)) for pair in play(name, 2000)) <= most
