PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
INSTALLED := .venv/.installed
READY := .venv/.ready
PYTEST_OPTIONS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-install test-oldest test-newest lint bench pins

demo: $(INSTALLED)
	$(BIN)/labelgap sweep demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS) $(TESTS)

test-install: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/installed.py

# The two ends of what pyproject.toml allows, each in an environment that uv makes anew.
test-oldest: VERSION := 3.11
test-oldest: RESOLUTION := lowest-direct
# These samples hold scikit-learn's own classifiers, which an older scikit-learn cannot run.
test-oldest: PYTEST_OPTIONS += -k 'not (test_stored_models and estimator)'
test-newest: VERSION := 3.14
test-newest: RESOLUTION := highest
test-oldest test-newest:
	uv venv --clear --python $(VERSION) build/$@
	uv pip install --quiet --python build/$@ --only-binary :all: --resolution $(RESOLUTION) --editable .
	uv pip install --quiet --python build/$@ hypothesis playwright pytest pytest-xdist
	OMP_NUM_THREADS=1 build/$@/bin/pytest $(PYTEST_OPTIONS) $(TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.src $(BIN)/lint-imports --no-cache

bench: $(READY)
	$(INSTALL) '.[peers]'
	$(BIN)/python -m benchmarks

# Pins the newest versions that pyproject.toml allows.
pins:
	uv pip compile --quiet --upgrade --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing labelgap into .venv. The first time takes a few minutes and 1.3 GB."
	$(INSTALL) .
	@touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing labelgap and its development tools into .venv."
	$(INSTALL) '.[dev]'
	@touch $@ $(INSTALLED)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "labelgap needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
