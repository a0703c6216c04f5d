"""Tokens over a long conversation, with scripted models and summaries of equal length."""

from os.path import commonprefix
from pathlib import Path
from statistics import mean
from typing import Any

from langchain_core.messages import BaseMessage

from bench import data
from bench.ours import Longthread, filler, prose
from bench.peers import PEERS
from longthread.memory.summary.notes import schema_tokens
from longthread.memory.text.tokens import count_messages, count_text

BUDGET = 2000


def _repeated(prompts: list[list[BaseMessage]]) -> float:
    """The share of prompt text that is a prefix of the prompt before."""
    texts = ["\n".join(f"{m.type}: {m.text}" for m in prompt) for prompt in prompts]
    shared = sum(len(commonprefix(texts[n - 1 : n + 1])) for n in range(1, len(texts)))  # noqa: RUF071
    return round(shared / sum(map(len, texts)), 2)


def _totals(sizes: list[int], requests: list[Any], besides: int) -> dict[str, Any]:
    summarizing = sum(map(count_messages, requests)) + besides
    return {"total tokens": sum(sizes) + summarizing, "summaries": len(requests), "sizes": sizes}


def measure(folder: Path, turns: int = 1000) -> dict[str, Any]:
    pairs = data.exchanges(data.join(data.load(folder, "locomo")))[:turns]
    model = filler()
    ours, recalled, summaries = Longthread(model, BUDGET), [], []
    for asked, reply in pairs:
        ours.chat.reply = lambda _, reply=reply: reply.model_copy(deep=True)
        state = ours.send({"messages": [asked]})
        recalled.append(state["prompt_tokens"]["recalled"])
        summaries.append(count_text(state["summary"]))
    besides = len(model.summary_requests) * (schema_tokens() + count_text(model.summary("")))
    sizes = [*map(count_messages, ours.chat.prompts)]
    length = round(mean(summaries))
    results = {"Longthread": _totals(sizes, model.summary_requests, besides)}
    results["Longthread"] |= {
        "mean recalled": round(mean(recalled)),
        "mean summary": length,
        "repeated prefix": _repeated(ours.chat.prompts),
    }
    for name, peer in PEERS.items():
        own = 50 if name == "appended summary" else length
        writer = prose(own)
        memory, prompts, sizes = peer(writer, BUDGET), [], []
        for asked, reply in pairs:
            memory.add(asked)
            prompts.append(prompt := memory.prompt("")[:-1])
            sizes.append(count_messages(prompt))
            memory.add(reply)
        results[name] = _totals(sizes, writer.prompts, own * len(writer.prompts))
        results[name]["repeated prefix"] = _repeated(prompts)
    return results
