# `make run` and `make test` each do all the set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-nodes lint bench gpu-check reproduce install

run: install  ## Train HGCN on the built-in epidemic tree with two Ray workers; ARGS adds settings
	$(BIN)/hgnn-dist train configs/sir_nc.yaml $(ARGS)

test: install
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder $(ARGS)

test-nodes: install  ## Two Ray nodes in network namespaces. Needs root, and runs alone
	HGNN_DIST_NODE_TESTS=1 $(BIN)/pytest tests/launch/test_two_nodes.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

bench: install  ## Speed beside the peers; ARGS names sections. Data sets come from HGNN_DIST_DATA
	$(BIN)/python benchmarks/bench.py $(ARGS)

gpu-check: install  ## All that needs a GPU, in under ten minutes; ARGS=--no-ray starts no Ray
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

reproduce: install  ## The papers' tables, resumably, in runs/reproduce; ARGS names tables
	$(BIN)/python benchmarks/reproduce.py $(ARGS)

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@command -v $(PYTHON) >/dev/null || { \
	  echo "$(PYTHON) was not found. Install Python 3.10 to 3.12, then pass PYTHON=<its name>." >&2; \
	  exit 2; }
	@$(PYTHON) hgnn_dist/cli/interpreter.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	@touch $@
