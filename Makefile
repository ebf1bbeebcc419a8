PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt

# Many tests start the command afresh, and each would compile all of it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo sandbox test test-slow pytest lint format reference

demo: .venv/.runs
	@$(BIN)/casekeep demo

sandbox: .venv/.runs
	@$(BIN)/casekeep sandbox

test: .venv/.tests
	@$(MAKE) --no-print-directory -j2 lint pytest

pytest: .venv/.tests
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not slow"

test-slow: .venv/.tests
	$(BIN)/pytest -q -n 3 --dist worksteal -m slow --timeout 900

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.tests
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

reference: .venv/.tests
	$(BIN)/python docs/generate.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Casekeep needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runs: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev,postgres,bedrock,vertex]'
	@touch $@ .venv/.runs
