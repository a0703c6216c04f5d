"""Errors whose message names the cause and the fix.

They derive from ValueError or RuntimeError because the server hides the message of other types.
"""


class LongthreadError(Exception):
    """The base of every error that is written for a person to read."""


class InputError(LongthreadError, ValueError):
    """The caller's input was refused. Nothing was changed."""


class NotFoundError(InputError):
    """The thread, turn or chapter does not exist."""


class SetupError(LongthreadError, RuntimeError):
    """The installation or its environment needs a change."""


class ModelFailure(LongthreadError, RuntimeError):
    """A model could not be reached, or did not answer."""
