"""A thread of the graph, or of an agent with the middleware, on a provider's real client."""

from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from longthread import create_graph
from longthread.memory.text.estimate import estimate
from longthread.middleware import LongthreadMiddleware
from longthread.models import chat
from tests.uploads import PNG

# As Agent Chat UI uploads it.
IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG, "metadata": {"name": "a.png"}}


def on(*providers):
    return pytest.mark.parametrize("provider", providers, indirect=True, ids=lambda p: p.__name__)


def forecast(city: str) -> str:
    """Look up the sky over a city."""
    return f"Rain in {city}. " * 40


class Talk:
    def __init__(self, model, *, agent=False, streams=True, middleware=(), **settings):
        # The estimate, since a tokenizer may have to be downloaded.
        settings = {"triggers": ["turns", "tokens"], "token_counter": estimate, **settings}
        kept = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        if agent:
            layers, self.context = [LongthreadMiddleware(**settings), *middleware], None
            self.graph = create_agent(chat.load(model), [forecast], middleware=layers, **kept)
        else:
            self.graph = create_graph([forecast]).compile(**kept)
            self.context = {"model": model, **settings}
        self.id, self.modes = str(uuid4()), ["values", *["messages"] * streams]
        self.config = {"configurable": {"thread_id": self.id}}

    def _run(self, content, before):
        given = {"messages": [*before, {"role": "user", "content": content}]}
        return {"input": given, "config": self.config, "context": self.context}

    def say(self, content, before=()):
        list(self.graph.stream(**self._run(content, before), stream_mode=self.modes))
        return self.state["messages"][-1].text

    async def asay(self, content):
        async for _ in self.graph.astream(**self._run(content, ()), stream_mode=self.modes):
            pass
        return self.state["messages"][-1].text

    @property
    def state(self):
        return self.graph.get_state(self.config).values
