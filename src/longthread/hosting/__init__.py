"""The server that this process is part of, if any, and keeping in step with it."""
