PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
LAB := tests/lab/run
# `make cluster ON=docker` runs the cluster tests on kindest/node in your own Docker.
ON ?= lab
RUNNER_lab := $(LAB)
RUNNER_docker := tests/real/run
SHELL_FILES = $(shell grep -rlIE '^\#!.*\b(ba)?sh$$|^\# shellcheck shell' .ci nodeimg scripts tests)

export PATH := $(BIN):$(PATH)

.PHONY: test lint unit cluster lab demo soak bench
.NOTPARALLEL:

test: lint unit cluster

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q nodeimg
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck --external-sources $(SHELL_FILES)

unit: $(INSTALLED)
	$(BIN)/pytest -m 'not cluster'

# Where the lab cannot run, pytest skips these tests and prints why.
cluster: $(INSTALLED)
	if [ $(ON) != lab ] || $(LAB) --check; then runner=$(RUNNER_$(ON)); fi; \
	$$runner $(BIN)/pytest -m cluster --durations=10

lab:
	$(LAB) --setup

demo: $(INSTALLED)
	scripts/demo

soak: $(INSTALLED)
	$(RUNNER_$(ON)) $(BIN)/pytest tests/cluster/boot/soak.py

bench: $(INSTALLED)
	$(LAB) $(BIN)/python -m bench $(ONLY)
