"""Runs the benchmarks that are named, prints each result, and saves it in bench/results."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from bench import (
    across,
    answers,
    cost,
    desk,
    evidence,
    exports,
    fit,
    forgetting,
    interfaces,
    latency,
    load,
    plots,
    scale,
    talk,
    tokens,
    triggers,
    waits,
)
from bench.cache import AnswerCache
from longthread.context import EMBEDDED_MODEL
from longthread.models import chat

RESULTS = Path(__file__).parent / "results"
COMPARED = ["Longthread", "SummarizationMiddleware", "LangMem"]
QUICK = [
    "evidence",
    "cost",
    "latency",
    "waits",
    "triggers",
    "scale",
    "million",
    "interfaces",
    "imports",
]


def _model(name: str) -> BaseChatModel:
    cache = AnswerCache(RESULTS / "answers" / re.sub(r"[:/]", "-", name))
    return chat.load(name).model_copy(update={"cache": cache})


BENCHMARKS = {
    "evidence": lambda o: evidence.measure(o.data),
    "across": lambda o: across.evidence(o.data),
    "many-threads": lambda o: across.speed(o.data),
    "fit": lambda o: fit.measure(o.data),
    "forgetting": lambda o: forgetting.measure(o.data),
    "tokens": lambda o: tokens.measure(o.data),
    "cost": lambda o: cost.measure(o.data),
    "latency": lambda o: latency.measure(o.data),
    "triggers": lambda o: triggers.measure(o.data),
    "scale": lambda o: scale.measure(o.data, RESULTS / "home"),
    "million": lambda o: scale.million(o.data),
    "transcript": lambda o: scale.transcript(o.data),
    "waits": lambda o: waits.measure(o.data),
    "interfaces": lambda o: interfaces.measure(RESULTS / "home"),
    "imports": lambda o: interfaces.imports(o.data),
    "exports": lambda o: exports.measure(o.data),
    "answers": lambda o: answers.measure(
        o.data,
        RESULTS,
        _model(o.model),
        o.systems or [*COMPARED, answers.RETRIEVAL],
        o.budget,
        answers.Sample(o.set, o.chats, o.messages or None, o.questions),
    ),
    "desk": lambda o: desk.measure(
        o.data, _model(o.model), o.systems or COMPARED, o.tickets, o.bookings
    ),
    "talk": lambda o: talk.measure(_model(o.model), o.half),
    "load": lambda o: load.measure(o.conversations, o.turns, o.flaky),
}


def _brief(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: _brief(inner) for k, inner in value.items() if k != "transcript"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=QUICK, help=f"any of {', '.join(BENCHMARKS)}")
    add("--data", type=Path, required=True, help="the folder of public conversations")
    add("--model", default=EMBEDDED_MODEL, help="provider:model, for answers, desk and talk")
    add("--systems", nargs="+", choices=answers.SYSTEMS, help="for answers and desk")
    add("--set", choices=["locomo", "beam"], default="locomo", help="for answers")
    add("--chats", type=int, default=1, help="for answers")
    add("--budget", type=int, default=1000, help="for answers")
    add("--messages", type=int, default=100, help="for answers: of each chat, or 0 for all")
    add("--questions", type=int, default=30, help="for answers: about each chat")
    add("--tickets", type=int, default=1, help="for desk: groups of four airline tickets")
    add("--bookings", type=int, default=2, help="for desk: groups of four bookings")
    add("--half", choices=talk.HALVES, default="tuning", help="for talk")
    add("--conversations", type=int, default=100, help="for load")
    add("--turns", type=int, default=10, help="for load")
    add("--flaky", action="store_true", help="for load: the model fails a tenth of its calls")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if "desk" in options.names and answers.RETRIEVAL in (options.systems or []):
        parser.error("desk compares summaries, and retrieval keeps none")
    RESULTS.mkdir(exist_ok=True)
    for name in options.names:
        result = BENCHMARKS[name](options)
        (RESULTS / f"{name}.json").write_text(json.dumps(result))
        print(name, json.dumps(_brief(result), indent=1), flush=True)
        if name == "cost":
            plots.cost(result, RESULTS / "cost.png")


if __name__ == "__main__":
    main()
