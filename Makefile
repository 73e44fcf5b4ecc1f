PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
TORCH ?= torch==2.13.0

.PHONY: demo test test-browser test-encoders test-lowest lint

demo: .venv/demo.stamp
	$(BIN)/fieldwise demo

# The workers fill the cores already, so each gets one thread.
test: .venv/dev.stamp
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

# Installs PyTorch, and downloads the pretrained encoders.
test-encoders: .venv/images.stamp
	$(BIN)/pytest -q -m pretrained tests/media

# Drives the labelling page in Chromium, which must be on the PATH or named by CHROMIUM.
test-browser: .venv/images.stamp
	$(BIN)/pytest -q -m browser tests/label

# Each direct dependency at the lowest version that pyproject.toml allows. TESTS narrows the run.
test-lowest: | $(BIN)/pip
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install -q --python $(LOWEST) --resolution lowest-direct -e ".[audio,dask,rasters,scenes,text]"
	$(BIN)/uv pip install -q --python $(LOWEST) -e ".[dev]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/pytest -q -n auto --maxprocesses 4 $(TESTS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv/images.stamp: .venv/dev.stamp
	$(BIN)/pip install -q "$(TORCH)" -e ".[images]"
	touch $@
