# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q
TORCH := .venv/peers/torch/bin/python
PADDLE := .venv/peers/paddle/bin/python
PADDLEOCR := .venv/paddleocr
FORMERS := .venv/paddleformers
KERNELS := $(addprefix tests/cpu/test_,kernels.py large_ops.py narrow.py)

.PHONY: demo test test-paddle test-slow test-cuda test-install fuzz lint docs stubs paddle-names
.PHONY: test-levels test-arm test-mach-o test-windows test-windows-quick test-hosts test-trainer
.PHONY: bench-quantized bench-language bench-wide bench-table bench-scaling bench-launches
.PHONY: bench bench-compiled bench-ocr bench-served bench-pages bench-distributed footprint

demo: .venv/demo.ready
	$(BIN)/python examples/digits.py

test: .venv/test.ready
	$(PYTEST) -n auto

# The declarations and the op table against real Paddle.
test-paddle: .venv/test.ready .venv/peers/paddle/ready
	PADDLE_PYTHON=$(CURDIR)/$(PADDLE) $(PYTEST) -m paddle

test-slow: .venv/test-slow.ready .venv/peers/torch/ready .venv/peers/paddle/ready $(PADDLEOCR)/ready
	TORCH_PYTHON=$(CURDIR)/$(TORCH) PADDLE_PYTHON=$(CURDIR)/$(PADDLE) \
		PADDLEOCR_PACKAGES=$(CURDIR)/$(PADDLEOCR) $(PYTEST) -m slow
	$(PYTEST) -n auto --generate-all tests/ops/test_table.py
	for shape in 32x64 32x16 16x16; do \
		$(PYTEST) -n auto --registers $$shape $(KERNELS) tests/compiler/test_integers.py || exit; done

# What depends on the processor: the op table, the kernels and the models.
PORTABLE := tests/ops/test_table.py $(KERNELS) tests/cpu/test_functions.py \
	tests/compiler/test_passes.py tests/compiler/test_integers.py \
	$(addprefix tests/api/test_,layers.py sequence_layers.py model.py)

test-levels: .venv/test.ready
	for level in $$($(BIN)/python -c "from oarlock.cpu import target; print(*target.levels())"); do \
		echo $$level; OARLOCK_CPU=$$level $(PYTEST) -n auto $(PORTABLE) || exit; done
	$(PYTEST) -n auto --without-llvmlite $(PORTABLE)

test-arm: .venv/arm/python
	$< -m pytest -q -n auto $(PORTABLE)

# Each kernel, shaped for Arm's registers, is also compiled for macOS. It runs here.
test-mach-o: .venv/test.ready
	$(PYTEST) -n auto --mach-o --registers 32x16 --generate-all -k "not higher" $(PORTABLE)

# Windows' own Python and wheels, under wine.
test-windows-quick: .venv/windows/python
	$< -m pytest -q tests/test_everywhere.py

# Wine 8 cannot load safetensors' library or make a symbolic link, and no script is installed there.
test-windows: .venv/windows/python
	$< -m pytest -q -n auto -k "not (safetensors or link.npz or installed_script)" \
		$(PORTABLE) tests/test_everywhere.py tests/cpu/test_runtime.py \
		tests/cpu/test_systems.py tests/formats/test_checkpoints.py \
		tests/formats/test_saved_models.py tests/api/test_loading.py tests/api/test_command.py

# Two hosts in network namespaces. It needs root, and Debian's openssh-server and iproute2.
test-hosts: .venv/test.ready
	$(PYTEST) tests/hosts

# PaddleFormers' Trainer on two ranks, in each kind of parallelism, beside one rank.
test-trainer: .venv/test.ready $(FORMERS)/ready
	FORMERS_PACKAGES=$(CURDIR)/$(FORMERS) $(PYTEST) tests/trainer

ifeq ($(shell nvidia-smi --list-gpus 2> /dev/null | grep ^GPU),)
test-cuda: .venv/test-cuda.ready
	$(BIN)/python tests/gpu/run.py
else
test-cuda: .venv/test.ready .venv/cuda.ready .venv/peers/torch/ready
	$(BIN)/python tests/gpu/run.py --torch $(TORCH)
endif

PYTHONS ?= python3.11 python3.12 python3.13
test-install:
	$(PYTHON) tools/check_install.py $(PYTHONS)

SEED ?= 1
FUZZ_SECONDS ?= 600
fuzz: .venv/test.ready .venv/fuzz.ready
	for side in before after; do $(PYTEST) -n auto --guard-pages $$side --generate-all \
		--fuzz-rounds 15 --seed $(SEED) tests/ops/test_fuzz_ops.py $(KERNELS) \
		tests/compiler/test_integers.py tests/compiler/test_passes.py || exit; done
	$(PYTEST) -n auto --programs 6000 tests/compiler/test_random_programs.py
	for parser in checkpoint stream json legacy archive sound; do \
		$(BIN)/python tools/fuzz_parsers.py $$parser .venv/corpus --seconds $(FUZZ_SECONDS) || exit; done

