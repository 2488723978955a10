PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock

.PHONY: run test lint chaos bench lock

run: .venv/.core  ## Start the quickstart example.
	cd examples/quickstart && $(BIN)/duetime run $(ARGS)

test: .venv/.dev  ## Run the tests.
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

lint: .venv/.dev  ## Check style, types and import layers.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.dev  ## Deal 200 faults to three runners, on each database.
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.peers  ## Measure duetime against its peers.
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(BIN)/uv  ## Pin every dependency. ARGS=--upgrade moves the pins.
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--group peers --no-annotate --no-header pyproject.toml -o requirements.lock $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv

.venv/.core: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.core
	$(INSTALL) --editable '.[all]' --group dev
	touch $@

.venv/.peers: .venv/.dev
	$(INSTALL) --group peers
	touch $@
