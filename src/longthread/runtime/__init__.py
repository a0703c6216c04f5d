"""What surrounds a run: its settings, its lock, input checks and limits."""
