PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DATA ?= ../shared/data

.PHONY: dev test lint bench

dev: .venv/.server
	$(BIN)/langgraph dev --n-jobs-per-worker 10 $(ARGS)

test: .venv/.test
	$(BIN)/pytest --data=$(DATA) $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python -m bench --data $(DATA) $(ARGS)

.venv/.server: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Longthread needs Python 3.11 or later: make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	$(PIP) --editable '.[server]'
	@touch $@

.venv/.test: .venv/.server
	$(PIP) --editable '.[postgres]' --group test
	@touch $@

.venv/.bench: .venv/.test
	$(PIP) --group bench
	@touch $@
