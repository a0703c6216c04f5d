"""What gives way when the summary is over its budget: in the stored summary, and in a prompt."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from longthread.memory.summary.cues import sounds_lasting
from longthread.memory.summary.markdown import (
    EARLIER,
    FACTS,
    OPEN_SECTIONS,
    PEOPLE,
    PINNED,
    STANDING,
    Item,
    bullet,
    insert,
    render,
)
from longthread.memory.text.tokens import count_text, excerpt, head
from longthread.memory.text.words import terms

Relevance = Callable[[Sequence[str]], Sequence[float]]

STANDING_SHARE = 0.5  # of the summary's budget, when the other sections want the rest
_STANDING_STORED = 4  # budgets, so that the state cannot grow without end
_STANDING_STORED_LEAST = 2000  # tokens
_LEAST_SHARE = 0.25  # for the model's items, however much a person has typed
_EARLIER_SHARE = 0.6
_CUT = "[…]"

# An item's worth, in doublings of its age: one worth 2 more is kept four times as long.
_MARKED = 8  # the model called it important
_LASTING = 8  # a model should have filed it as standing
_GIVEN_ID = 2
_OPENING = 2  # the first turns tend to say who is there, and what for
_NOT_A_PLAIN_FACT = 1.5
_HAS_DIGITS = 1.5
_NAMES_A_PLACE = 1  # or anything else with a name of two words
_SECOND_HAND = -1
_ALIKE = -6  # for an item that other items say nearly all of


def given_in(text: str, given: Collection[str]) -> list[str]:
    """Those of the user's ids that `text` holds."""
    words = (word.strip("\"'()<>[].,;:!?#*") for word in re.findall(r"[!-~]+", text))
    parts = re.findall(r"[A-Za-z0-9]+(?:[-_/][A-Za-z0-9]+)*|[+(]\d[\d() -]{5,22}\d", text)
    return [word for word in dict.fromkeys([*words, *parts]) if word in given]


def _cost(items: Iterable[Item]) -> int:
    return sum(count_text(item.line + "\n") for item in items)


def _headings(items: Iterable[Item]) -> int:
    return sum(count_text(f"## {section}\n") for section in {item.section for item in items})


def _size(items: Sequence[Item]) -> int:
    return _cost(items) + _headings(items)


def _is_open(item: Item) -> bool:
    return item.section in OPEN_SECTIONS and not item.closed


def _least_first(items: Sequence[Item], given: Collection[str]) -> list[Item]:
    """Closed items, then the others by worth and age, and last what is open or must be known."""
    now = max((turn for item in items for turn in item.turns), default=0)
    words = {item: set(terms(item.text)) for item in items}
    uses = Counter(word for own in words.values() for word in own)

    def order(item: Item) -> tuple[int, float]:
        turn = max(item.turns, default=now)
        alike = sum(1 - 1 / uses[word] for word in words[item]) / (len(words[item]) or 1)
        lasting = not item.source and sounds_lasting(item.text)
        worth = (
            _MARKED * item.important
            + _LASTING * lasting
            + _GIVEN_ID * bool(given_in(item.text, given))
            + _OPENING * (turn <= 3)
            + _NOT_A_PLAIN_FACT * (item.section != FACTS)
            + _HAS_DIGITS * bool(re.search(r"\d", item.text))
            + _NAMES_A_PLACE * bool(re.search(r" [A-Z][a-z]+,? [A-Z][a-z]", item.text))
            + _SECOND_HAND * bool(item.source)
            + _ALIKE * alike
        )
        rank = 0 if item.closed else 2 if _is_open(item) or item.important or lasting else 1
        # The latest few turns count as equally recent.
        return rank, worth - math.log2(now - turn + 8)

    return sorted(items, key=order)


def _within(ranked: Sequence[Item], room: int) -> list[Item]:
    """The first items that fit. One that is too long does not keep out those after it."""
    kept, room = [], room - _headings(ranked)
    for item in ranked:
        if (cost := _cost([item])) <= room:
            kept.append(item)
            room -= cost
    return kept


