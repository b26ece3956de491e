PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
LAB := tests/lab/run
# ON=docker, ON=lab or ON=vm says where clusters run. By default: your Docker, else the lab.
ANYWHERE := ON=$(ON) tests/anywhere
RESULTS := $(abspath $(VENV))/results
SHELL_FILES = $(shell grep -rlIE '^\#!.*\b(ba)?sh$$|^\# shellcheck shell' .ci nodeimg scripts tests)

export PATH := $(BIN):$(PATH)

.PHONY: test lint unit cluster lab demo soak bench
.NOTPARALLEL:

test: lint unit cluster
	@$(BIN)/python -m tests.report $(RESULTS)/unit.xml $(RESULTS)/cluster.xml

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q nodeimg
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/shellcheck --external-sources $(SHELL_FILES)

unit: $(INSTALLED)
	$(BIN)/pytest -m 'not cluster' -n auto --maxprocesses 8 --dist loadfile --junitxml $(RESULTS)/unit.xml

cluster: $(INSTALLED)
ifeq ($(ON),vm)
	tests/vm/run
else
	$(ANYWHERE) $(BIN)/pytest -m cluster --durations=10 --junitxml $(RESULTS)/cluster.xml
endif

lab:
	$(LAB) --setup

demo: $(INSTALLED)
	scripts/demo

soak: $(INSTALLED)
	$(ANYWHERE) $(BIN)/pytest tests/cluster/boot/soak.py

bench: $(INSTALLED)
	$(BIN)/python -m bench.boot.programs
	$(LAB) $(BIN)/python -m bench $(ONLY)
