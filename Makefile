# Each target installs what it needs into $(VENV), and again when pyproject.toml changes.
PYTHON ?= python3
VENV ?= .venv
# lowest-direct takes the oldest allowed version of every direct dependency. Give it its own VENV.
RESOLUTION ?= highest

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
ifeq ($(RESOLUTION),highest)
INSTALL := $(PIP) --editable
else
# Unlike pip, uv leaves no bytecode. If Python may not write any, each new process compiles anew.
INSTALL := $(PIP) uv && $(BIN)/uv pip install --quiet --python $(BIN)/python \
	--compile-bytecode --resolution $(RESOLUTION) --editable
endif

.PHONY: demo test lint docs bench bench-scale simulate
# Two installs into one environment would collide, and two benchmarks would disturb each other.
.NOTPARALLEL:

demo: $(VENV)/.has-cli
	@$(BIN)/python examples/segments.py
	@$(BIN)/binm demo

# The tests start many processes, each of which would compile the package if it may not cache it.
test: $(VENV)/.has-test
	@$(BIN)/python -m compileall -q polars_binmetrics benchmarks
	$(BIN)/python -m pytest -n 2 --dist worksteal

# mypy reads the types of the optional dependencies too.
lint: $(VENV)/.has-lint $(VENV)/.has-cli $(VENV)/.has-dask $(VENV)/.has-delta
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy docs/build_metrics.py examples tests/project/typing_usage.py

docs: $(VENV)/.installed
	$(BIN)/python docs/build_metrics.py

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

bench-scale: $(VENV)/.installed
	$(BIN)/python -m benchmarks.scale

simulate: $(VENV)/.installed
	$(BIN)/python -m benchmarks.interval_coverage
	$(BIN)/python -m benchmarks.audit_error_rates
	$(BIN)/python -m benchmarks.cluster_error_rates
	$(BIN)/python -m benchmarks.precision_error_rates
	$(BIN)/python -m benchmarks.calibration_error_rates
	$(BIN)/python -m benchmarks.question_error_rates
	$(BIN)/python -m benchmarks.monitoring_error_rates
	$(BIN)/python -m benchmarks.diagnosis_error_rates
	$(BIN)/python -m benchmarks.multiclass_error_rates

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@
