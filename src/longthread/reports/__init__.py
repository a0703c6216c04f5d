"""What people read of a thread: its record and its handoff."""
