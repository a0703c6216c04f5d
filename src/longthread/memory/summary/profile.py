"""All that is done differently for a weak model."""

from dataclasses import dataclass

from longthread import prompts


@dataclass(frozen=True)
class Profile:
    shows_example: bool  # a worked example costs tokens on every call
    question: str  # it follows the messages
    rates_importance: bool  # whether the model is asked which notes matter
    most_changes: int  # in the answer to a short batch
    most_notes: int | None  # shown, besides Standing: a small model copies out what it is shown
    notes_tokens: int | None  # kept free for those notes, or None for the summary's whole share
    likeness_to_replace: float  # a small model points at unrelated items
    likeness_to_close: float
    trusts_id_changes: bool  # or else an id goes only where the user corrected something
    trusts_open_tasks: bool  # a small model files plain facts among them
    trusts_forgetting: bool  # or else a request needs the usual words, and code acts on a plain one
    writes_notes: bool  # or else only chooses and sorts sentences, which are then quoted
    most_replies: int | None  # recalled pieces of replies: a small chat model says them all again


STANDARD = Profile(
    shows_example=False,
    question=prompts.WHAT_IS_NEW,
    rates_importance=True,
    most_changes=12,
    most_notes=None,
    notes_tokens=None,
    likeness_to_replace=0,
    likeness_to_close=0,
    trusts_id_changes=True,
    trusts_open_tasks=True,
    trusts_forgetting=True,
    writes_notes=True,
    most_replies=None,
)
SMALL = Profile(
    shows_example=True,
    question=prompts.COPY_AND_SORT,
    rates_importance=False,
    most_changes=8,
    most_notes=2,
    notes_tokens=80,
    likeness_to_replace=0.5,
    likeness_to_close=0.25,
    trusts_id_changes=False,
    trusts_open_tasks=False,
    trusts_forgetting=False,
    writes_notes=False,
    most_replies=1,
)
