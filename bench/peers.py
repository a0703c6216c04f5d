"""The summarizing alternatives, each configured for a whole-prompt budget."""

from typing import Any

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.messages.utils import (
    count_tokens_approximately,
    get_buffer_string,
    trim_messages,
)
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.graph.message import add_messages
from langmem.short_term import SummarizationNode

INSTRUCTIONS = SystemMessage("You are a helpful assistant. Answer from the conversation so far.")
SUMMARIZE = "Summarize the conversation above. Keep names, ids, amounts and dates."
RESERVED = 100  # for the instructions and the question


class FullHistory:
    """Everything, whatever the budget. The other peers narrow it."""

    def __init__(self, model: BaseChatModel, budget: int) -> None:
        self.model, self.budget = model, budget
        self.messages: list[BaseMessage] = []

    def add(self, message: BaseMessage) -> None:
        """Take the next message. Memory does its work wherever a model call would follow."""
        self.messages.append(message)
        if message.type in ("human", "tool"):
            self.compact()

    def replay(self, messages: list[BaseMessage]) -> None:
        for message in messages:
            self.add(message)
        self.compact()

    def compact(self) -> None:
        pass

    def memory(self) -> list[BaseMessage]:
        """What the model is shown of the conversation."""
        return self.messages

    def prompt(self, question: str) -> list[BaseMessage]:
        return [INSTRUCTIONS, *self.memory(), HumanMessage(question)]


class Window(FullHistory):
    def memory(self) -> list[BaseMessage]:
        return trim_messages(
            self.messages[-self.budget // 4 :],
            max_tokens=self.budget - RESERVED,
            token_counter=count_tokens_approximately,
        )


class Rewritten(FullHistory):
    """Every four turns, the model writes the summary again."""

    summary = ""

    def compact(self) -> None:
        if sum(message.type == "human" for message in self.messages) > 4:
            cut = max(n for n, message in enumerate(self.messages) if message.type == "human")
            self.summary = self.fold(get_buffer_string(self.messages[:cut]))
            self.messages = self.messages[cut:]

    def fold(self, transcript: str) -> str:
        ask = "Rewrite the summary so that it covers the new messages. Keep names, ids and dates."
        return self.model.invoke(f"{self.summary}\n\n{transcript}\n\n{ask}").text

    def memory(self) -> list[BaseMessage]:
        return [HumanMessage(f"Summary so far:\n{self.summary}"), *self.messages]


class Appended(Rewritten):
    """Every four turns, a summary of those turns is added. It grows past any budget."""

    def fold(self, transcript: str) -> str:
        ask = "Summarize these messages in two sentences. Keep names, ids and dates."
        return self.summary + "\n" + self.model.invoke(f"{transcript}\n\n{ask}").text


def summarization_middleware(model: BaseChatModel, budget: int) -> SummarizationMiddleware:
    # Its default trimming hides most of the removed messages from the summary model, and its
    # default prompt, which is written for task agents, makes small models babble.
    return SummarizationMiddleware(
        model,
        trigger=("tokens", budget - RESERVED),
        keep=("tokens", budget // 4),
        trim_tokens_to_summarize=None,
        summarizer=RunnableLambda(lambda said: f"{get_buffer_string(said)}\n\n{SUMMARIZE}")
        | model
        | StrOutputParser(),
    )


def summarization_node(model: BaseChatModel, budget: int) -> SummarizationNode:
    return SummarizationNode(
        model=model,
        max_tokens=budget - RESERVED,
        max_tokens_before_summary=budget - RESERVED - budget // 5,
        max_summary_tokens=budget // 5,
    )


class Middleware(FullHistory):
    def compact(self) -> None:
        middleware: Any = summarization_middleware(self.model, self.budget)
        if update := middleware.before_model({"messages": self.messages}, None):
            self.messages = add_messages(self.messages, update["messages"])


class LangMem(FullHistory):
    def __init__(self, model: BaseChatModel, budget: int) -> None:
        super().__init__(model, budget)
        self.node = summarization_node(model, budget)
        self.state: dict[str, Any] = {"summarized_messages": []}
        self.seen = 0

    def compact(self) -> None:
        self.state |= self.node.invoke({**self.state, "messages": self.messages})
        self.seen = len(self.messages)

    def memory(self) -> list[BaseMessage]:
        return [*self.state["summarized_messages"], *self.messages[self.seen :]]


PEERS = {
    "full history": FullHistory,
    "recent window": Window,
    "appended summary": Appended,
    "rewritten summary": Rewritten,
    "SummarizationMiddleware": Middleware,
    "LangMem": LangMem,
}
