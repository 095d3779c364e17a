# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint stubs bench bench-distributed footprint

demo: .venv/demo.ready
	$(BIN)/python examples/digits.py

test: .venv/test.ready
	$(BIN)/python -m pytest -q -n auto

test-slow: .venv/test.ready .venv/examples.ready .venv/peers/torch/ready
	TORCH_PYTHON=.venv/peers/torch/bin/python $(BIN)/python -m pytest -q -m slow
	$(BIN)/python -m pytest -q -n auto --generate-all tests/test_ops.py
	for shape in 32x64 32x16 16x16; do \
		$(BIN)/python -m pytest -q -n auto --registers $$shape tests/test_kernels.py || exit; done

lint: .venv/lint.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Editors cannot see the names that declarations add, so run this after adding a public op.
stubs: .venv/lint.ready
	$(BIN)/python tools/stubs.py

# ONLY picks rows by prefix, as in `make bench ONLY="small/ model/"`.
bench: .venv/demo.ready .venv/peers/torch/ready .venv/peers/paddle/ready
	$(BIN)/python benchmarks/compare.py --torch .venv/peers/torch/bin/python \
		--paddle .venv/peers/paddle/bin/python $(if $(ONLY),--only $(ONLY))

bench-distributed: .venv/mpi.ready
	$(BIN)/python benchmarks/distributed.py

footprint: .venv/demo.ready .venv/peers/torch/ready
	$(BIN)/python benchmarks/footprint.py --torch .venv/peers/torch/bin/python

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

PEER_torch := torch==2.13.0 numpy
PEER_paddle := paddlepaddle==3.3.1

.venv/peers/%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PEER_$*)
	touch $@
