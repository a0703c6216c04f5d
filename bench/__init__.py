"""Benchmarks. `python -m bench --help` lists them; docs/benchmarks.md has the method."""
