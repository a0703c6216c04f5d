"""Everything that the command prints. Control characters stop here."""

import json as json_module
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str) -> str:
    return _CONTROL.sub("�", text.replace("\r\n", "\n"))


def line(text: str) -> None:
    print(safe(text), flush=True)


def warn(text: str) -> None:
    print(safe(text), file=sys.stderr, flush=True)


def note(text: str) -> None:
    """A quiet line, which stays out of a pipe."""
    dim, plain = ("\x1b[2m", "\x1b[0m") if sys.stderr.isatty() else ("", "")
    print(f"{dim}{safe(text)}{plain}", file=sys.stderr, flush=True)


def json(value: object, indent: int | None = 2) -> None:
    text = json_module.dumps(value, ensure_ascii=False, indent=indent)
    print(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def rendered(text: str) -> Any:
    from rich.markdown import Markdown

    # A link shows its address: hidden behind its label, it could lead anywhere.
    document = Markdown(safe(text), hyperlinks=False)
    for token in document.parsed:
        for child in token.children or []:
            child.content = safe(child.content)  # Markdown decodes &#x202e; and the like
    return document


def markdown(text: str) -> None:
    if not sys.stdout.isatty():
        return line(text.rstrip())
    from rich.console import Console

    Console(file=sys.__stdout__).print(rendered(text))


def show(value: Any, as_json: bool, rows: Callable[[Any], Iterable[str]]) -> None:
    if as_json:
        return json(value)
    for row in rows(value):
        line(row)


def thread_rows(threads: list[dict[str, str]]) -> Iterator[str]:
    for thread in threads:
        when = thread["updated_at"][:16].replace("T", " ")
        yield f"{thread['thread_id']}  {when}  {thread['title']}"


def transcript_rows(entries: list[dict[str, Any]]) -> Iterator[str]:
    for entry in entries:
        speaker = f"{entry['name']} ({entry['role']})" if entry.get("name") else entry["role"]
        yield f"[t{entry['turn']}] {speaker}: " + entry["text"].replace("\n", "\n    ")


def audit_rows(entries: list[dict[str, Any]]) -> Iterator[str]:
    for entry in entries:
        if entry["by"] == "person":
            yield "Edited by a person"
        else:
            decision = entry["review"].get("decision")
            yield (
                f"Summary {entry['number']}, to turn {entry['through_turn']}: {entry['trigger']}, "
                f"{entry['model']}, {entry['input_tokens']} + {entry['output_tokens']} tokens"
                + (f", review: {decision}" if decision else "")
            )
        yield from (f"  {row}" for row in entry["difference"])
        yield from (f"  ! {repair}" for repair in entry.get("repairs", []))


def usage_rows(usage: dict[str, Any]) -> Iterator[str]:
    yield f"\n{'This thread':<14}{'calls':>7}{'input':>12}{'of it cached':>14}{'output':>10}"
    parts = {"replies": usage["replies"], "summaries": usage["summaries"]}
    parts["total"] = {key: sum(part[key] for part in parts.values()) for key in usage["replies"]}
    for name, used in parts.items():
        yield f"{name:<14}" + "{calls:>7,}{input:>12,}{cached:>14,}{output:>10,}".format(**used)
    yield f"Sending its whole history each time would have taken {usage['whole_history']:,} input."
