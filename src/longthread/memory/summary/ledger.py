"""The summary as a draft would leave it, change by change, and the record of what was left out."""

import re
from collections.abc import Sequence

from longthread.memory.summary.items import Change
from longthread.memory.summary.markdown import OPEN_SECTIONS, STANDING, Item, bullet, unattributed
from longthread.memory.text.words import fold, overlap

_MOST_COMPARED = 60
_LIKENESS_OF_TASKS = 0.4


def wording(text: str) -> str:
    """Equal only for a true repeat. "On" and "off", or the same words in another order, differ."""
    words = re.findall(r"\d[\d.,:]*\d|\w+|[^\s.,;:!'\"“”。，।]", fold(unattributed(text)))
    return " ".join(word for word in words if word != "the")


class Ledger:
    def __init__(self, items: Sequence[Item]) -> None:
        self.changes: list[Change] = []
        self.repairs: list[str] = []
        self.current = {item.text: item for item in items if item.generated and not item.closed}
        self._worded = {(wording(item.text), item.closed): item for item in items}
        self._tasks = [item for item in self.current.values() if item.section in OPEN_SECTIONS]

    def twin(self, change: Change) -> Item | None:
        """The item that says just what `change` does."""
        return self._worded.get((wording(change["text"]), change["closed"]))

    def task_like(self, text: str) -> Item | None:
        """The open task that a note reports as done, where the model did not say which."""
        tasks = [task for task in self._tasks[-_MOST_COMPARED:] if task.text in self.current]
        best = max(tasks, key=lambda task: overlap(task.text, text), default=None)
        return best if best and overlap(best.text, text) >= _LIKENESS_OF_TASKS else None

    def add(self, change: Change) -> str:
        """Take the change unless it is a repeat. Returns the text that the summary has for it."""
        twin = self.twin(change)
        if twin and not change["replaces"]:
            if change["section"] != STANDING or twin.section == STANDING:
                self.repairs.append(f"Dropped a repeat: {change['text']}")
                return twin.text
            change = {**change, "replaces": twin.text if twin.generated else ""}
        elif twin and twin.text != change["replaces"]:
            change = {**change, "text": twin.text}  # which `merge` will not add twice
        if old := self.current.pop(change["replaces"], None):
            self._worded.pop((wording(old.text), False), None)
        item = bullet(change["section"], change["text"], change["turns"], change["closed"])
        self._worded[wording(item.text), item.closed] = item
        if not item.closed:
            self.current[item.text] = item
            self._tasks += [item] * (item.section in OPEN_SECTIONS)
        self.changes.append(change)
        return item.text
