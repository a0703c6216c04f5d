"""The many names that files give to a column or a role, and their ways of writing a date."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

_COLUMNS = {
    "role": "role authorrole authortype sendertype",
    "name": "name speaker author sender from authorname sendername user who",
    "content": "content text body message messagetext comment utterance",
    "created_at": "createdat timestamp datetime sentat created date",
    "time": "time",
    "id": "id",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
}
_ROLES = {
    "user": "user human customer client enduser requester visitor caller",
    "assistant": "assistant ai agent bot support operator staff admin model supportagent",
    "system": "system developer",
    "tool": "tool",
}
_FIELD_OF = {
    name: (field, rank)
    for field, names in _COLUMNS.items()
    for rank, name in enumerate(names.split())
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d{2,4}\b")


def plain(name: str) -> str:
    """One spelling for a name, whatever its spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", plain(name)).casefold()


@lru_cache(maxsize=256)
def column(name: str) -> tuple[str, int] | None:
    """The field that a column holds, and how loose a name for it this is."""
    return _FIELD_OF.get(_bare(re.sub(r"\([^()]*\)", "", name[:100])))


def role_for(name: str) -> str | None:
    return _ROLE_OF.get(_bare(name))


def shows_day_first(value: object) -> bool | None:
    """Whether this date, by itself, shows that its file puts the day before the month."""
    match = _NUMERIC_DATE.match(str(value))
    if not match or max(int(match[1]), int(match[3])) <= 12:
        return None
    return int(match[1]) > 12


def to_timestamp(value: object, day_first: bool | None) -> str:
    """An ISO timestamp. Raises ValueError with the cause."""
    text = str(value).strip()[:100]
    if re.fullmatch(r"\d{10}(\d{3})?(\.\d+)?", text):
        seconds = float(text)
        return datetime.fromtimestamp(
            seconds / 1000 if seconds > 1e11 else seconds, UTC
        ).isoformat()
    numeric = _NUMERIC_DATE.match(text)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise ValueError(f"{text} could be day or month first; pass --day-first or --month-first")
    if numeric and shows_day_first(text) not in (None, day_first):
        raise ValueError(f"{text} has its day and month the other way round from the rest")
    try:
        # A part that the text lacks is taken from the default, so two defaults bring it to light.
        one, other = (
            parser.parse(
                text, default=default, dayfirst=bool(numeric and day_first), tzinfos=_no_names
            )
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if one == other:
            return one.isoformat()
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{text} is not a whole date; write it like 2026-03-14 09:30")


def _no_names(name: str | None, offset: int | None) -> int | None:
    """A zone given only by name, such as CST, is ambiguous: keep the clock time as it is."""
    return offset
