# Every target sets up .venv first, so each works on a fresh clone.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs benchmark

demo: .venv/.base
	$(BIN)/shortcutlab run parity

test: .venv/.dev
	$(BIN)/pytest -n 2 -q

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: .venv/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

benchmark: .venv/.benchmark
	$(BIN)/python benchmarks/trainer.py
	$(BIN)/python benchmarks/command.py
	$(BIN)/python benchmarks/moments.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shortcutlab needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.base .venv/.docs

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	@touch $@ .venv/.base

.venv/.benchmark: .venv/.dev
	$(BIN)/python -m pip install --quiet --editable '.[dev,benchmark]'
	@touch $@
