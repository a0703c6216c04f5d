"""How well `topic_shift` finds a change of service, and how many summaries events add."""

from pathlib import Path
from typing import Any

from bench import data
from bench.ours import Longthread, filler


def _fired(chat: Any, triggers: Any) -> list[tuple[int, str]]:
    """Each turn's number and trigger. Tool steps and replies are the recorded ones."""
    ours, fired = Longthread(filler(), 4000, triggers=triggers), []
    messages = chat["messages"]
    starts = [n for n, message in enumerate(messages) if message.type == "human"]
    for turn, (start, stop) in enumerate(zip(starts, [*starts[1:], len(messages)], strict=True)):
        asked, *rest = messages[start:stop]
        replies = [m for m in rest if m.type == "ai" and not m.tool_calls]
        text = replies[-1].text if replies else "Done."
        ours.chat.reply = lambda _, text=text: text
        state = ours.send({"messages": [asked]})
        if steps := [m for m in rest if m not in replies]:
            ours.graph.update_state(ours.config, {"messages": steps}, as_node="commit")
        if state["trigger"]:
            fired.append((turn, state["trigger"]))
    return fired


def _f1(chats: list[Any], triggers: Any) -> float:
    hits = guesses = shifts = 0
    for chat in chats:
        asked = [message.id for message in chat["messages"] if message.type == "human"]
        guessed = [turn for turn, name in _fired(chat, triggers) if name == "topic_shift"]
        truth = [asked.index(id) for id in chat["topic_shifts"]]
        hits += sum(any(abs(turn - guess) <= 1 for guess in guessed) for turn in truth)
        guesses, shifts = guesses + len(guessed), shifts + len(truth)
    return round(2 * hits / (guesses + shifts), 2)


def measure(folder: Path) -> dict[str, Any]:
    bookings, tickets = data.load(folder, "bookings"), data.load(folder, "airline")
    return {
        "F1, alone": _f1(bookings, ["topic_shift"]),
        "F1, alone, held-out half": _f1(bookings[1::2], ["topic_shift"]),
        "F1, with all triggers": _f1(bookings, "all"),
        "airline summaries, counter": sum(len(_fired(t, ["turns"])) for t in tickets),
        "airline summaries, all triggers": sum(len(_fired(t, "all")) for t in tickets),
    }
