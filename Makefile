PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := review reports policy repository serve quota scale

.PHONY: demo test lint bench chaos

demo: .venv/.base
	$(BIN)/forgeonce demo

test: lint
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	set -e; for name in $(BENCHMARKS); do PYTHONPATH=tests $(BIN)/python bench/$$name.py; done

chaos: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m chaos

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
