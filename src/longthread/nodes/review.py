"""`review`: pause for a person, in the approve / edit / reject form that Agent Chat UI draws."""

from typing import Annotated, Literal

from langgraph.runtime import Runtime
from langgraph.types import interrupt
from pydantic import BaseModel, ConfigDict, Field

from longthread.context import Context
from longthread.memory.summary.items import difference
from longthread.memory.text.messages import now
from longthread.nodes.commit import proposal
from longthread.nodes.verify import draft_of, to_be_folded
from longthread.runtime import limits
from longthread.runtime.run import Run, Update
from longthread.state import ChatState

Text = Annotated[str, Field(max_length=limits.MESSAGE_CHARACTERS, pattern=r"^[^\x00]*$")]


class Arguments(BaseModel):
    summary: Text


class EditedAction(BaseModel):
    name: str = "review_summary"
    args: Arguments


class Approve(BaseModel):
    type: Literal["approve"]


class Edit(BaseModel):
    type: Literal["edit"]
    edited_action: EditedAction


class Reject(BaseModel):
    type: Literal["reject"]
    message: Text | None = None


class ReviewAnswer(BaseModel):
    """One decision on the proposed summary."""

    model_config = ConfigDict(hide_input_in_errors=True)

    decisions: list[Annotated[Approve | Edit | Reject, Field(discriminator="type")]] = Field(
        min_length=1, max_length=1
    )


def review(state: ChatState, runtime: Runtime[Context]) -> Update:
    """Pause until a person approves, edits or rejects the proposed summary."""
    run = Run.of(state, runtime, resumes=True)
    proposed = proposal(state, run)
    changed = "\n".join(difference(state.get("summary") or "", proposed)) or "No change."
    action = {"name": "review_summary", "args": {"summary": proposed}, "description": changed}
    allowed = {"action_name": action["name"], "allowed_decisions": ["approve", "edit", "reject"]}
    request = {"action_requests": [action], "review_configs": [allowed]}
    [decision] = interrupt(request, response_schema=ReviewAnswer).decisions
    outcome: dict[str, str] = {"decision": decision.type, "by": run.user, "at": now()}
    if isinstance(decision, Edit):
        outcome["summary"] = decision.edited_action.args.summary
    if isinstance(decision, Reject):
        outcome["message"] = decision.message or ""
        asked = sum(message.type == "human" for message in to_be_folded(state))
        outcome["through_turn"] = str(run.turns + asked)
    return {"draft": {**draft_of(state), "review": outcome}}
