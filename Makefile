# Needs Rust and the Python of .python-version. Everything else is installed into .venv.
PYTHON_VERSION := $(shell cat .python-version)
# The interpreters to try, in order. `make PYTHON=/path/to/python` names another.
PYTHON ?= python$(PYTHON_VERSION) python3 python
# The optional embedding library has no build for this version yet. The base package supports it.
NEXT_PYTHON_VERSION := 3.15
BIN := .venv/bin
VENV_STAMP := .venv/python-$(PYTHON_VERSION)
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust_core -name target -prune -o -type f -print)
BENCHMARKS := quality stories speed scale options messy order duplicates files partition estimators words web service archive feeds faults sharding soak

export PYO3_PYTHON := $(abspath $(BIN)/python)

# $(call find_python,CANDIDATES,VERSION) is the first candidate that runs and has that version.
find_python = $(firstword $(foreach candidate,$(1),\
	$(if $(filter $(2).%,$(shell $(candidate) --version 2>/dev/null)),$(candidate))))
INTERPRETER = $(or $(call find_python,$(PYTHON),$(PYTHON_VERSION)),\
	$(error Install Python $(PYTHON_VERSION), for example with `uv python install $(PYTHON_VERSION)`))
NEXT_INTERPRETER = $(call find_python,python$(NEXT_PYTHON_VERSION),$(NEXT_PYTHON_VERSION))
require_rust = $(if $(shell command -v cargo),,$(error Install Rust, from https://rustup.rs))

.PHONY: demo test test-next-python check bench kafka-demo

demo: .venv/built
	$(BIN)/textshoal demo

test: check
	cargo test --locked --workspace --exclude textshoal-bindings
	$(BIN)/python tests/support/broker.py
	$(BIN)/pytest

# The extension uses the stable ABI, so the build in python/ serves the next version too.
test-next-python: .venv/built
	$(if $(NEXT_INTERPRETER),.ci/check-base-package $(NEXT_INTERPRETER),\
	@echo "Skipped: python$(NEXT_PYTHON_VERSION) is not installed")

check: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

bench: .venv/dev
	$(BIN)/pip install --quiet --group bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit 1; done

kafka-demo: .venv/dev
	$(BIN)/python tests/support/demo.py

# A .venv of another Python version is replaced.
$(VENV_STAMP):
	$(if $(call find_python,$(BIN)/python,$(PYTHON_VERSION)),,$(INTERPRETER) -m venv --clear .venv)
	$(BIN)/python -m ensurepip --default-pip >/dev/null
	touch $@

.venv/built: $(SOURCES) $(VENV_STAMP)
	$(require_rust)
	$(BIN)/pip install --editable .
	touch $@

.venv/dev: $(SOURCES) $(VENV_STAMP)
	$(require_rust)
	$(BIN)/pip install --quiet --editable ".[all]" --group dev
	touch $@ .venv/built
