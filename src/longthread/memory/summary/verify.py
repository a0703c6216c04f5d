"""Holds a draft against the messages: drops what was invented, restores what was lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from longthread.memory.summary import quoting, requests
from longthread.memory.summary.checking import Checker
from longthread.memory.summary.hiding import visible
from longthread.memory.summary.items import Change
from longthread.memory.summary.markdown import FORGOTTEN, parse
from longthread.memory.summary.profile import STANDARD, Profile
from longthread.memory.text.language import language_of
from longthread.memory.text.messages import Line


@dataclass
class Verdict:
    changes: list[Change]
    given: list[str]  # ids that the user gave
    repairs: list[str]
    problems: list[str]  # worth another try of the model


def verify(
    changes: Sequence[Change],
    summary: str,
    lines: Sequence[Line],
    profile: Profile = STANDARD,
    find: requests.Finder = lambda subject, text, english: [],
) -> Verdict:
    """The changes that may be committed. `lines` are the folded messages, with secrets masked."""
    items = [item for item in parse(visible(summary)) if item.text]
    to_forget = [change for change in changes if change["section"] == FORGOTTEN]
    to_forget += [] if profile.trusts_forgetting else requests.overlooked(to_forget, lines)
    changes = [change for change in changes if change["section"] != FORGOTTEN]
    checker = Checker(changes, items, lines, profile)
    for change in changes:
        checker.check(change)
    ledger, problems = checker.ledger, checker.problems
    if checker.language not in ("", "English"):
        written = language_of(" ".join(change["text"] for change in changes))
        problems += [f"it is not in {checker.language}"] * (written == "English")

    # A value that a later item replaced was corrected, not lost.
    kept = [entry["text"] for entry in ledger.changes] + [item.text for item in items]
    quotes, restored, given = quoting.restore(kept, lines, checker.words)
    corrections = quoting.missed_corrections(kept + [quote["text"] for quote in quotes], lines)
    repairs = [
        *ledger.repairs,
        *(f"Restored {value}" for value in restored),
        *(f"Restored a correction from turn {quote['turns'][0]}" for quote in corrections),
    ]
    asked = [requests.checked(change, items, lines, profile, find) for change in to_forget]
    repairs += ["Dropped a proposal to forget, which the user did not ask for"] * asked.count(None)
    return Verdict(
        [*ledger.changes, *quotes, *corrections, *filter(None, asked)], given, repairs, problems
    )
