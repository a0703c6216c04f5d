"""Erases one text from a thread, wherever a copy of it is."""
