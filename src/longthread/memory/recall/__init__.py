"""Finding the earlier lines that a message needs."""
