"""What a person does to the summary: change one item, or save a text that has been overtaken."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from longthread.errors import InputError
from longthread.memory.summary.markdown import EDITED, PINNED, SECTIONS, Item, insert, parse, render

_GONE = 'This has changed: "{}" is no longer in the summary. Nothing was saved.'


def _key(item: Item) -> tuple[str, str]:
    return item.section, item.content


def _placed(items: Sequence[Item], new: Iterable[Item]) -> list[Item]:
    """Each new item at the end of its section, which may be a person's own."""
    result = list(items)
    waiting: dict[str, list[Item]] = {}
    for item in new:
        waiting.setdefault(item.section, []).append(item)
    for section, added in waiting.items():
        own = [n for n, item in enumerate(result) if item.section == section and item.raw.strip()]
        if section in SECTIONS:
            result = insert(result, added)
        elif own or not section:
            at = own[-1] + 1 if own else 0
            result[at:at] = added
        else:
            result += [Item(section, f"## {section}", is_heading=True), *added]
    return result


def merged(base: str, mine: str, current: str) -> str:
    """`mine`, which began as `base`, with the changes that have since made `base` into `current`.

    Where both sides rewrote one item, both versions stay, for a person to choose between.
    """
    if base == current:
        return mine
    typed = parse(mine)
    began, own, theirs = (
        [item for item in items if item.text] for items in (parse(base), typed, parse(current))
    )
    before, kept, now = ({*map(_key, items)} for items in (began, own, theirs))
    texts = {item.text for item in began}
    deleted, outdated = (texts - {item.text for item in items} for items in (own, theirs))
    # Moved to Pinned, a mistake that has been corrected meanwhile would stay for good.
    if moved := next((i for i in own if i.text in outdated and _key(i) not in before), None):
        raise InputError(_GONE.format(moved.text))
    gone, known = before - now, before | kept
    left = [item for item in typed if not item.text or _key(item) not in gone]
    return render(
        _placed(left, (i for i in theirs if _key(i) not in known and i.text not in deleted))
    )


def _find(items: Sequence[Item], section: str, text: str) -> Item:
    if found := next((i for i in items if i.text and (i.section, i.text) == (section, text)), None):
        return found
    raise InputError(_GONE.format(text))


def _line(text: str) -> str:
    if not text.strip():
        raise InputError("An item needs some text.")
    return " ".join(text.split())


def check_present(summary: str, section: str, item: str) -> None:
    _find(parse(summary), section, item)


def add(summary: str, section: str, text: str) -> str:
    """With no citation, the line is the person's, and the model leaves it alone."""
    items, text, section = parse(summary), _line(text), " ".join(section.split())
    if any((item.section, item.text) == (section, text) for item in items):
        return summary
    return render(_placed(items, [Item(section, f"- {text}", text)]))


def correct(summary: str, section: str, item: str, text: str) -> str:
    """The citation stays, so that recall knows which old lines no longer hold."""
    items = parse(summary)
    old = _find(items, section, item)
    new = replace(old, text=_line(text), generated=False)
    new.raw = f"- {new.content}" + EDITED * bool(new.turns)
    return render([new if each is old else each for each in items])


def delete(summary: str, section: str, item: str) -> str:
    items = parse(summary)
    old = _find(items, section, item)
    left = [each for each in items if each is not old]
    used = any(each.text and each.section == section for each in left)
    return render([each for each in left if used or each.section != section])


def unpin(summary: str, item: str, section: str) -> str:
    old = _find(parse(summary), PINNED, item)
    return render(_placed(parse(delete(summary, PINNED, item)), [replace(old, section=section)]))
