"""Whose thread a run is part of."""

from longthread.archive.threads import LOCAL, NOBODY
from longthread.errors import InputError
from longthread.runtime.environment import is_service


def named_by(caller: str, user_id: str) -> str:
    """The user that a caller names, if it may. Empty where the name stands for no one.

    Code in this process has no caller, and neither has a server without auth.
    """
    if not user_id or user_id in (NOBODY, LOCAL) or is_service(user_id):
        return ""
    if user_id != caller and caller not in (NOBODY, LOCAL) and not is_service(caller):
        raise InputError(
            "user_id names someone other than the caller. Leave it out, or use a key from "
            "LONGTHREAD_SERVICE_KEYS."
        )
    return user_id


def person_of(caller: str, user_id: str) -> str:
    """A service is not a person: its threads are those of many."""
    return named_by(caller, user_id) or (NOBODY if is_service(caller) else caller)
