"""Finds the rows of a file: one dictionary for each message, with the line that it starts on."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from longthread.cli.formats.fields import column, plain, role_for
from longthread.errors import InputError
from longthread.runtime import limits

Row = tuple[int, dict[str, Any]]

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_GAP = re.compile(r"\s*")
_LIST = re.compile(r'"messages"\s*:\s*\[', re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")  # from a terminal's log
_SPOKEN = re.compile(
    r"(?:\[(?P<at>\d[^\]]{4,40})\] ?|(?P<bare>\d{4}-\d\d-\d\d[ T][\d:]{5,8}) (?:- )?)?"
    r"(?P<speaker>[^\W\d_][^\s:：,;!?\"{}=]{0,30}(?:\s[^\s:：,;!?\"{}=]{1,30}){0,3}?)\s{0,3}"
    r"(?::(?!//|\d\d\b)|：)(?P<text>.*)"
)


def problem(line: int, cause: str) -> InputError:
    return InputError(f"Line {line}: {cause}. Nothing was imported.")


def _values(text: str, at: int, *, in_list: bool) -> Iterator[tuple[int, int, Any]]:
    """Each JSON value from offset `at`, with its line and offset."""
    decoder, line, counted = json.JSONDecoder(), 1, 0
    while True:
        gap = _GAP.match(text, at)
        at = gap.end() if gap else at
        if at == len(text) or (in_list and text[at] == "]"):
            return
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise problem(error.lineno, f"this is not JSON ({error.msg})") from None
        except (RecursionError, ValueError):
            raise problem(line, "the JSON is nested too deeply, or has too long a number") from None
        yield line, at, value
        at = (
            text.index(",", end) + 1 if in_list and re.match(r"\s*,", text[end : end + 99]) else end
        )


def from_json(text: str) -> Iterator[Row]:
    """A list of messages, an object with `messages`, or one message on each line."""
    found = list(_values(text, 0, in_list=False))
    _, at, first = found[0]
    keys = {key.lower(): value for key, value in first.items()} if isinstance(first, dict) else {}
    inner = first if isinstance(first, list) else keys.get("messages")
    if isinstance(inner, list):
        if len(found) > 1:
            raise problem(found[1][0], "a second conversation starts here; import one at a time")
        starts = [at + 1] if inner is first else [m.end() for m in _LIST.finditer(text)][:10]
        lists = (list(_values(text, start, in_list=True)) for start in starts)
        same = (items for items in lists if [value for _, _, value in items] == inner)
        found = next(same, [(found[0][0], at, value) for value in inner])
    for line, _, value in found:
        if not isinstance(value, dict):
            raise problem(
                line, 'a message must be an object, like {"role": "user", "content": "Hi"}'
            )
        yield line, _by_column(line, list(value.items()))


def _by_column(line: int, cells: list[tuple[str, Any]]) -> dict[str, Any]:
    """Where two columns could hold a field, the one with the more exact name does."""
    row: dict[str, Any] = {}
    ranks: dict[str, int] = {}
    for name, value in cells:
        if known := column(name):
            field, rank = known
            if ranks.get(field) == rank:
                raise problem(line, f"two columns are called {name.strip()}")
            if rank < ranks.get(field, 99):
                row[field], ranks[field] = value, rank
    if "time" in row and (time := row.pop("time")):
        day = str(row.get("created_at") or "")
        row["created_at"] = day if ":" in day else f"{day} {time}".strip()
    return row


def find_header(lines: list[str]) -> tuple[int, str] | None:
    """The index and separator of a CSV header, below any title lines."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            fields = {known[0] for cell in line[:5000].split(separator) if (known := column(cell))}
            if "content" in fields and fields & {"role", "name"}:
                return number, separator
    return None


def from_csv(lines: list[str], header_at: int, separator: str) -> Iterator[Row]:
    csv.field_size_limit(limits.IMPORT_BYTES)
    text = io.StringIO("\n".join(lines[header_at:]))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_at + 1
    try:
        header = next(reader)
        _by_column(line, [(name, "") for name in header])
        line = header_at + reader.line_num + 1
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise problem(
                    line, f"there are more cells than columns; quote text with {separator!r}"
                )
            if any(cells) and cells != [name.strip() for name in header]:
                row = _by_column(line, list(zip(header, cells, strict=False)))
                row.pop("id", None)  # more often the ticket's than the message's
                yield line, row
            line = header_at + reader.line_num + 1
    except csv.Error as error:
        raise problem(line, f"this is not CSV ({error})") from None


def from_dialogue(lines: list[str], named: Collection[str]) -> Iterator[Row]:
    """`Name: text`. A line that is indented, or names no speaker, continues the message above."""
    lines = [_COLOUR.sub("", line) for line in lines]
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    matches = [_SPOKEN.fullmatch(line[indent:].rstrip()) for line in lines]
    first_seen: dict[str, int] = {}
    for number, match in enumerate(matches, 1):
        if match:
            first_seen.setdefault(plain(match["speaker"]).casefold(), number)
    speakers = {name for name in first_seen if name in named or role_for(name)}
    roles = {role_for(name) for name in speakers} & {"user", "assistant"}
    strangers = [name for name in first_seen if name not in speakers]
    if len(named) < 2:
        if strangers and len(strangers) + len(roles) + len(named) > 2:
            counts = [plain(match["speaker"]).casefold() for match in matches if match]
            rarest = min(strangers[:100], key=counts.count)
            raise problem(
                first_seen[rarest],
                f'"{rarest}" could be a speaker or part of the text; indent the line, or name '
                "the speakers with --user and --agent",
            )
        speakers.update(strangers)
    rows: list[tuple[int, re.Match[str], list[str]]] = []
    titles = 0  # a line with a colon could be a message, so it is never skipped as a title
    for number, (line, match) in enumerate(zip(lines, matches, strict=True), 1):
        if match and plain(match["speaker"]).casefold() in speakers:
            rows.append((number, match, [match["text"]]))
        elif rows:
            rows[-1][2].append(line.rstrip())
        elif line.strip() and ((titles := titles + 1) > 3 or re.search(r":\s|：", line)):
            raise problem(number, "expected JSON, CSV with role and content columns, or Name: text")
    for number, match, text in rows:
        said = {"name": match["speaker"], "content": "\n".join(text).strip()}
        yield number, {**said, "created_at": match["at"] or match["bare"]}
