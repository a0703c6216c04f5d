"""WhatsApp's "Export chat". Each message starts with a stamp, in the phone's own locale."""

import re
from pathlib import PurePosixPath

from longthread.cli.formats import lines
from longthread.cli.formats.fields import key_of
from longthread.cli.formats.rows import DELETED, NOTICES, Conversation, Place, Source

_MARK = "\u200e"
_SPOKEN = re.compile(r"(?P<name>.{1,100}?)(?::(?:\s|$)|：)(?P<text>.*)")
_EDITED = re.compile(rf"(?<=\S)\s?(?:{_MARK}<[^<>:]{{5,60}}>|<This message was edited>)$")
# Android sets these apart by nothing but their words.
_DELETED = re.compile(
    r"(?:This message was deleted|You deleted this message|Se eliminó este mensaje"
    r"|Eliminaste este mensaje|Mensagem apagada|Esta mensagem foi apagada|Você apagou esta mensagem"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht|Ce message a été supprimé"
    r"|Vous avez supprimé ce message|Questo messaggio è stato eliminato"
    r"|Pesan ini (?:telah )?dihapus)\.?"
)
_NOTICE = re.compile(
    r"Messages (?:and calls|to this \w+(?: and calls)?) are (?:now secured with )?end-to-end encr"
    r"|Your security code with .{1,80} changed|(?:null|Missed (?:group )?(?:voice|video) call)$"
    r"|Waiting for this message|(?:Voice|Video) call[.,] (?:\d|No answer)"
)


def fits(source: Source) -> bool:
    """`[2026-03-14 09:30] Name: text` could be from anywhere, and is left to `dialogue`."""
    opening = [line.strip() for line in source.text[:5000].split("\n") if line.strip()][:4]
    stamp = next(filter(None, (lines.stamp_of(lines.seen(line)) for line in opening)), None)
    if not stamp or not stamp.is_whole:
        return False
    if "WhatsApp" in source.path or source.path.endswith("_chat.txt") or _MARK in source.text:
        return True
    is_iso = re.match(r"\d{4}-\d\d-\d\d[ T]", stamp.at)
    has_seconds = re.search(r"\d[:.]\d\d[:.]\d\d\D*$", stamp.at)
    return "WhatsApp" in opening[0] or bool(not is_iso and (stamp.form == "-" or has_seconds))


def _speaker(rest: str) -> re.Match[str] | None:
    """A colon inside quotes is part of a notice, such as one of the group's new name."""
    if not (match := _SPOKEN.match(rest)):
        return None
    is_open = len(re.findall('["“”„«»]', match["name"])) % 2 and re.search(' ["“„«]', match["name"])
    return None if is_open else match


def _add(chat: Conversation, place: Place, stamp: lines.Stamp, more: list[str], raw: str) -> None:
    if not (spoken := _speaker(stamp.rest)):
        return chat.skip(NOTICES)
    text = "\n".join([spoken["text"], *more]).rstrip()
    text = text[:-80] + _EDITED.sub("", text[-80:])
    own_words, text = text.startswith(_MARK), text.replace(_MARK, "")
    if _DELETED.fullmatch(text):
        return chat.skip(DELETED)
    # iOS marks the whole line of an attachment. A place has a link, and a poll its options.
    is_sent = raw.startswith(_MARK) or re.search(r"^<.+>|omitted$|https://|\n", text)
    if _NOTICE.match(text) or (own_words and not is_sent):
        return chat.skip(NOTICES)
    if own_words and not re.search(r"[<\n]|https://", text):
        text = f"[{text}]"
    chat.say(place, text, name=spoken["name"], at=stamp.at)


def read(source: Source) -> Conversation:
    raw = lines.split(source.text)
    shown = [*map(lines.seen, raw)]
    stamps = [stamp if stamp and stamp.is_whole else None for stamp in map(lines.stamp_of, shown)]
    first = next(filter(None, stamps), lines.Stamp("", "", ""))

    def is_native(stamp: lines.Stamp) -> bool:
        clock_first = {bool(re.match(r"\d\d?:", each.at)) for each in (stamp, first)}
        return stamp.form == first.form and len(clock_first) == 1

    heard = (_speaker(stamp.rest) for stamp in stamps if stamp and is_native(stamp))
    speakers = {key_of(spoken["name"]) for spoken in heard if spoken}
    names = (PurePosixPath(part).stem for part in source.path.split("/"))
    chat = Conversation(title=next((n for n in names if "WhatsApp" in n), ""), open_cast=True)
    messages: list[tuple[int, lines.Stamp, list[str]]] = []
    pasted = False  # messages that are copied into a message come with stamps of their own
    for n, (line, stamp) in enumerate(zip(shown, stamps, strict=True)):
        spoken = _speaker(stamp.rest) if stamp else None
        known = spoken and key_of(spoken["name"]) in speakers
        if stamp and (is_native(stamp) or (known and not pasted)):
            messages.append((n, stamp, []))
            pasted = bool(spoken and lines.stamp_of(spoken["text"]))
        elif not pasted and lines.looks_spoken(line, speakers) and re.search(r"\d", line[:20]):
            raise source.problem(n + 1, lines.unclear(line))
        elif messages:
            if what := lines.heading(line, before_message=False):
                raise source.problem(n + 1, lines.unclear(line, what))
            messages[-1][2].append(line)
        elif re.search(r":\s", line):
            raise source.problem(n + 1, lines.unclear(line))
        elif line:
            chat.skip("title lines")
    for n, stamp, more in messages:
        _add(chat, Place(source, n + 1), stamp, more, raw[n])
    return chat
