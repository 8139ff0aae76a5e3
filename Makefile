PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds lint

demo: .venv/installed
	$(BIN)/ateam launch --agents 8

test: .venv/installed-test
	$(BIN)/pytest -q -n 2

# Compiled code checks no index, so its tests run once more with numba's checks.
KERNEL_TESTS := tests/agents $(addprefix tests/library/,compiled neighbours published reduction stack teaching)

test-bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2 $(KERNEL_TESTS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
