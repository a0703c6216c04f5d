"""How often all of a question's evidence is in the prompt, word for word."""

from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from bench import data, peers
from bench.ours import Longthread, filler
from bench.search import Search
from longthread.memory.text.tokens import count_text

OURS = (1000, 2000, 4000)
THEIRS = (500, 1000, 2000, 3000, 4000, 5000, 6000, 8000)
TUNED_ON = ("conv-26", "conv-42")


def _flat(text: str) -> str:
    return " ".join(text.split())


def measure(folder: Path, budgets: tuple[int, ...] = OURS) -> dict[str, Any]:
    hits: dict[str, dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    sizes, summaries, full = [], [], []
    for chat in data.load(folder, "locomo"):
        said = {message.id: _flat(message.text) for message in chat["messages"]}
        full.append(sum(map(len, said.values())) // 4)

        def score(name: str, budget: int, probe: Any, prompt: str, said: Any = said) -> None:
            prompt = _flat(prompt)
            hits[name][budget].append(all(said[id] in prompt for id in probe["evidence"]))

        search = Search(chat["messages"])
        for probe in chat["probes"]:
            for name in ("vector search", "hybrid search"):
                ranking = search.ranking(probe["question"], name == "hybrid search")
                for budget in THEIRS:
                    score(name, budget, probe, search.retrieve(ranking, budget))
        for budget in THEIRS:
            window = peers.Window(filler(), budget)
            window.replay(chat["messages"])
            for probe in chat["probes"]:
                score("recent window", budget, probe, "\n".join(m.text for m in window.memory()))
        for budget in budgets:
            ours = Longthread(filler(), budget)
            ours.replay(chat["messages"])
            ours.set_summary(budget // 5)
            for probe in chat["probes"]:
                prompt = "\n".join(message.text for message in ours.prompt(probe["question"]))
                score("Longthread", budget, probe, prompt)
                if chat["id"] not in TUNED_ON:
                    score("Longthread, held-out chats", budget, probe, prompt)
                if budget == 2000:
                    sizes.append(len(prompt) / 4)
                    summaries.append(count_text(ours.end.values["summary"]))
    recall = {name: {b: round(mean(h), 3) for b, h in by.items()} for name, by in hits.items()}
    return {
        "questions": len(sizes),
        "recall": recall,
        "mean prompt at 2000, characters / 4": round(mean(sizes)),
        "mean summary at 2000": round(mean(summaries)),
        "full history, characters / 4": round(mean(full)),
    }
