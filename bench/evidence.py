"""How often all of a question's evidence is in the prompt, word for word."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from bench import fit
from bench.ours import Longthread, filler
from bench.probes import Probe, cases
from bench.search import Search
from longthread.memory.recall import ranking
from longthread.memory.text.tokens import count_messages

BUDGETS = (1000, 2000, 4000)
SEARCHES = ("vector search", "hybrid search", "hybrid with neighbours", "user lines only")
_LARGER = (3000, 6000, 8000)  # for the searches, to find where they catch up


@cache
def measure(folder: Path, budgets: tuple[int, ...] = BUDGETS) -> dict[str, Any]:
    hits: dict[tuple[str, str, int], list[bool]] = defaultdict(list)
    sizes: dict[tuple[str, int], list[int]] = defaultdict(list)

    def score(system: str, budget: int, probe: Probe, prompt: str) -> None:
        met = probe.is_met(prompt)
        for row in {probe.group, f"{probe.group}: {probe.kind}".removesuffix(": all")}:
            hits[row, system, budget].append(met)

    for case in cases(folder):
        search, ours = Search(case.messages), Longthread(filler(), max(budgets))
        ours.replay(case.messages)
        for budget in budgets:
            ours.set_budget(budget, summary=budget // 5)
            for probe in case.probes:
                with patch.dict(ranking.WEIGHTS, fit.held_out(folder, case.chat)):
                    prompt = ours.prompt(probe.question)
                score("Longthread", budget, probe, "\n".join(message.text for message in prompt))
                sizes[probe.group, budget].append(count_messages(prompt))
        for probe in case.probes:
            for system, order in search.rankings(probe.question).items():
                for budget in sorted({*budgets, *_LARGER}):
                    score(system, budget, probe, search.retrieve(order, budget))

    table: dict[str, Any] = {}
    for (row, system, budget), met in sorted(hits.items()):
        table.setdefault(row, {"questions": len(met)}).setdefault(system, {})[budget] = round(
            100 * mean(met), 1
        )
    for (row, budget), found in sizes.items():
        table[row].setdefault("our mean prompt", {})[budget] = round(mean(found))
    return table
