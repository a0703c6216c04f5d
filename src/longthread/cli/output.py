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


def _by(who: str | None, when: str | None) -> str:
    name = "a person" if who in (None, "anonymous", "local") else who
    return f"by {name}" + (f" on {when[:16].replace('T', ' ')} UTC" if when else "")


def _audit_title(entry: dict[str, Any]) -> str:
    if entry["by"] == "person":
        did = f"Erased from {entry['count']} places" if "count" in entry else "Edited"
        turn = f", at turn {entry['turn']}" if entry.get("turn") else ""
        return f"{did} {_by(entry.get('who'), entry.get('created_at'))}{turn}"
    review, first, last = entry["review"], entry.get("from_turn"), entry["through_turn"]
    title = f"Summary {entry['number']}, to turn {last}" + (f" from turn {first}" if first else "")
    if decision := review.get("decision"):
        verbs = {"approve": "approved", "edit": "approved with changes", "reject": "REJECTED"}
        title += f", {verbs[decision]} {_by(review.get('by'), review.get('at'))}"
    used = f"{entry['input_tokens']} + {entry['output_tokens']} tokens"
    return f"{title}: {entry['trigger']}, {entry['model']}, {used}"


def audit_rows(entries: list[dict[str, Any]]) -> Iterator[str]:
    for entry in entries:
        yield _audit_title(entry)
        if entry.get("kind") == "rejection":
            yield f"  None of this was committed. {entry['review'].get('message', '')}".rstrip()
        yield from (f"  {row}" for row in entry["difference"])
        yield from (f"  ! {repair}" for repair in entry.get("repairs", []))


def usage_rows(usage: dict[str, Any]) -> Iterator[str]:
    yield f"\n{'This thread':<14}{'calls':>7}{'input':>12}{'of it cached':>14}{'output':>10}"
    parts = {"replies": usage["replies"], "summaries": usage["summaries"]}
    parts["total"] = {key: sum(part[key] for part in parts.values()) for key in usage["replies"]}
    for name, used in parts.items():
        yield f"{name:<14}" + "{calls:>7,}{input:>12,}{cached:>14,}{output:>10,}".format(**used)
    yield f"Sending its whole history each time would have taken {usage['whole_history']:,} input."
