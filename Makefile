# Needs Python 3.11 or newer. Everything else is installed into .venv, and Kubernetes into the user's cache.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test lint unit e2e e2e-kind e2e-containers e2e-deployed chaos demo bench format
.NOTPARALLEL:

test: lint unit e2e

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: $(INSTALLED)
	$(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 tests/unit examples/plugins $(ARGS)

e2e: $(INSTALLED)
	$(BIN)/pytest -q tests/e2e $(ARGS)

e2e-kind: $(INSTALLED)
	manifests/e2e-kind.sh $(ARGS)

e2e-containers: $(INSTALLED)
	$(BIN)/python -m tests.containers $(ARGS)

e2e-deployed: $(INSTALLED)
	$(BIN)/python -m tests.deployed $(ARGS)

chaos: $(INSTALLED)
	LAHAR_CHAOS=full $(BIN)/pytest -q -s tests/e2e/test_chaos.py $(ARGS)

demo: $(INSTALLED)
	@$(BIN)/python examples/demo.py

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(ARGS)

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Lahar needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements.lock --editable .
	@touch $@
