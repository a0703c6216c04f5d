"""Reads conversations from the files that people have."""