def _thinned(items: Sequence[Item], room: int, given: Collection[str]) -> list[Item]:
    """The items that are worth `room`, and a line for the user's ids from those that are not."""
    if _size(items) <= room:
        return list(items)
    earlier = {name: item.turns for item in items for name in item.earlier}
    queue = _least_first([item for item in items if not item.earlier], given)[::-1]
    ids = {item: given_in(item.text, given) for item in queue}
    holders = Counter(name for names in ids.values() for name in names)
    in_section = Counter(item.section for item in queue)
    last = max((turn for item in items for turn in item.turns), default=0)
    frame = _size([bullet(PEOPLE, EARLIER, [last, last + 1])])
    size, listed = _size(queue), sum(count_text(f"{name}, ") for name in earlier)
    names = list(earlier)
    first = 0
    while size + (frame + listed) * bool(earlier) > room and (queue or earlier):
        crowded = frame + listed > _EARLIER_SHARE * room
        if earlier and (crowded or not queue or _is_open(queue[-1]) or queue[-1].important):
            del earlier[names[first]]
            listed -= count_text(f"{names[first]}, ")
            first += 1
            continue
        item = queue.pop()
        in_section[item.section] -= 1
        size -= _cost([item]) if in_section[item.section] else _size([item])
        holders.subtract(ids[item])
        # A closed fact was corrected, so its ids are wrong ones.
        for name in ids[item] if not item.closed or item.section in OPEN_SECTIONS else []:
            if not holders[name] and name not in earlier:
                earlier[name] = item.turns
                names.append(name)
                listed += count_text(f"{name}, ")
    turns = sorted(turn for cited in earlier.values() for turn in cited)
    line = bullet(PEOPLE, EARLIER + ", ".join(earlier), turns[:1] + turns[-1:])
    return [*queue, line] if earlier else queue


def _parts(items: Sequence[Item]) -> tuple[list[Item], list[Item], list[Item]]:
    """Standing, what a person typed elsewhere, and the model's other items."""
    others = [item for item in items if item.section != STANDING]
    return (
        [item for item in items if item.text and item.section == STANDING],
        [item for item in others if item.text and not item.generated],
        [item for item in others if item.generated],
    )


def _keeping(items: Sequence[Item], kept: Sequence[Item]) -> list[Item]:
    wanted, known = set(kept), set(items)
    rest = [item for item in items if item in wanted or not item.text]
    return insert(rest, (item for item in kept if item not in known))


def condense(items: Sequence[Item], budget: int, given: Collection[str]) -> list[Item]:
    """The summary to store. Standing counts for no more than its share, and may outgrow it."""
    if count_text(render(items)) <= budget:
        return list(items)
    standing, typed, others = _parts(items)
    bound = max(_STANDING_STORED * budget, _STANDING_STORED_LEAST)
    if _size(standing) > bound:
        noted = _least_first([item for item in standing if item.generated], given)[::-1]
        standing = [item for item in standing if not item.generated] + _within(noted, bound)
    used = count_text(render(_keeping(items, typed))) + 1
    used += min(_size(standing), int(budget * STANDING_SHARE))
    room = max(budget - used, int(budget * _LEAST_SHARE))
    return _keeping(items, [*standing, *typed, *_thinned(others, room, given)])


def _typed_within(items: Sequence[Item], typed: Sequence[Item], room: int) -> dict[Item, Item]:
    """Whole lines, pins first, so that none is parted from its heading. The last is cut."""
    headings = {item.section: _cost([item]) for item in items if item.is_heading}
    shown: dict[Item, Item] = {}
    room -= count_text(f" {_CUT}\n")
    for item in sorted(typed, key=lambda item: item.section != PINNED):
        room -= headings.pop(item.section, 0)
        if _cost([item]) > room:
            if room > 0:
                start = head(item.raw, room - 1)
                shown[item] = Item(item.section, f"{start} {_CUT}", _CUT)
            elif shown:
                last = next(reversed(shown))
                shown[last] = Item(last.section, f"{last.raw} {_CUT}", last.text)
            break
        shown[item] = item
        room -= _cost([item])
    return shown


def fit(items: Sequence[Item], budget: int, relevance: Relevance | None) -> str:
    """The summary for a prompt. Only Standing over its share depends on the request."""
    if count_text(whole := render(items)) <= budget:
        return whole
    standing, typed, others = _parts(items)
    left = budget - _size(typed)
    share = max(left - _size(others), int(left * STANDING_SHARE), int(budget * _LEAST_SHARE))
    if _size(standing) <= budget * STANDING_SHARE:
        share = max(share, left)
    if _size(standing) > share:
        ranked = _least_first(standing, ())[::-1]
        ranked.sort(key=lambda item: item.generated)
        if relevance:
            scores = dict(zip(ranked, relevance([item.text for item in ranked]), strict=True))
            ranked.sort(key=lambda item: -scores[item])
        standing, room = _within(ranked, share), budget - share
    else:
        room = budget - _size(standing)
    shown = {i: i for i in typed} if _size(typed) <= room else _typed_within(items, typed, room)
    room -= _size(list(shown.values()))
    given = {name for item in others for name in item.earlier}
    kept = [*standing, *shown, *_thinned(others, room, given)]
    used = {item.section for item in kept}
    lines = [shown.get(i, i) for i in _keeping(items, kept) if i.section in used and i.raw.strip()]
    # Lines were counted one by one, and a tokenizer may count the whole a little higher.
    return excerpt(render([item for item in lines if item.text or item.is_heading]), budget)
