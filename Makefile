PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := review whole_job reports policy repository serve quota scale features

.PHONY: demo test test-fast lint bench chaos pins

demo: .venv/.base
	$(BIN)/forgeonce demo

test: lint
	$(BIN)/pytest -n auto

# Under a minute on two cores: no Gitea, no CI runner and no download. tests/conftest.py says what is left out.
test-fast: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal --fast

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# HISTORY names clones of Python or JavaScript projects, whose last commits are then linted and replayed.
bench: .venv/.dev
	set -e; for name in $(BENCHMARKS); do PYTHONPATH=tests $(BIN)/python bench/$$name.py; done
	PYTHONPATH=tests $(BIN)/python bench/history.py $(HISTORY)
	PYTHONPATH=tests $(BIN)/python bench/pushes.py $(HISTORY)

chaos: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m chaos

# The libraries that install.py, and so the action and the templates, install. Needs uv.
PIN := uv pip compile pyproject.toml --quiet --upgrade --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
pins:
	$(PIN) --output-file requirements/core.txt
	$(PIN) --extra policy --constraint requirements/core.txt --output-file requirements/policy.txt \
		$$(sed -n 's/==.*//; s/^[a-z]/--no-emit-package=&/p' requirements/core.txt)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
