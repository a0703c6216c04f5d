"""The settings of a run. Each default can be set in the environment as LONGTHREAD_<FIELD>."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, Self, cast, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from longthread import prompts
from longthread.memory.prompt import instructions_for
from longthread.memory.summary.drafting import Drafter
from longthread.memory.summary.profile import SMALL, STANDARD, Profile
from longthread.memory.text.tokens import count_messages, count_text
from longthread.memory.triggers import Trigger
from longthread.runtime import limits

OPENAI_MODEL = "openai:gpt-5.4-mini"
EMBEDDED_MODEL = "local:HuggingFaceTB/SmolLM3-3B"


def _model(value: object) -> str | BaseChatModel:
    if isinstance(value, Runnable):  # a chat model, or one wrapped in retries or fallbacks
        return cast(BaseChatModel, value)
    if isinstance(value, str) and re.fullmatch(r"[a-z_]+:[^\x00-\x1f]{1,300}", value):
        return value
    raise ValueError(f"write provider:model, such as {OPENAI_MODEL}, or local:<id or folder>")


def _names(value: object) -> object:
    if not isinstance(value, str):
        return value
    return {"all": list(get_args(Trigger)), "none": []}.get(value, re.findall(r"\w+", value))


def _profile(value: object) -> object:
    return "\n".join(f"{k}: {v}" for k, v in value.items()) if isinstance(value, dict) else value


def _id(value: object) -> object:
    return str(value) if type(value) in (int, UUID) else value


def _zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("write an IANA name, such as Europe/London") from None


def _show_defaults(schema: dict[str, Any]) -> None:
    """Studio fills its form from these, and would otherwise override the environment."""
    for name, value in Context().model_dump().items():
        field = schema["properties"][name]
        subclassed = field.get("default", value) not in (value, Context.model_fields[name].default)
        if (name == "model" or "default" in field) and not subclassed:
            field["default"] = value


def _prompt(node: str) -> dict[str, Any]:
    return {"langgraph_nodes": [node], "langgraph_type": "prompt"}


def _is_local(model: object) -> bool:
    if isinstance(model, BaseChatModel):
        return model._llm_type == "longthread-embedded"
    return str(model).startswith("local:")


Model = Annotated[
    str | BaseChatModel,
    PlainValidator(_model),
    PlainSerializer(lambda model: model, return_type=Any),
    WithJsonSchema({"type": "string"}),
]
Text = Annotated[str, Field(max_length=limits.MESSAGE_CHARACTERS), AfterValidator(str.strip)]


class Context(BaseModel):
    """How one run answers and remembers. Keys and endpoints come only from the environment."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, json_schema_extra=_show_defaults
    )

    model: Model = Field(
        default_factory=lambda: OPENAI_MODEL if os.getenv("OPENAI_API_KEY") else EMBEDDED_MODEL,
        description="The chat model: provider:model, or local:<Hugging Face id or folder>.",
    )
    summary_model: Model = Field(
        default_factory=lambda given: given.get("model"),
        description="The model that proposes changes to the summary. By default, the chat model.",
    )
    system_prompt: Text = Field(
        default=prompts.SYSTEM_PROMPT,
        description="The chat model's instructions.",
        json_schema_extra=_prompt("respond"),
    )
    summary_prompt: Text = Field(
        default=prompts.SUMMARY_PROMPT,
        description="The summary model's instructions.",
        json_schema_extra=_prompt("summarize"),
    )
    user_profile: Annotated[Text, BeforeValidator(_profile)] = Field(
        default="", description="Name, plan, locale and the like, quoted in every prompt."
    )
    summarize_after_turns: int = Field(
        default=4, ge=1, description="Summarize when turn_count reaches this number."
    )
    triggers: Annotated[list[Trigger], BeforeValidator(_names)] = Field(
        default=list(get_args(Trigger)), description="What may start a summary."
    )
    keep_last_k: int = Field(default=2, ge=0, description="Messages kept verbatim after a summary.")
    max_prompt_tokens: int = Field(
        default_factory=lambda given: 2000 if _is_local(given.get("model")) else 4000,
        ge=limits.MIN_PROMPT_TOKENS,
        le=limits.MAX_PROMPT_TOKENS,
        description="The whole prompt: 4000 by default, 2000 for a local model. "
        "The summary gets at most a quarter.",
    )
    review_summaries: bool = Field(
        default=False,
        description="Pause at review, for a person to approve, edit or reject each summary.",
    )
    summary_timeout: float = Field(
        default_factory=lambda given: 600 if _is_local(given.get("summary_model")) else 60,
        gt=0,
        le=3600,
        description="Seconds to wait for the summary model: 60 by default, 600 for a local model.",
    )
    user_id: Annotated[str, BeforeValidator(_id), Field(max_length=256, pattern=r"^[^\x00]*$")] = (
        Field(
            default="",
            description="Whose thread this is. On a server with auth, only a service key may name "
            "someone other than the caller.",
        )
    )
    recall_across_threads: bool = Field(
        default=False,
        description="Also use the Standing notes and lines of this user's other threads.",
    )
    model_profile: Literal["standard", "small"] = Field(
        default_factory=lambda given: (
            "small" if _is_local(given.get("summary_model")) else "standard"
        ),
        description="With small, the summary model gets an example, fewer notes and stricter "
        "checks. By default, small for a local model.",
    )
    keep_transcript: bool = Field(
        default=False, description="Leave folded messages in messages, for clients that draw it."
    )
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        default="",
        description="The user's time zone, such as Europe/London, which decides what today is. "
        "By default, the machine's.",
    )
    token_counter: SkipJsonSchema[Callable[[str], int] | None] = Field(default=None, exclude=True)

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def added_tokens(self) -> int:
        """What the embedded model adds to a prompt."""
        added = f"{prompts.KEEP_TO}\n{prompts.MOVE_ON}\n{prompts.REPLY_IN}"
        added += f"\n{prompts.ONLY_ADVICE}\n\n{prompts.NEW_MESSAGE}"
        return count_text(added) * _is_local(self.model)

    @property
    def summarizes_locally(self) -> bool:
        return _is_local(self.summary_model)

    @property
    def profile(self) -> Profile:
        return SMALL if self.model_profile == "small" else STANDARD

    @property
    def chat_profile(self) -> Profile:
        """`model_profile` is of the summary model, which the chat model need not be."""
        own = SMALL if _is_local(self.model) else STANDARD
        return self.profile if self.model == self.summary_model else own

    @model_validator(mode="before")
    @classmethod
    def _from_environment(cls, given: dict[str, Any]) -> dict[str, Any]:
        found = {name: os.getenv(f"LONGTHREAD_{name.upper()}") for name in cls.model_fields}
        # Studio's form sends an empty string for a model or number that was left blank.
        texts = ("system_prompt", "user_profile")
        given = {k: v for k, v in given.items() if v is not None and (v != "" or k in texts)}
        return {**{name: value for name, value in found.items() if value}, **given}

    @model_validator(mode="after")
    def _prompts_fit(self) -> Self:
        budget = self.max_prompt_tokens
        size = count_messages(instructions_for(self.system_prompt, self.user_profile, date.max))
        if size > budget * 0.6:
            raise ValueError(
                f"system_prompt and user_profile take {size} tokens, over 60% of "
                f"max_prompt_tokens ({budget}): shorten them or raise it"
            )
        if not Drafter(self.summary_prompt, budget, profile=self.profile).is_usable:
            raise ValueError(
                f"summary_prompt leaves no room for messages in max_prompt_tokens ({budget}): "
                "shorten it or raise the budget"
            )
        return self


def settings_in(context: object, schema: type[Context]) -> dict[str, Any]:
    """The fields of `schema` that another graph's context sets, whatever its type."""
    names = context.model_fields_set if isinstance(context, Context) else schema.model_fields
    if not isinstance(context, Mapping):
        context = {name: getattr(context, name) for name in names if hasattr(context, name)}
    return {name: value for name, value in context.items() if name in schema.model_fields}


def about_the_user(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that describe the user, where their values are of the kind that we mean."""
    found = {}
    for name in settings.keys() & {"user_profile", "timezone", "user_id", "recall_across_threads"}:
        with suppress(ValueError):
            field = Context.model_fields[name]
            found[name] = TypeAdapter(field.rebuild_annotation()).validate_python(settings[name])
    return found
