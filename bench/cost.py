"""What a turn is billed, beside how much evidence the same system gets into its prompts."""

from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np
from langchain_core.messages import BaseMessage

from bench import data, evidence, fit
from bench.ours import Longthread, filler, prose
from bench.peers import PEERS, RESERVED
from bench.probes import Case, cases
from longthread.memory.recall import ranking
from longthread.memory.summary.notes import schema_tokens
from longthread.memory.text.tokens import count_messages, count_text

CACHED_FROM, CACHED_PRICE, OUTPUT_PRICE = 1024, 0.1, 6
SETS = ("BEAM", "LoCoMo")


def billed(requests: Sequence[list[BaseMessage]]) -> float:
    """In uncached input tokens. Whole messages that repeat the last request's start are cached,
    and so is the start of the first that differs."""
    cost, before = 0.0, list[BaseMessage]()
    for request in requests:
        same = 0
        for old, new in zip(before, request, strict=False):
            if (old.type, old.text) != (new.type, new.text):
                same += count_text(commonprefix([old.text, new.text]))  # noqa: RUF071
                break
            same += count_messages([new])
        cost += count_messages(request) - (1 - CACHED_PRICE) * same * (same >= CACHED_FROM)
        before = request
    return cost


def _ours(case: Case, budget: int, weights: Any) -> dict[str, float]:
    model, pairs = filler(), data.exchanges(case.messages)
    ours, states = Longthread(model, budget), []
    with patch.dict(ranking.WEIGHTS, weights):
        for asked, reply in pairs:
            ours.chat.reply = lambda _, reply=reply: reply.model_copy(deep=True)
            states.append(ours.send({"messages": [asked]}))
    each = schema_tokens() + OUTPUT_PRICE * count_text(model.summary(""))
    summaries = billed(model.summary_requests) + each * len(model.summary_requests)
    return {
        "cost": (billed(ours.chat.prompts) + summaries) / len(pairs),
        "of which summaries": summaries / len(pairs),
        "recalled": mean(state["prompt_tokens"]["recalled"] for state in states),
        "summary": mean(count_text(state["summary"]) for state in states),
    }


def _summarizer(name: str, case: Case, budget: int, length: int) -> dict[str, float]:
    """Its summaries are as long as ours were, on average."""
    length = 50 if name == "appended summary" else length
    writer, pairs = prose(length), data.exchanges(case.messages)
    memory, prompts = PEERS[name](writer, budget), []
    for asked, reply in pairs:
        memory.add(asked)
        prompts.append(memory.prompt("")[:-1])
        memory.add(reply)
    summaries = billed(writer.prompts) + OUTPUT_PRICE * length * len(writer.prompts)
    shown = "\n".join(message.text for message in memory.memory())
    met = [probe.is_met(shown) for probe in case.probes if probe.group in SETS]
    return {"cost": (billed(prompts) + summaries) / len(pairs), "recall": 100 * mean(met)}


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {key: round(mean(row[key] for row in rows), 1) for key in rows[0]}


def _cost_at(points: dict[int, dict[str, float]], recall: float) -> float:
    """Between the peer's two nearest budgets. Infinite if it never gets there."""
    costs, recalls = ([point[key] for point in points.values()] for key in ("cost", "recall"))
    return float(np.interp(recall, np.maximum.accumulate(recalls), costs, right=np.inf))


def measure(folder: Path, budgets: tuple[int, ...] = evidence.BUDGETS) -> dict[str, Any]:
    found, results = evidence.measure(folder), dict[str, Any]()
    for name in SETS:
        chats = [case for case in cases(folder) if case.probes[0].group == name]
        systems: dict[str, Any] = {system: {} for system in ("Longthread", *PEERS)}
        for budget in budgets:
            own = _means([_ours(c, budget, fit.held_out(folder, c.chat)) for c in chats])
            systems["Longthread"][budget] = own | {"recall": found[name]["Longthread"][budget]}
            for peer in PEERS:
                rows = [_summarizer(peer, c, budget, round(own["summary"])) for c in chats]
                systems[peer][budget] = _means(rows)
        # What retrieval finds differs in every turn, so none of it is cached.
        searches = {
            system: {b: {"cost": b + RESERVED, "recall": share} for b, share in points.items()}
            for system, points in found[name].items()
            if system in evidence.SEARCHES
        }
        ratios = {}
        for budget, own in systems["Longthread"].items():
            cheapest = min(_cost_at(points, own["recall"]) for points in searches.values())
            middleware = systems["SummarizationMiddleware"][budget]["cost"]
            ratios[budget] = {
                "to the cheapest retrieval at equal recall": round(own["cost"] / cheapest, 2),
                "to SummarizationMiddleware": round(own["cost"] / middleware, 2),
            }
        results[name] = {"ratios": ratios, "systems": systems | searches}
    return results
