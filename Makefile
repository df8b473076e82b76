PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOGS ?= examples/runs/{experiment}/{trial}/{node}.log
LISTEN ?= 127.0.0.1:9750
STATE ?= $(if $(filter file,$(origin LOGS)),$(shell mktemp -d),.state)

.PHONY: run install test lint test-integration bench wheel

$(VENV)/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The examples get a new state folder each time, so that their decisions show again.
run: $(VENV)/installed
	$(BIN)/logwatch run '$(LOGS)' --listen '$(LISTEN)' --state '$(STATE)'

# Needs root. Installs the command and the systemd service, and starts it: see docs/systemd.md.
install:
	systemd/install.sh

test: $(VENV)/installed
	$(BIN)/pytest -q

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs root on Debian 12. SUITES=slurm runs one folder of tests/integration.
test-integration: $(VENV)/installed
	BIN=$(abspath $(BIN)) tests/integration/run '$(SUITES)'

bench: $(VENV)/installed
	@test -n '$(MLPERF)' || { echo 'set MLPERF to a folder or tar archive of real logs: see docs/performance.md' >&2; exit 2; }
	benchmarks/install.sh
	$(BIN)/python -m benchmarks --logs '$(MLPERF)'

wheel: $(VENV)/installed
	$(BIN)/python -m build --wheel
