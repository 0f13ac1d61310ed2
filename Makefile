PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test-browser bench chaos chaos-kubernetes sandbox-image test-kubernetes install lint test test-install

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: install
	$(BIN)/pytest

sandbox-image: install
	PYTHON=$(BIN)/python deploy/local/build-image sandbox dist/sandbox-image.tar

# On a disposable cluster of its own, or the one whose folder BRANCHYARD_TEST_CLUSTER names.
ON_PODS := tests/lifecycle tests/repository/test_flow.py tests/kubernetes
test-kubernetes: install
	PYTHON=$(BIN)/python deploy/local/with-cluster $(if $(MAY_SKIP),--may-skip) \
		$(BIN)/python -m pytest -p tests.kubernetes.plugin $(ON_PODS)

# CHAOS_GROUPS (1000), CHAOS_FAULTS (100) and CHAOS_SEED (1) size the run.
chaos: install
	$(BIN)/pytest --capture=no tests/chaos

chaos-kubernetes: install
	PYTHON=$(BIN)/python deploy/local/with-cluster $(if $(MAY_SKIP),--may-skip) \
		$(BIN)/python -m pytest -p tests.kubernetes.plugin --capture=no tests/chaos -k nothing_is_lost

bench: install
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	$(BIN)/python -m benchmarks $(MEASURES)

# Installs a wheel and a git URL into new environments, and the services into an empty cache.
test-install: install
	$(BIN)/pytest tests/install

# The real agent programs and a real small model, installed once into the user's cache.
.PHONY: demo test-agents
test-agents: install
	$(BIN)/python -m tests.agents.install
	$(BIN)/pytest tests/agents

# Needs `chromium` on PATH.
test-browser: install
	$(BIN)/pytest tests/browser
