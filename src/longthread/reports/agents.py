"""Finds the settings and the model of an agent that has the middleware."""

from inspect import getclosurevars
from typing import Any

from longthread.context import Context


def agent_context(graph: Any) -> Context | None:
    """None for any other graph. `create_agent` has no public way to its middleware or model."""
    work = (
        {n: getattr(node.bound, "func", None) for n, node in graph.nodes.items()} if graph else {}
    )
    hooks = [getattr(hook, "__self__", None) for hook in work.values()]
    if model_node := work.get("model"):
        from longthread.middleware import LongthreadMiddleware

        for hook in hooks:
            if isinstance(hook, LongthreadMiddleware):
                return hook.context(getclosurevars(model_node).nonlocals.get("model"))
    inner = (agent_context(subgraph) for _, subgraph in graph.get_subgraphs()) if graph else ()
    return next(filter(None, inner), None)
