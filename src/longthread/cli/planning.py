"""What an import will do: which thread each conversation goes to, what is new, what it costs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID, uuid5

from langchain_core.messages import BaseMessage

from longthread.archive.chapters import digest
from longthread.archive.threads import as_title
from longthread.cli.backend import Backend
from longthread.cli.formats.reading import Export, Transcript, instant
from longthread.context import Context
from longthread.errors import InputError, NotFoundError
from longthread.memory import triggers
from longthread.memory.repeats import FROM_FILE
from longthread.memory.summary.answers import with_questions
from longthread.memory.summary.drafting import Drafter, masked
from longthread.memory.text.messages import created_at, role_of, text_of, to_lines
from longthread.memory.text.tokens import counting, scaled
from longthread.models.tokenizers import tokenizer_of
from longthread.runtime import limits
from longthread.runtime.pool import in_thread

_SLICE = 200
_RECENT = 100  # threads, among which is the one that an import stopped in


@dataclass(frozen=True)
class Target:
    thread_id: str
    transcript: Transcript
    new: list[BaseMessage]  # those that the thread does not hold yet
    summary_calls: int
    is_unfinished: bool  # an earlier import stopped in a run that had stored its messages
    is_behind: bool  # with its summary

    def runs(self) -> Iterator[dict[str, Any]]:
        """The graph's inputs."""
        parts = [*slices(self.new)] or [[]] * (self.is_unfinished or self.is_behind)
        for n, part in enumerate(parts):
            now = {"summarize_now": True} if self.is_behind and n == 0 else {}
            yield {"messages": part, "import_only": True, **now}