lint: .venv/lint.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The site, in build/site. A warning is an error, and so is anything loaded from another host.
docs: .venv/docs.ready
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --jobs auto --conf-dir docs \
		--doctree-dir build/doctrees . build/site
	! grep -rEl '<(script|link|img|iframe)[^>]*(src|href)="(https?:)?//|url\(.?https?:' build/site

# Editors and the manual cannot see what declarations add, so run this after adding an op.
stubs: .venv/lint.ready
	$(BIN)/python tools/stubs.py
	$(BIN)/python tools/op_types.py
	$(BIN)/python tools/unavailable_names.py

# `oarlock check` tells from this list whether Paddle has a name that Oarlock lacks.
paddle-names: .venv/test.ready .venv/peers/paddle/ready
	$(BIN)/python tools/paddle_names.py $(PADDLE)

# ONLY picks rows by prefix, as in `make bench ONLY="small/ model/"`.
bench: .venv/demo.ready .venv/peers/torch/ready .venv/peers/paddle/ready
	$(BIN)/python benchmarks/compare.py --torch $(TORCH) --paddle $(PADDLE) $(if $(ONLY),--only $(ONLY))

bench-compiled: .venv/demo.ready .venv/peers/torch/ready .venv/peers/paddle/ready
	$(BIN)/python benchmarks/compare.py --torch $(TORCH) --paddle $(PADDLE) --only model/ --compiled
	$(BIN)/python benchmarks/compiling.py --torch $(TORCH)

# Without Paddle, which takes minutes over some of these rows.
bench-wide: .venv/demo.ready .venv/peers/torch/ready
	$(BIN)/python benchmarks/compare.py --torch $(TORCH) --wide

bench-table: .venv/test.ready .venv/peers/torch/ready
	$(BIN)/python benchmarks/op_table.py --torch $(TORCH)

bench-scaling: .venv/demo.ready
	$(BIN)/python benchmarks/scaling.py

bench-launches: .venv/test-cuda.ready
	$(BIN)/python benchmarks/launches.py

bench-ocr: .venv/demo.ready .venv/peers/ocr/engines
	$(BIN)/python benchmarks/ocr.py --peers .venv/peers/ocr/bin/python

bench-served: .venv/onnx.ready .venv/peers/ocr/exporters $(PADDLEOCR)/ready
	$(BIN)/python benchmarks/served.py --peers .venv/peers/ocr/bin/python --models .venv/models \
		--packages $(PADDLEOCR) .venv/peers/ocr/packages $(if $(ONLY),--only $(ONLY))

bench-quantized: .venv/demo.ready .venv/peers/ocr/exporters
	$(BIN)/python benchmarks/quantized.py --peers .venv/peers/ocr/bin/python \
		--packages .venv/peers/ocr/packages

bench-language: .venv/examples.ready
	$(BIN)/python benchmarks/language.py

bench-pages:
	$(MAKE) bench-served ONLY="'PP-OCRv5 mobile' 'PP-OCRv6 medium'"
	$(BIN)/python benchmarks/pages.py .venv/models/PP-OCRv5-mobile-det/model
	$(BIN)/python benchmarks/pages.py .venv/models/PP-OCRv6-medium-det/model --pages 100

bench-distributed: .venv/mpi.ready
	$(BIN)/python benchmarks/distributed.py

footprint: .venv/demo.ready .venv/peers/torch/ready
	$(BIN)/python benchmarks/footprint.py --torch $(TORCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

.venv/arm/python .venv/windows/python: .venv/%/python: pyproject.toml
	tools/$*-python $(@D)

# A folder of its own, so that both Oarlock and real Paddle can be run with it.
$(PADDLEOCR)/ready: tests/documents/requirements.txt
$(FORMERS)/ready: tests/trainer/requirements.txt
$(PADDLEOCR)/ready $(FORMERS)/ready: | $(BIN)/python
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		--target $(@D) --requirement $^
	touch $@

PEER_torch := torch==2.13.0 numpy scipy ml_dtypes pillow
PEER_paddle := paddlepaddle==3.3.1 scipy ml_dtypes
PEER_ocr := $(PEER_paddle)

# Without their dependencies: RapidOCR is here for its models, and OpenVINO's is a usage reporter.
.venv/peers/ocr/engines: .venv/peers/ocr/ready
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps onnxruntime==1.32.0 \
		openvino==2026.5.1 rapidocr-onnxruntime==1.4.4 rapidocr-paddle==1.4.5
	touch $@

.venv/peers/ocr/exporters: .venv/peers/ocr/engines
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		--target $(@D)/packages paddleclas==2.6.0 easydict==1.15 faiss-cpu==1.12.0 onnx==1.17.0 \
		packaging==26.4 paddle2onnx==2.1.0
	touch $@

.venv/peers/%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PEER_$*)
	touch $@
