"""Finds a graph for the command line: in ./langgraph.json, in a file, or Longthread's own."""

import inspect
import json
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from langgraph.graph.state import CompiledStateGraph, StateGraph

from longthread.errors import InputError, SetupError
from longthread.graph import builder
from longthread.runtime.graphs import CHATBOT, has_memory


def _full(source: str) -> str:
    place, _, variable = source.rpartition(":")
    return f"{Path(place).resolve()}:{variable}" if place.endswith(".py") else source


class Project:
    def __init__(self) -> None:
        file = Path("langgraph.json")
        try:
            config = json.loads(file.read_text()) if file.exists() else {}
            self.sources: dict[str, str] = {
                name: _full(source["path"] if isinstance(source, dict) else source)
                for name, source in config.get("graphs", {}).items()
            }
        except (OSError, ValueError, KeyError, AttributeError) as error:
            raise SetupError(f"Cannot read ./langgraph.json: {error}") from None
        self.listed = set(self.sources)
        self._folders = [".", *config.get("dependencies", [])]

    def name_of(self, choice: str) -> str:
        """The id that `--graph` stands for, as a server would record it."""
        if choice in self.sources or choice == CHATBOT:
            return choice
        if ":" not in choice:
            known = ", ".join(dict.fromkeys([*self.sources, CHATBOT]))
            raise InputError(f"There is no graph {choice}. Give one of {known}, or file.py:name.")
        source = _full(choice)
        name = next((name for name, its in self.sources.items() if its == source), source)
        self.sources[name] = source
        return name

    def _import(self, source: str) -> Any:
        sys.path += [str(Path(folder).resolve()) for folder in self._folders]
        place, _, variable = source.rpartition(":")
        if not place.endswith(".py"):
            return getattr(import_module(place), variable)
        spec: Any = spec_from_file_location(f"longthread_project_{Path(place).stem}", place)
        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, variable)

    async def load(self, name: str) -> CompiledStateGraph[Any, Any, Any, Any]:
        if name not in self.sources:
            return builder.compile()
        try:
            found = self._import(self.sources[name])
            if inspect.isfunction(found):  # a factory, which may take the run's config
                found = found(*[{"configurable": {}}][: len(inspect.signature(found).parameters)])
                found = await found if inspect.isawaitable(found) else found
        except Exception as error:
            raise SetupError(f"Cannot load {name}: {type(error).__name__}: {error}") from None
        found = found.compile() if isinstance(found, StateGraph) else found
        if not isinstance(found, CompiledStateGraph):
            raise SetupError(f"{name} is not a graph, or a function that returns one.")
        # A project that has nothing to do with Longthread may use the same name.
        return builder.compile() if name == CHATBOT and not has_memory(found) else found
