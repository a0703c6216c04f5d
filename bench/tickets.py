"""Sends customers' turns to a running server, then asks for the user ID that they gave."""

import re
from pathlib import Path
from typing import Any

from langgraph_sdk import get_sync_client

from bench import data

TURNS = 12


def measure(folder: Path, url: str, which: slice = slice(5)) -> list[dict[str, Any]]:
    """A ticket that is too short goes on with turns from tickets that hold no id."""
    tickets = data.load(folder, "airline")

    def turns(ticket: Any) -> list[str]:
        return [message.text for message in ticket["messages"] if message.type == "human"]

    spare = [text for ticket in tickets if not ticket["values"] for text in turns(ticket)]
    # A bare "it's mia_li_3668" is a user ID only if the bot happens to have asked for one.
    stated = re.compile(r"user ID(?: is|:) [a-z]+_[a-z]+_\d+", re.IGNORECASE)
    with_id = [ticket for ticket in tickets if stated.search(" ".join(turns(ticket)[:6]))]
    client, results = get_sync_client(url=url, timeout=3600), []
    for ticket in sorted(with_id, key=lambda ticket: -len(turns(ticket)))[which]:
        thread = client.threads.create()["thread_id"]
        states: list[Any] = [
            client.runs.wait(
                thread, "chatbot", input={"messages": [{"role": "user", "content": text}]}
            )
            for text in [*[*turns(ticket), *spare][:TURNS], "What is my user ID?"]
        ]
        user_id = next(value for value in ticket["values"] if "_" in value)
        answer = states[-1]["messages"][-1]["content"]
        results.append(
            {
                "ticket": ticket["id"],
                "thread": thread,
                "summaries": len({state.get("chapter") for state in states[:-1]} - {None}),
                "summary": states[-2]["summary"],
                "id in summary": user_id in states[-2]["summary"],
                "answer": answer,
                "correct": user_id in answer,
            }
        )
        print(results[-1], flush=True)
    return results
