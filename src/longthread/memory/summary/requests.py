"""Holds a proposal to forget against the messages, and finds the turns that it is about."""

from collections.abc import Callable, Sequence

from longthread.memory.summary.cues import asks_to_forget
from longthread.memory.summary.hiding import Subject
from longthread.memory.summary.items import Change
from longthread.memory.summary.markdown import FORGOTTEN, Item
from longthread.memory.summary.profile import Profile
from longthread.memory.summary.sources import gist
from longthread.memory.text.messages import Line

# Given a subject, the user's lines that are about it, by its words or its meaning.
Finder = Callable[[Subject, str], Sequence[Line]]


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
    # The user's own words for it, where the model has added to them.
    shared = proposed.words & gist(request.text)
    own = " ".join(word.strip(".,;:") for word in change["text"].split() if gist(word) & shared)
    text = own or change["text"]
    turns = {request.turn, *(line.turn for line in find(Subject.of(text), text))}
    turns.update(turn for item in items if item.text == change["replaces"] for turn in item.turns)
    if not shared and len(turns) == 1:  # "Forget that."
        turns.add(max(request.turn - 1, 1))
    cited = sorted(turn for turn in turns if turn <= request.turn)
    return Change(section=FORGOTTEN, text=text, turns=cited, replaces="", closed=False)
