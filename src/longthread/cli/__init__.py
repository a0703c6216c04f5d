"""The `longthread` command."""
