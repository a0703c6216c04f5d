"""The many names that files give to a field, a role or a speaker."""

import re
import unicodedata
from functools import lru_cache

# Each list starts with the most exact name.
_COLUMNS = {
    "role": "role authorrole authortype sendertype senderrole speakerrole speakertype usertype"
    " fromtype actortype",
    "name": "name speaker author sender from authorname sendername speakername fromname username"
    " displayname sentby createdby user who participant actor authoremail senderemail fromemail",
    "name_id": "authorid senderid speakerid fromid userid actorid",
    "content": "content text body message messagetext messagebody messagecontent plainbody bodytext"
    " comment commentbody commenttext utterance msg value parts",
    "created_at": "createdat timestamp datetime sentat created date createtime createdtime"
    " createddate createdon datecreated messagetimestamp messagecreatedat commentcreatedat"
    " messagedate commentdate datesent sentdate senton sent postedat timestampms ts when updatedat",
    "time": "time",
    "id": "id",
    "tool_calls": "toolcalls",
    "tool_call_id": "toolcallid",
    "title": "title subject ticketsubject conversationtitle conversationname",
    "public": "public ispublic commentpublic publiccomment visibletocustomer visibility",
    "private": "private isprivate internal isinternal isnote internalnote isinternalnote"
    " privatenote isprivatenote",
    "inbound": "inbound isinbound incoming isincoming fromcustomer iscustomer isuser",
    "kind": "messagetype commenttype parttype type kind",
    "direction": "direction",
    "post": "tweetid messageid commentid",
    "answers": "inresponsetotweetid inresponseto",
    "conversation": " ".join(
        noun + suffix
        for nouns, suffixes in [
            ("ticket conversation conv case", "id number no nr key ref uuid _"),
            ("chat thread session dialog dialogue issue", "id number no key uuid _"),
            ("room channel call interaction transcript request customer contact", "id"),
        ]
        for noun in nouns.split()
        for suffix in suffixes.replace("_", "").split(" ")
        if noun + suffix not in ("issue", "requestid")  # a category, and one call of an API
    ),
}
_ROLES = {
    "user": "user human customer client enduser requester visitor caller contact lead",
    "assistant": "assistant ai agent bot support operator staff admin model supportagent gpt"
    " chatgpt chatbot",
    "system": "system developer",
    "tool": "tool",
}
_FIELD_OF = {
    name: (field, rank)
    for field, names in _COLUMNS.items()
    for rank, name in enumerate(names.split())
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_TRUTH = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], True)
_TRUTH |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False)

MARKS = "\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff"  # unseen: they set the direction of text
_UNSEEN = re.compile(f"[{MARKS}\u200b]")


def spaced(text: str) -> str:
    """Phones, editors and spreadsheets put no-break spaces where a person typed plain ones."""
    return text.replace("\u00a0", " ").replace("\u202f", " ")


def plain(name: str) -> str:
    """One spelling for a name, whatever its spaces and Unicode form. WhatsApp puts ~ before the
    name of someone who is not a contact."""
    seen = " ".join(unicodedata.normalize("NFKC", _UNSEEN.sub("", name[:200])).split())
    return seen.lstrip("~ ") or seen


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    return plain(name).casefold()


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", key_of(name))


@lru_cache(maxsize=1024)
def column(name: str) -> tuple[str, int] | None:
    """The field that a column holds, and how loose a name for it this is."""
    return _FIELD_OF.get(bare(re.sub(r"\([^()]*\)", "", name[:100])))


def role_for(name: str) -> str | None:
    return _ROLE_OF.get(bare(name[:100]))


def truth(value: object) -> bool | None:
    return _TRUTH.get(str(value).strip().casefold())
