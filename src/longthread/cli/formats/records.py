"""Messages with named fields, from JSON or CSV: what each field is, and which belong together."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from longthread.cli.formats.fields import bare, column, key_of, role_for, truth
from longthread.cli.formats.rows import NOTES, NOTICES, Conversation, Hints, Place, Row, quoted

_DATE = re.compile(r"(?:\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?([/.-])\d\d?\1\d{4}|\d\d?/\d\d?/\d\d)(?!\d)")
_LOOKS_LIKE = {
    "conversation": re.compile(
        r".*(?:ticket|conversation|convo|thread|session|chat|dialog|case).{0,3}(?:id|num\w*|no|key)"
    ),
    "public": re.compile(r"(?:is|message|comment)?(?:internal|private|public|visib)(?!.*id$).*"),
}
_NOTE = re.compile("note$|whisper$|(?:internal|private)(?:note|comment|message|reply)?$")
_NOTICE_KINDS = {"event", "activity", "notice", "notification", "service", "systemmessage"}
_SIDES = dict.fromkeys(["inbound", "incoming", "in", "received"], "user")
_SIDES |= dict.fromkeys(["outbound", "outgoing", "out", "sent"], "assistant")
_EXTRA = ("id", "tool_calls", "tool_call_id")


class Record(NamedTuple):
    place: Place
    fields: dict[str, Any]


def _is_date(name: str, value: object) -> bool:
    text = str(value)[:60] if isinstance(value, str | int | float) else ""
    is_named_so = re.search(r"time|date|stamp|(?:ed|sent)(?:at|on)$", name)
    return bool(_DATE.match(text) or (is_named_so and re.search(r"\b(?:1\d{9}|20\d\d\b)", text)))


def _check_others(place: Place, fields: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    """A field that we do not know may be left out, unless it seems to be one that is missing."""
    for name, value in others.items():
        meant = [field for field, form in _LOOKS_LIKE.items() if form.fullmatch(bare(name[:100]))]
        meant += ["created_at"] * _is_date(bare(name[:100]), value)
        for field in meant:
            if field not in fields and not (field == "public" and "private" in fields):
                known = field.replace("conversation", "conversation_id")
                cause = f"the field {quoted(name)} is not understood; call it {known}, or remove it"
                raise place.problem(cause)
    for what, any_of in [
        ("content", {"content", "tool_calls"}),
        ("role or speaker", {"role", "name", "name_id", "inbound", "direction", "kind"}),
    ]:
        if any_of.isdisjoint(fields):
            among = ", ".join(map(quoted, list(others)[:8]))
            raise place.problem(
                f"the message has no {what}" + f"; not understood: {among}" * bool(among)
            )


def record(place: Place, cells: Iterable[tuple[str, Any]]) -> Record:
    """Where two columns could hold a field, the one with the more exact name does."""
    fields: dict[str, Any] = {}
    ranks: dict[str, int] = {}
    others, implied = {}, {}
    for name, value in cells:
        if value is None:
            continue
        if not (known := column(name)):
            others[name] = value
            continue
        field, rank = known
        if field == "name" and isinstance(value, dict):
            inner = {known[0]: v for k, v in value.items() if (known := column(k)) and v}
            implied["role"] = inner.get("role") or role_for(str(inner.get("kind")))
            value = inner.get("name") or inner.get("id") or ""
        elif field == "name" and isinstance(value, str) and role_for(value):
            implied["side"] = value
        if ranks.get(field) == rank:
            raise place.problem(f"two columns are called {name.strip()}")
        if rank < ranks.get(field, 999):
            fields[field], ranks[field] = value, rank
    if role := implied.get("role") or (
        implied.get("side") != fields.get("name") and implied.get("side")
    ):
        fields.setdefault("role", role)
    if time := fields.pop("time", None):
        day = str(fields.get("created_at") or "")
        fields["created_at"] = day if ":" in day else f"{day} {time}".strip()
    _check_others(place, fields, others)
    return Record(place, fields)


def _text(record: Record, field: str) -> str:
    if isinstance(value := record.fields.get(field, ""), dict | list):
        raise record.place.problem(f"{field} must be text")
    # A spreadsheet writes the id 12 as 12.0 in a column that has gaps.
    return re.sub(r"^(\d+)[.,]0$", r"\1", str(value).strip())


def _flag(record: Record, field: str) -> bool | None:
    if field not in record.fields or (field == "private" and not _text(record, field)):
        return None
    text = _text(record, field).casefold()
    is_public = {"public": True, "external": True, "private": False, "internal": False}.get(text)
    value = truth(text) if is_public is None else is_public == (field == "public")
    if value is None:
        cause = f"{quoted(record.fields[field])} does not say whether the message is {field}"
        raise record.place.problem(f"{cause}; write true or false")
    return value


def _add(chat: Conversation, record: Record) -> None:
    place, fields = record
    kind, role = bare(_text(record, "kind")[:100]), _text(record, "role")
    is_note = _NOTE.match(kind) or _NOTE.match(bare(role[:100]))
    if is_note or _flag(record, "private") or _flag(record, "public") is False:
        return chat.skip(NOTES)
    if kind in _NOTICE_KINDS:
        return chat.skip(NOTICES)
    if not role and (inbound := _flag(record, "inbound")) is not None:
        role = "user" if inbound else "assistant"
    direction = _text(record, "direction")
    role = (
        role or _SIDES.get(bare(direction[:100]) or kind) or (role_for(kind) and kind) or direction
    )
    name = _text(record, "name") or _text(record, "name_id") * (
        not role or "inbound" in fields or "direction" in fields
    )
    extra = {key: fields[key] for key in _EXTRA if fields.get(key)}
    at = _text(record, "created_at")
    chat.rows.append(Row(place, fields.get("content", ""), name, role, at, extra))


def _by_replies(records: list[Record]) -> list[str]:
    """The post that each one answers in the end."""
    parents = {_text(r, "post"): _text(r, "answers") for r in records}
    roots: dict[str, str] = {}
    for post in parents:
        path: dict[str, None] = {}
        while post not in roots and post not in path and parents.get(post):
            path[post], post = None, parents[post]
        roots |= dict.fromkeys([*path, post], roots.get(post, post))
    return [roots[_text(record, "post")] for record in records]


def _check_is_one(records: list[Record], hints: Hints) -> None:
    """Rows with nothing to group them by may still show that they are several conversations."""
    named, first = {key_of(name) for name in hints.user}, dict[str, str]()
    for each in records:
        is_users = _flag(each, "inbound") or role_for(_text(each, "role")) == "user"
        subject = re.sub(r"^(?:(?:re|fwd?|aw): ?)+", "", key_of(_text(each, "title")))
        customer = _text(each, "name_id") if is_users else ""
        for what, value in ("subject", subject), ("customer", customer):
            if value and value not in named and first.setdefault(what, value) != value:
                raise each.place.problem(
                    f"the {what} {quoted(value)} looks like the start of another conversation; "
                    "add a conversation_id column"
                )


def conversations(records: list[Record], hints: Hints) -> list[Conversation]:
    is_grouped = True
    if any("conversation" in each.fields for each in records):
        keys = [_text(each, "conversation") for each in records]
        if "" in keys and len(set(keys)) > 2:
            raise records[keys.index("")].place.problem("the message has no conversation or ticket")
        keys = keys if all(keys) else [max(keys)] * len(keys)
    elif any("answers" in each.fields for each in records):
        keys = _by_replies(records)
    else:
        _check_is_one(records, hints)
        keys, is_grouped = [""] * len(records), False
    found: dict[str, Conversation] = {}
    for key, each in zip(keys, records, strict=True):
        if key not in found:
            found[key] = Conversation(key, order="by_date" if is_grouped else "either_way")
        found[key].title = found[key].title or _text(each, "title")
        _add(found[key], each)
    return [*found.values()]


def one(records: Iterable[Record], chat: Conversation) -> Conversation:
    """Of records that their file has already put together."""
    for each in records:
        _add(chat, each)
    return chat
