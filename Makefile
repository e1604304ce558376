PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# The tests start many Python processes, which should not each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint screenshots bench

install: $(INSTALLED)

demo: $(INSTALLED)
	@$(BIN)/pausegate demo

test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 $(ARGS)

screenshots: $(INSTALLED)
	$(BIN)/python -m tests.console.showcase

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.steps $(ARGS)
	$(BIN)/python -m benchmarks.scale $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict pausegate
	$(BIN)/lint-imports --no-logo

# The examples are copied on install, so a change to them installs again.
$(INSTALLED): pyproject.toml constraints.txt $(shell find examples -type f -not -name '*.pyc')
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
