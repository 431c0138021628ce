PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker takes a run of neighbouring tests, so few fixtures are built twice.
PARALLEL ?= --numprocesses logical --maxprocesses 4 --dist worksteal
BENCHMARKS ?= kafka split window capacity daemon evaluate interfaces formats alerts causes gate \
	horizons endurance cluster

.PHONY: demo test test-kafka lint bench dashboards

demo: $(VENV)/.has-demo
	$(BIN)/aucmon demo

test: $(VENV)/.has-test
	$(BIN)/pytest $(PARALLEL) -m "not kafka"

test-kafka: $(VENV)/.has-test
	$(BIN)/pytest $(PARALLEL) -m kafka

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

dashboards: $(VENV)/.has-test
	$(BIN)/python -m deploy.grafana && $(BIN)/python -m deploy.metrics_page

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
