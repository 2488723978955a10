PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock

# The tests start hundreds of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

# The core, both databases, conversion, and a little of each extra.
SLICE := tests/model tests/testing tests/cadence/test_rules.py tests/cadence/test_zones.py \
	tests/timers/test_callbacks.py tests/sources tests/store/test_connections.py \
	tests/store/test_fixtures.py tests/engine/running/test_tracing.py \
	tests/app/test_durable_timers.py tests/app/test_durable_timers_awaited.py \
	tests/app/test_hosting.py tests/cli/test_main.py tests/cli/test_tenants.py tests/cli/test_lua.py \
	tests/work/test_function.py tests/work/test_http.py tests/work/test_celery.py \
	tests/web/test_actions.py tests/web/test_command.py tests/monitoring

# The last version among the classifiers, or any later one that is to be had.
NEWEST := >=$(lastword $(shell sed -n 's/.*Python :: \(3\.[0-9]*\)".*/\1/p' pyproject.toml))

.PHONY: run test test-slow test-newest test-lowest environments lint chaos simulate bench lock

run: .venv/.core  ## Start the quickstart example.
	cd examples/quickstart && $(BIN)/duetime run $(ARGS)

test: .venv/.dev  ## Run the tests, but for the slow ones.
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m 'not slow' $(ARGS)

test-slow: .venv/.dev  ## Run those: browsers, whole projects, large sizes, sweeps, faults and packaging.
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m slow $(ARGS)

test-newest: .venv-newest/.dev  ## Run a slice of the tests on the newest Python and Django.
	.venv-newest/bin/python --version
	.venv-newest/bin/python -m django --version
	.venv-newest/bin/pytest --numprocesses 2 --dist worksteal $(SLICE) tests/in_django $(ARGS)

test-lowest: .venv-lowest/.dev  ## Run the slice on the lowest versions that pyproject.toml allows.
	.venv-lowest/bin/pytest --numprocesses 2 --dist worksteal $(SLICE) $(ARGS)

environments: .venv-lowest/.dev .venv-newest/.dev  ## Prepare those two, without running tests.

lint: .venv/.dev  ## Check style, types and import layers.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.dev  ## Deal 200 faults to three runners, on each database.
	$(BIN)/python -m tests.chaos $(ARGS)

simulate: .venv/.dev  ## Deal 100,000 faults to simulated runners. ARGS="--db postgres" deals 10,000.
	$(BIN)/python -m tests.simulator $(ARGS)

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

.venv-newest/pyvenv.cfg: pyproject.toml | $(BIN)/uv
ifneq ($(shell command -v micromamba),)
	rm -rf .venv-newest-python
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-newest-python \
		--override-channels --channel conda-forge 'python$(NEWEST)'
	$(BIN)/uv venv --quiet --clear --python .venv-newest-python/bin/python $(@D)
else
	$(BIN)/uv venv --quiet --clear --managed-python --python '$(NEWEST)' $(@D)
endif

# A new Python may have no wheel of lupa yet. These settings cut its build from minutes.
.venv-newest/.dev: .venv-newest/pyvenv.cfg requirements.lock
	CFLAGS=-O0 LUPA_NO_LUAJIT=true $(BIN)/uv pip install --quiet --python $(@D) \
		--constraints requirements.lock --editable '.[all]' --group dev
	touch $@

# Our own dependencies go to their floors. The rest keep their pins, wherever the floors allow.
.venv-lowest/.dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip compile --quiet --python $(@D) --all-extras --resolution lowest-direct --no-deps \
		pyproject.toml -o $(@D)/floors.txt
	cp requirements.lock $(@D)/pins.txt
	$(BIN)/uv pip compile --quiet --python $(@D) --all-extras --group dev \
		--constraints $(@D)/floors.txt pyproject.toml -o $(@D)/pins.txt
	$(BIN)/uv pip install --quiet --python $(@D) --requirements $(@D)/pins.txt --editable .
	touch $@
