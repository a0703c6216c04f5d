"""Fits the ranker's weights, and writes them where the product reads them."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.probes import Case, Probe, cases, flat
from bench.search import embed
from longthread.memory.recall import ranking
from longthread.memory.recall.index import Index
from longthread.memory.recall.inputs import inputs
from longthread.memory.recall.pieces import pieces
from longthread.memory.recall.query import to_query
from longthread.memory.text.messages import to_lines

# How much each data set counts, whatever its size. Another chat's questions are taken to need no
# line, and so are a chat's own turns, which were answered without any being marked.
SHARES = {
    "LoCoMo": 3,
    "BEAM": 1,
    "BEAM-1M": 0.25,
    "Replies": 0.2,
    "Preferences": 0.2,
    "Unrelated": 1,
    "LoCoMo turns": 3,
    "BEAM turns": 0.6,
}
_PENALTY = 0.003
_RIVALS, _SAMPLED = 80, 120  # wrong lines for each question: the best matching, and any others


@dataclass(frozen=True)
class Example:
    chat: str
    group: str
    names: list[str]
    inputs: Any  # with and without embeddings, a row for each line; the last stands for none
    wanted: Any
    stands_for: Any  # how many lines each row represents


def _example(case: Case, probe: Probe, index: Index, dice: np.random.Generator) -> Example | None:
    today = date.fromisoformat(index.lines[-1].day)
    query = to_query(probe.question, [m.text for m in case.messages[: probe.at][-2:]], embed, today)
    if query is None:
        return None
    count, wanted = len(index.lines), np.zeros(len(index.lines))
    for message, quote in probe.quotes:
        own = [n for n, line in enumerate(index.lines) if line.id == message]
        whole = [n for n in own if flat(quote) in flat(index.lines[n].text)][:1]
        wanted[
            whole or [n for n in own if flat(index.lines[n].text)[:25] in flat(quote)] or own
        ] = 1
    found = [inputs(index, asked) for asked in (query, replace(query, vector=None))]
    rivals = wanted > 0
    for each in found:
        order = each["match_rank"] + each["lopsided_rank_in_side"] * 3 - each["meaning"] / 99
        rivals[np.argsort(order)[:_RIVALS]] = True
    rivals |= (index.features["side"] == 0) & (found[0]["lopsided"] > 0.5) & (count < 5000)
    chance = min(1, _SAMPLED / max((~rivals).sum(), 1))
    rows = np.flatnonzero(rivals | (dice.random(count) < chance))
    table = np.zeros((2, len(rows) + 1, len(found[0])), np.float32)
    for n, each in enumerate(found):
        table[n, :-1] = np.array([np.broadcast_to(x, count)[rows] for x in each.values()]).T
    wanted = np.append(wanted[rows], not wanted.any())
    stands_for = np.append(np.where(rivals[rows], 1, 1 / chance), 1)
    return Example(case.chat, probe.group, [*found[0]], table, wanted / wanted.sum(), stands_for)


def examples(all_cases: Sequence[Case]) -> Iterator[Example]:
    dice = np.random.default_rng(0)
    for case in all_cases:
        index = Index.of(pieces(to_lines(case.messages, 0)), embed)
        foreign = "BEAM" if case.probes[0].group == "LoCoMo" else "LoCoMo"
        others = [p for other in all_cases for p in other.probes if p.group == foreign]
        unrelated = random.Random(case.chat).sample(others, 10)
        asked = [(index, probe) for probe in case.probes]
        asked += [(index, Probe("Unrelated", "", probe.question, [])) for probe in unrelated]
        if (group := case.probes[0].group) in ("LoCoMo", "BEAM"):
            most = len(case.messages) * 3 // 4
            before = Index.of(pieces(to_lines(case.messages[:most], 0)), embed)
            turns = [(n, m.text) for n, m in enumerate(case.messages) if m.type == "human"]
            count = 60 if group == "LoCoMo" else 15
            asked += [
                (before, Probe(f"{group} turns", "", t, [], n)) for n, t in turns if n >= most
            ][:count]
        yield from filter(None, (_example(case, probe, within, dice) for within, probe in asked))


def _solve(given: Sequence[Example], column: int, start: Any = None) -> Any:
    """Newton's method on the softmax's log loss, which has one minimum wherever it starts."""
    groups, sizes = Counter(e.group for e in given), [len(e.wanted) for e in given]
    starts = np.cumsum(sizes) - sizes
    x = np.concatenate([e.inputs[column] for e in given]).astype(float)
    wanted = np.concatenate([e.wanted for e in given])
    offset = np.log(np.concatenate([e.stands_for for e in given]))
    shares = np.array([SHARES[e.group] / groups[e.group] for e in given])
    each, weights = np.repeat(shares, sizes), np.array(start or [0.0] * x.shape[1])
    for _ in range(100):
        scores = x @ weights + offset
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
        chances = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        means = np.add.reduceat(x * chances[:, None], starts)
        slope = x.T @ (each * (chances - wanted)) + _PENALTY * weights
        curve = (x.T * each * chances) @ x - (means.T * shares) @ means
        step = np.linalg.solve(curve + _PENALTY * np.eye(len(weights)), slope)
        weights -= step / max(1, np.sqrt(step @ slope), np.abs(step).max())
        if np.abs(step).max() < 0.005:
            break
    return weights


def weights_from(given: Sequence[Example], near: Any = None) -> dict[str, list[float]]:
    starts = [near and [pair[column] for pair in near.values()] for column in (0, 1)]
    both = np.round([_solve(given, n, start) for n, start in enumerate(starts)], 2).T + 0.0
    return dict(zip(given[0].names, both.tolist(), strict=True))


@cache
def _examples_in(folder: Path) -> list[Example]:
    return list(examples(list(cases(folder))))


@cache
def held_out(folder: Path, chat: str) -> dict[str, list[float]]:
    """Weights that are fitted on every chat but this one."""
    others = [example for example in _examples_in(folder) if example.chat != chat]
    return weights_from(others, held_out(folder, "") if chat else None)


def measure(folder: Path) -> dict[str, list[float]]:
    weights = weights_from(_examples_in(folder))
    rows = ",\n".join(f"  {json.dumps(name)}: {pair}" for name, pair in weights.items())
    Path(ranking.__file__).with_name("weights.json").write_text(f"{{\n{rows}\n}}\n")
    ranking.WEIGHTS.update(weights)
    return weights
