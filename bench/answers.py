"""Answer F1 with a real model, which is the fair comparison with peers that paraphrase."""

import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any
from unittest.mock import patch

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage

from bench import data, fit, questions
from bench.ours import Longthread, filler
from bench.peers import INSTRUCTIONS, PEERS, RESERVED, FullHistory
from bench.probes import flat
from bench.search import Search
from longthread import Context
from longthread.memory.recall import ranking

# Neither of these has the model read the chat, so they can be run on chats of any length.
RECALL_ALONE, RETRIEVAL = "recall alone", "retrieval"
SYSTEMS = ["Longthread", RECALL_ALONE, RETRIEVAL, *PEERS]


@dataclass(frozen=True)
class Sample:
    name: str  # of the data set
    chats: int
    messages: int | None  # from the start of each chat
    questions: int  # about each chat


def system(name: str, model: BaseChatModel, budget: int) -> Longthread | FullHistory:
    """Peers' summaries may take a fifth of the budget. Ours take at most a quarter."""
    if name == "Longthread":
        return Longthread(model, budget, summary_timeout=3600)
    if name == RECALL_ALONE:
        return Longthread(filler(), budget)
    capped: Any = model.bind(max_tokens=budget // 5)
    return PEERS[name](capped, budget)


def held_out_weights(folder: Path, scratch: Path, chat: str) -> dict[str, list[float]]:
    """Fitting takes minutes, so the result is kept until the shipped weights change."""
    digest = hashlib.sha256(json.dumps(ranking.WEIGHTS).encode()).hexdigest()[:12]
    if not (file := scratch / f"weights-{digest}-without-{chat}.json").exists():
        file.write_text(json.dumps(fit.held_out(folder, chat)))
    return json.loads(file.read_text())


def _best_search(chats: list[data.Conversation], length: int | None, budget: int) -> str:
    """The form of retrieval that finds the most evidence for these very chats' questions."""
    found: dict[str, int] = defaultdict(int)
    for chat in chats:
        messages, probes = questions.sample(chat, length, sys.maxsize)
        search, said = Search(messages), {message.id: message.text for message in messages}
        for probe in probes:
            quotes = probe.get("quotes") or [said[id] for id in probe["evidence"]]
            for form, order in search.rankings(probe["question"]).items():
                lines = flat(search.retrieve(order, budget - RESERVED))
                found[form] += all(flat(quote) in lines for quote in quotes)
    return max(found, key=found.__getitem__)


def _retrieval(
    messages: list[BaseMessage], form: str, budget: int
) -> Callable[[Any], list[BaseMessage]]:
    search = Search(messages)

    def prompt(probe: Any) -> list[BaseMessage]:
        lines = search.retrieve(search.rankings(probe["question"])[form], budget - RESERVED)
        asked = f"From the conversation:{lines}\n\n{questions.phrase(probe)}"
        return [INSTRUCTIONS, HumanMessage(asked)]

    return prompt


def _as_for(model: BaseChatModel) -> Any:
    """A scripted model records our prompts, which must be those that `model` would get."""
    real = Context(model=model)
    return patch.multiple(Context, chat_profile=real.chat_profile, added_tokens=real.added_tokens)


def _table(scores: dict[str, list[float]]) -> dict[str, Any]:
    """Each system's mean, and the standard error of its difference from the first system."""
    first, *_ = scores.values()
    table: dict[str, Any] = {"questions": len(first)}
    for name, own in scores.items():
        table[name] = {"F1": round(mean(own), 3)}
        if own is not first and len(own) > 1:
            spread = stdev(a - b for a, b in zip(first, own, strict=True))
            table[name]["error of the difference"] = round(spread / len(own) ** 0.5, 3)
    return table


def measure(
    folder: Path, scratch: Path, model: BaseChatModel, names: list[str], budget: int, sample: Sample
) -> dict[str, Any]:
    chats = data.load(folder, sample.name)[: sample.chats]
    form = _best_search(chats, sample.messages, budget) if RETRIEVAL in names else ""
    scores: dict[str, list[float]] = defaultdict(list)
    for chat in chats:
        messages, probes = questions.sample(chat, sample.messages, sample.questions)
        for name in names if probes else []:
            if name == RETRIEVAL:
                prompts = list(map(_retrieval(messages, form, budget), probes))
            else:
                weights = held_out_weights(folder, scratch, chat["id"])
                with patch.dict(ranking.WEIGHTS, weights), _as_for(model):
                    memory = system(name, model, budget)
                    memory.replay(messages)
                    prompts = [memory.prompt(questions.phrase(probe)) for probe in probes]
            for prompt, probe in zip(prompts, probes, strict=True):
                answer, truth = model.invoke(prompt, max_tokens=30).text, str(probe["answer"])
                scores[name].append(questions.f1(answer, truth))
                print(chat["id"], name, f"{scores[name][-1]:.2f}", repr(answer), file=sys.stderr)
    if not scores:
        raise SystemExit("Those messages answer no question. Raise --messages.")
    return {"sample": vars(sample), "budget": budget, "form of retrieval": form, **_table(scores)}
