"""The rules of memory, as plain functions. Nothing here imports a graph, server or UI."""
