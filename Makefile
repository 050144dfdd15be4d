PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# pyg-lib and torch-sparse are not on PyPI as wheels, so their tests get a conda-forge environment.
CONDA ?= .conda
SOURCE := PYTHONPATH=.:labels

.PHONY: install demo test test-system lint format test-extensions test-triton check-pins check-wheel check-git gpu

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name it, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/musigain generate pop --out runs/pop
	$(BIN)/musigain label runs/pop --target relation --out runs/labels.parquet
	$(BIN)/musigain run runs/pop --target relation --workers 2 --out runs/demo

test: install
	$(PYTEST) -m "not system"

test-system: install
	$(PYTEST) -m system

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-triton: $(VENV)/triton
	$(BIN)/pytest tests/kernels -k triton

$(VENV)/triton: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[gpu]"
	touch $@

test-extensions: $(CONDA)
	$(CONDA)/bin/python -m pytest tests/training/test_pyg_extensions.py

$(CONDA):
	micromamba create --quiet --yes --prefix $(abspath $@) --override-channels --channel conda-forge \
		python=3.11 'pyg-lib=0.4.0=cpu*' 'pytorch=2.7.1=cpu*' pytorch_geometric pytorch_sparse \
		filelock joblib 'numba>=0.62,<0.69' pyarrow pytest safetensors scipy threadpoolctl

check-pins: install
	UV=$(BIN)/uv .ci/check-pins

check-wheel check-git:
	PYTHON=$(PYTHON) .ci/check-install $(@:check-%=%)

# Uses $(PYTHON) as it is. It needs torch with CUDA, Triton, PyG, Numba, pyarrow, safetensors, filelock,
# joblib, threadpoolctl and pytest.
gpu:
	$(SOURCE) $(PYTHON) -m benchmarks.gpu

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
