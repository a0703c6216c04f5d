"""Answer F1 with a real model, which is the fair comparison with peers that paraphrase."""

from pathlib import Path
from statistics import mean
from typing import Any

from langchain_core.language_models import BaseChatModel

from bench import data, questions
from bench.ours import Longthread
from bench.peers import PEERS, FullHistory


def system(name: str, model: BaseChatModel, budget: int) -> Longthread | FullHistory:
    """Peers' summaries may take a fifth of the budget. Ours take at most a quarter."""
    if name == "Longthread":
        return Longthread(model, budget, summary_timeout=3600)
    capped: Any = model.bind(max_tokens=budget // 5)
    return PEERS[name](capped, budget)


def measure(
    folder: Path, model: BaseChatModel, names: list[str], budget: int, length: int, count: int
) -> dict[str, Any]:
    messages, probes = questions.sample(data.load(folder, "locomo")[0], length, count)
    scores = {}
    for name in names:
        memory = system(name, model, budget)
        memory.replay(messages)
        prompts = (memory.prompt(questions.phrase(probe)) for probe in probes)
        answers = [model.invoke(prompt, max_tokens=30).text for prompt in prompts]
        pairs = zip(answers, probes, strict=True)
        scores[name] = round(mean(questions.f1(a, str(p["answer"])) for a, p in pairs), 3)
    return {"questions": len(probes), "messages": len(messages), "budget": budget, "F1": scores}
