"""The summary: its items, how they are drafted, and how they are checked."""