def slices(messages: Sequence[BaseMessage]) -> Iterator[list[BaseMessage]]:
    """One for each run, so that the graph's state stays small."""
    part: list[BaseMessage] = []
    size = 0
    for message in messages:
        size += (own := len(message.model_dump_json()))
        if len(part) == _SLICE or (part and size > limits.RUN_BYTES // 4):
            yield part
            part, size = [], own
        part.append(message)
    yield from [part] * bool(part)


def _summary_calls(held: list[BaseMessage], new: list[BaseMessage], context: Context) -> int:
    """By the graph's own rules. An import counts no turns, so only size makes it fold."""
    budget, keep, calls = context.max_prompt_tokens, context.keep_last_k, 0
    with counting(context.token_counter or tokenizer_of(context.summary_model) or scaled(1)):
        drafter = Drafter(context.summary_prompt, budget, profile=context.profile)
        rules: dict[str, Any] = {"enabled": context.triggers, "keep": keep, "budget": budget}
        for part in [*slices(new)] or [[]]:
            held = held + part
            if triggers.fired(held, 0, after_turns=1, embed=lambda _: None, **rules):
                folded = triggers.to_fold(held, keep, budget)
                lines = masked(to_lines(folded, 0, context.zone))
                calls += len(drafter.batches(with_questions(lines)))
                gone = {message.id for message in folded}
                held = [message for message in held if message.id not in gone]
    return calls


def _identify(transcript: Transcript) -> list[str]:
    """Give each message an id that it gets again on every import. Returns the thread's keys:
    one that a later, longer export shares, and one for exactly these messages."""
    messages = transcript.messages
    prints = [
        digest([n, m.id, m.type, m.name, created_at(m), m.content, text_of(m)])
        for n, m in enumerate(messages)
    ]
    # Many conversations start with an undated "Hi", and a file's own ids may be 1, 2, 3.
    can_grow = created_at(messages[0]) and not any(message.id for message in messages)
    for message, print_ in zip(messages, prints, strict=True):
        message.id = message.id or print_
        message.response_metadata[FROM_FILE] = True
    return [digest([transcript.id, each]) for each in [prints[0]] * bool(can_grow) + [prints]]


def _first_words(transcript: Transcript) -> str:
    """What a thread is listed under until it is given its title."""
    return as_title(next((text_of(m) for m in transcript.messages if m.type == "human"), ""))


def _title(transcript: Transcript) -> str:
    return as_title(transcript.title) or _first_words(transcript)


async def _held(backend: Backend, thread_id: str) -> dict[str, bool] | None:
    """The ids of the thread's messages, and whether each is folded. None if there is no thread."""
    with suppress(NotFoundError):
        return {entry["id"]: entry["folded"] for entry in await backend.messages(thread_id)}
    return None


async def _place(
    backend: Backend, messages: list[BaseMessage], thread_ids: list[str]
) -> tuple[str, dict[str, bool]] | None:
    """A thread that holds all of the messages, or only the first of them. Or a new one."""
    free, ids = [], [message.id for message in messages]
    for thread_id in thread_ids:
        if not (held := await _held(backend, thread_id)):
            free.append(thread_id)
        elif all(id_ in held for id_ in ids[: len(held)]):
            return thread_id, held
    return (free[0], {}) if free else None


async def plan(
    backend: Backend,
    export: Export,
    context: Context,
    thread: str | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> list[Target]:
    """Reads the threads, and changes none."""
    if thread and len(export.transcripts) > 1:
        raise InputError(
            f"The file has {len(export.transcripts):,} conversations, and --thread names one. "
            "Choose it with --conversation."
        )
    own = UUID(await backend.named(f"\nimports{context.user_id}"))  # differs for each user
    recent = {entry["thread_id"]: entry["title"] for entry in await backend.threads(_RECENT)}
    targets: dict[str, Target] = {}
    seen: set[str] = set()
    for transcript in export.transcripts:
        messages, keys = transcript.messages, await in_thread(_identify, transcript)
        advance(len(messages))
        if keys[-1] in seen:
            export.skipped["repeated conversations"] += 1
            continue
        seen.add(keys[-1])
        ids = (
            [await backend.choose(thread, False)] if thread else [str(uuid5(own, k)) for k in keys]
        )
        if not (place := await _place(backend, messages, [i for i in ids if i not in targets])):
            raise InputError(f"The thread {ids[-1]} already exists, with other messages.")
        thread_id, held = place
        new = [message for message in messages if message.id not in held]
        waiting = [message for message in messages if held.get(message.id or "") is False]
        calls = await in_thread(_summary_calls, waiting, new, context)
        is_behind = bool(held and await in_thread(_summary_calls, waiting, [], context))
        is_unfinished = bool(held) and (
            recent.get(thread_id) == _first_words(transcript) != _title(transcript)
            or (await backend.report(thread_id, "memory"))["turn_count"] is None
        )
        targets[thread_id] = Target(thread_id, transcript, new, calls, is_unfinished, is_behind)
    return [*targets.values()]


def _entry(target: Target) -> dict[str, Any]:
    transcript = target.transcript
    return {
        "thread_id": target.thread_id,
        "conversation": transcript.id or str(transcript.number),
        "title": _title(transcript),
        "messages": len(transcript.messages),
        "new": len(target.new),
    }


def report(export: Export, targets: list[Target]) -> dict[str, Any]:
    messages = [message for target in targets for message in target.transcript.messages]
    speakers = Counter((message.name or role_of(message), role_of(message)) for message in messages)
    dates = [datetime.fromisoformat(stamp) for stamp in map(created_at, messages) if stamp]
    return {
        **({"thread_id": targets[0].thread_id} if len(targets) == 1 else {}),
        "format": export.format,
        "threads": [*map(_entry, targets)],
        "messages": len(messages),
        "speakers": [
            {"name": n, "role": r, "messages": count} for (n, r), count in speakers.items()
        ],
        "first": min(dates, key=instant).isoformat() if dates else None,
        "last": max(dates, key=instant).isoformat() if dates else None,
        "skipped": dict(export.skipped),
        "summary_calls": sum(target.summary_calls for target in targets),
    }
