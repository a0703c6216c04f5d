"""Runs the benchmarks that are named, prints each result, and saves it in bench/results."""

import argparse
import json
import re
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from bench import (
    answers,
    cost,
    desk,
    evidence,
    fit,
    interfaces,
    latency,
    load,
    plots,
    scale,
    tickets,
    tokens,
    triggers,
)
from bench.cache import AnswerCache
from bench.peers import PEERS
from longthread.context import EMBEDDED_MODEL
from longthread.models import chat

RESULTS = Path(__file__).parent / "results"
QUICK = ["evidence", "cost", "latency", "triggers", "scale", "interfaces", "imports"]


def _model(name: str) -> BaseChatModel:
    cache = AnswerCache(RESULTS / "answers" / re.sub(r"[:/]", "-", name))
    return chat.load(name).model_copy(update={"cache": cache})


BENCHMARKS = {
    "evidence": lambda o: evidence.measure(o.data),
    "fit": lambda o: fit.measure(o.data),
    "tokens": lambda o: tokens.measure(o.data),
    "cost": lambda o: cost.measure(o.data),
    "latency": lambda o: latency.measure(o.data),
    "triggers": lambda o: triggers.measure(o.data),
    "scale": lambda o: scale.measure(o.data, RESULTS / "home"),
    "interfaces": lambda o: interfaces.measure(RESULTS / "home"),
    "imports": lambda o: interfaces.imports(o.data),
    "answers": lambda o: answers.measure(
        o.data, _model(o.model), o.systems, o.budget, o.messages, o.questions
    ),
    "desk": lambda o: desk.measure(o.data, _model(o.model), o.systems, o.tickets, o.bookings),
    "tickets": lambda o: tickets.measure(o.data, o.url),
    "load": lambda o: load.measure(o.conversations, o.turns, bare_turns=5),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=QUICK, help=f"any of {', '.join(BENCHMARKS)}")
    add("--data", type=Path, required=True, help="the folder of public conversations")
    add("--model", default=EMBEDDED_MODEL, help="provider:model, for answers and desk")
    compared = ["Longthread", "SummarizationMiddleware", "LangMem"]
    add("--systems", nargs="+", choices=["Longthread", *PEERS], default=compared)
    add("--budget", type=int, default=1000, help="for answers")
    add("--messages", type=int, default=200, help="for answers: how much of the first chat")
    add("--questions", type=int, default=60, help="for answers")
    add("--tickets", type=int, default=1, help="for desk: groups of four airline tickets")
    add("--bookings", type=int, default=2, help="for desk: groups of four bookings")
    add("--url", help="for tickets: the address that `make dev` printed")
    add("--conversations", type=int, default=100, help="for load")
    add("--turns", type=int, default=50, help="for load")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if "tickets" in options.names and not options.url:
        parser.error("tickets needs --url")
    RESULTS.mkdir(exist_ok=True)
    for name in options.names:
        result = BENCHMARKS[name](options)
        (RESULTS / f"{name}.json").write_text(json.dumps(result))
        print(name, json.dumps(result, indent=1), flush=True)
        if name == "cost":
            plots.cost(result, RESULTS / "cost.png")


if __name__ == "__main__":
    main()
