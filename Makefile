PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# The tests start many Python processes, which should not each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: install demo test lint screenshots bench chaos postgres

install: $(INSTALLED)

demo: $(INSTALLED)
	@$(BIN)/pausegate demo

test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 $(ARGS)

screenshots: $(INSTALLED)
	$(BIN)/python -m tests.console.showcase

bench: $(INSTALLED) postgres
	@$(BIN)/python -m benchmarks $(if $(QUICK),side_by_side,$(PARTS))

chaos: $(INSTALLED) postgres
	@$(BIN)/python -m tests.chaos $(if $(RUNS),--runs $(RUNS)) $(if $(SEED),--seed $(SEED)) $(ARGS)

postgres: $(INSTALLED)
	@command -v initdb >/dev/null || $(BIN)/python .ci/install_programs.py .tools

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
