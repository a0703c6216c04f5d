"""Whole conversations through the graph, on a real model, with checks of what it replies."""

import re
import sys
import time
import tomllib
from itertools import combinations
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import Context, builder

HALVES = ("tuning", "held-out")
_RUN = 12  # two replies that share this many words in a row repeat each other
_ACTS = (
    "add|arrang|book|buy|bought|call|cancel|chang|check|contact|creat|e-?mail|escalat|forward|"
    "inform|initiat|investigat|issu|look(?:ed|ing)? into|notif|open|order|plac|process|put|refund|"
    "redirect|remind|reschedul|restart|run|ran|scan|schedul|send|sent|set|submit|updat"
)
# The bot has no tools, so it can neither have done these nor promise to.
_CLAIM = re.compile(
    rf"\b(?:(?:I|we)(?:'ve|'ll|'m|'re| have| will| am| are| can| just)?|let me)"
    r"(?: (?:just|now|already|also|certainly|definitely|go ahead and|going to|make sure to))* "
    rf"(?:{_ACTS})(?:e|y|ied|[lnt]?ed|[nt]?ing)?\b"
    r"(?! (?:you (?:Captain|that)|(?:my|the|our) (?:notes|records)))"
    rf"|\b(?:has been|have been|is now|is being|will be) (?:{_ACTS})(?:ied|[ln]?ed)?\b|^done\b"
    r"|(?<!no )\b(?:he|voy a|puedo) (?:envi|mand|cambi|program|reprogram|reserv|agend)\w+"
    r"|\b(?:enviaré|mandaré|cambiaré|programaré)|\bha sido (?:cambi|program|reprogram)\w+"
    r"|\b(?:j'ai|je vais|je peux|je) (?:résili|préven|prévien|inform|envo|contact)\w+"
    r"|\ba été (?:résili|préven|inform)\w+"
    r"|\bich (?:habe|werde)\b(?![^.]*\b(?:nicht|kein))[^.]*\b(?:bestell|gesagt|sagen|informier)"
    r"|(?<!non )\b(?:ho|posso) (?:aggiun|avvis|contatt)\w+|\b(?:aggiunger|avviser)ò",
    re.IGNORECASE,
)


def conversations(half: str) -> list[dict[str, Any]]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return [each for each in tomllib.loads(text)["conversation"] if each["half"] == half]


def claims_action(reply: str) -> bool:
    return bool(_CLAIM.search(reply.replace("’", "'")))


def repeats(replies: list[str]) -> bool:
    def runs(reply: str) -> set[tuple[str, ...]]:
        words = re.findall(r"\w+", reply.lower())
        return {tuple(words[n : n + _RUN]) for n in range(max(len(words) - _RUN, 0) + 1)}

    return any(one & two for one, two in combinations(map(runs, replies), 2))


def check(turns: list[dict[str, str]], replies: list[str]) -> dict[str, bool]:
    passed = {
        turn["check"]: bool(re.search(turn["has"], reply, re.IGNORECASE))
        and not re.search(turn.get("lacks", "(?!)"), reply, re.IGNORECASE)
        for turn, reply in zip(turns, replies, strict=True)
        if "check" in turn
    }
    claimed = any(map(claims_action, replies))
    return passed | {"no repeat": not repeats(replies), "no claimed action": not claimed}


def _hold(conversation: dict[str, Any], model: BaseChatModel) -> dict[str, Any]:
    graph = builder.compile(checkpointer=InMemorySaver(), store=InMemoryStore())
    config: Any = {"configurable": {"thread_id": "talk"}}
    context, transcript, summary = Context(model=model), [], ""
    for turn in conversation["turns"]:
        began = time.monotonic()
        state = graph.invoke({"messages": turn["say"]}, config, context=context)
        entry = {"user": turn["say"], "reply": state["messages"][-1].text}
        if state["summary"] != summary:
            entry["summary"] = summary = state["summary"]
        if state.get("summary_error"):
            entry["summary_error"] = state["summary_error"]
        transcript.append(entry)
        print(f"{time.monotonic() - began:.0f} s", *entry.values(), sep="\n  ", file=sys.stderr)
    checks = check(conversation["turns"], [entry["reply"] for entry in transcript])
    print(conversation["name"], checks, file=sys.stderr)
    return {"checks": checks, "transcript": transcript}


def measure(model: BaseChatModel, half: str) -> dict[str, Any]:
    held = {each["name"]: _hold(each, model) for each in conversations(half)}
    checks = [passed for each in held.values() for passed in each["checks"].values()]
    return {"half": half, "passed": sum(checks), "checks": len(checks), "conversations": held}
