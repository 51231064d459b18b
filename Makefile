# Each target sets up what it needs in $(VENV). Pass arguments as in `make bench ARGS="--quick startup"`.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
DEMO := --store swale-store

.PHONY: demo test lint format bench constraints

demo: $(VENV)/.base
	$(BIN)/swale run examples/local.toml --rerun all $(DEMO)
	$(BIN)/swale status local none $(DEMO)
	$(BIN)/swale output local none second $(DEMO)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what is installed for development. Run it on the Python of .python-version, whose pins suit 3.15 too.
constraints: $(VENV)/.dev
	{ echo "# The versions that the tests pass with. Written by \`make constraints\`."; \
	  $(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools; } > $(VENV)/pins
	mv $(VENV)/pins constraints.txt

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@ $(VENV)/.base

# Debian's Python comes without ensurepip. Its pip, if that is installed, can stand in.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
	  { echo "swale needs Python 3.14 or newer: name one, as in make PYTHON=python3.15" >&2; exit 1; }
	@if $(PYTHON) -c 'import ensurepip' 2>/dev/null; then \
	  $(PYTHON) -m venv $(VENV); \
	elif $(PYTHON) -c 'import pip' 2>/dev/null; then \
	  $(PYTHON) -m venv --without-pip $(VENV) && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip; \
	else \
	  echo "$(PYTHON) has neither ensurepip nor pip: on Debian or Ubuntu, apt install python3-venv" >&2; exit 1; \
	fi
