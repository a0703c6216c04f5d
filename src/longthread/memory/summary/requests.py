"""Holds a proposal to forget against the messages, and finds the turns that it is about."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile

from longthread.memory.summary.cues import asks_to_forget
from longthread.memory.summary.hiding import Subject
from longthread.memory.summary.items import Change
from longthread.memory.summary.markdown import FORGOTTEN, Item
from longthread.memory.summary.profile import Profile
from longthread.memory.summary.sources import gist
from longthread.memory.text.language import likely_languages
from longthread.memory.text.messages import Line
from longthread.memory.text.words import fold_in_place

# Given a subject, its text and whether that is English, the user's lines that are about it.
Finder = Callable[[Subject, str, bool], Sequence[Line]]

# What a request says besides its subject. Words of two letters, and English filler, go anyway.
_IN_ENGLISH = re.compile(r"\b(?:(?:part|bit|thing) (?:about|on|where)|like you to)\b")
_IN_OTHERS = re.compile(
    r"\b(?:oubliez?|s.il (?:te|vous) plait|merci|que|j.ai|(?:je )?t.ai|vous|dit|sur|mon|mes|les"
    r"|tout|olvid[ae](?:te)?|por favor|gracias|dije|dicho|conte|sobre|acerca|mis|los|las|del|todo"
    r"|eso|vergiss|vergessen sie|bitte|danke|was|ich|dir|uber|mein\w{0,2}|gesagt|erzahlt|habe|alles"
    r"|d(?:as|ass|ie|er|en)|dimentica|per favore|grazie|quello|che|detto|sul\w{0,2}|mi[ao]|cosa"
    r"|esquec[ae]|disse|falei|meu|minha|estou|tudo|vergeet|alsjeblieft|mijn|wat|over|heb|gezegd"
    r"|zapomnij|prosze|mo(?:j\w{0,2}|im|ich)|tym|mowi[lł][ae]m"
    r"|забудь(?:те)?|пожалуйста|про|что|мо(?:й|я|е|ю|и|ем|ей|его|их)|говорила?|сказала?)\b"
    r"|(?:の(?:こと|話|件))?[はを]?忘れて(?:ください|ほしい)?|私の|[请請]忘[记記掉了]|我的?|的事情?|[关關][于於]"
    r"|잊어 ?[줘주]\w*"
)
_CLAUSE_END = re.compile(r"[,;.!?，。、！？\n]| and ")
_SUBJECT_CHARACTERS = 200


def _is_english(request: Line) -> bool:
    return "forget" in request.text.lower() or likely_languages(request.text) == {"en"}


def _subject_in(text: str, *, english: bool) -> str:
    """What is left of `text` without the request's wording, in the letters that it came in."""
    kept, end = [], 0
    wording = _IN_ENGLISH if english else _IN_OTHERS
    for found in wording.finditer(fold_in_place(text)):
        kept.append(text[end : found.start()])
        end = found.end()
    words = (word.strip(".,;:!?。！") for word in " ".join([*kept, text[end:]]).split())
    return " ".join(word for word in words if Subject.of(word).words)


def overlooked(proposed: Sequence[Change], lines: Sequence[Line]) -> list[Change]:
    """The plain requests that a weak model passed over. After "Forget the blue one, I'll take the
    red" something else follows, so that is left to the model."""
    named, found = {word for each in proposed for word in Subject.of(each["text"]).words}, []
    for line in (line for line in lines if line.role == "user" and asks_to_forget(line.text)):
        clauses = [clause.strip() for clause in _CLAUSE_END.split(line.text[-2000:])]
        from_order = dropwhile(lambda clause: not asks_to_forget(clause), clauses)
        english = _is_english(line)
        subjects = [*filter(None, (_subject_in(clause, english=english) for clause in from_order))]
        if len(subjects) == 1 and named.isdisjoint(gist(subjects[0])):
            text, turns = subjects[0][:_SUBJECT_CHARACTERS], [line.turn]
            found.append(
                Change(section=FORGOTTEN, text=text, turns=turns, replaces="", closed=False)
            )
    return found


def checked(
    change: Change, items: Sequence[Item], lines: Sequence[Line], profile: Profile, find: Finder
) -> Change | None:
    """None unless the user can have asked for it: a reply or a tool cannot."""
    proposed, said = Subject.of(change["text"]), [x for x in lines if x.role == "user"]
    cued = [line for line in said if asks_to_forget(line.text)]
    naming = [line for line in said if proposed.words & gist(line.text)]
    asking = [line for line in cued if line in naming] or cued or naming * profile.trusts_forgetting
    if not asking:
        return None
    request = asking[-1]
    english = _is_english(request)
    # The user's own words for it, where the model has added to them.
    subject = _subject_in(change["text"], english=english)
    shared = Subject.of(subject).words & gist(request.text)
    own = " ".join(word for word in subject.split() if gist(word) & shared)
    text = own or change["text"]
    turns = {request.turn, *(line.turn for line in find(Subject.of(text), text, english))}
    turns.update(turn for item in items if item.text == change["replaces"] for turn in item.turns)
    if not shared and len(turns) == 1:  # "Forget that."
        turns.add(max(request.turn - 1, 1))
    cited = sorted(turn for turn in turns if turn <= request.turn)
    return Change(section=FORGOTTEN, text=text, turns=cited, replaces="", closed=False)
