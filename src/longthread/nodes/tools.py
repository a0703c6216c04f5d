"""`search_memory`, with which a model searches the conversation itself."""

from datetime import date
from functools import partial
from typing import Annotated, Any

import numpy as np
from langchain_core.tools import StructuredTool
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime

from longthread import prompts
from longthread.archive.search import Searchable
from longthread.memory.quoting import by_day, quote
from longthread.memory.recall.packing import Room, pack
from longthread.memory.recall.query import for_search
from longthread.memory.recall.ranking import Ranking, rank
from longthread.memory.text.messages import Line, to_lines
from longthread.models.embeddings import embed_again
from longthread.runtime import history
from longthread.runtime.pool import in_node_thread
from longthread.runtime.run import archive_of
from longthread.state import memory_in

_SHARE = 4  # of the prompt's budget


def _search(
    runtime: ToolRuntime[Any, Any],
    query: Annotated[str, "Words to look for. Empty lists the latest lines."] = "",
    speaker: Annotated[str | None, "user, assistant, tool, or a name"] = None,
    since: Annotated[date | None, "The first day"] = None,
    until: Annotated[date | None, "The last day"] = None,
) -> str:
    state, archive = memory_in(runtime.state), archive_of(get_runtime())
    head, zone = archive.head(state.get("chapter")), getattr(runtime.context, "zone", None)
    lines = to_lines(history.unfolded(state), head["end"]["turns"] if head else 0, zone)
    asked = max((n for n, line in enumerate(lines) if line.role == "user"), default=0)
    found = Searchable.of(archive, head, state.get("summary") or "", lines[:asked], zone)

    def allowed(line: Line) -> bool:
        names = {line.role, line.speaker.casefold(), *line.speaker.casefold().split()}
        return (
            (not speaker or speaker.casefold().strip() in names)
            and (not since or line.day >= since.isoformat())
            and (not until or "" < line.day <= until.isoformat())
        )

    scores = np.array([*map(allowed, found.index.lines)], np.float32)
    if scores.any() and query.strip():
        scores *= rank(found.index, for_search(query, embed_again, date.today())).chances
    else:
        scores *= 0.95 ** (scores.sum() - scores.cumsum())
    if not scores.any():
        return prompts.NOTHING_FOUND
    room = state["prompt_tokens"]["budget"] // _SHARE if "prompt_tokens" in state else 600
    chosen = pack(found.index, Ranking(scores / scores.sum()), Room(room, room), found.mark)
    return quote("recalled", by_day(chosen)) if chosen else prompts.NOTHING_FOUND


search_memory = StructuredTool.from_function(
    _search, partial(in_node_thread, _search), "search_memory", prompts.SEARCH_TOOL
)
