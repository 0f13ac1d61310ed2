PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Lends a disposable cluster, or the one whose folder BRANCHYARD_TEST_CLUSTER names.
WITH_CLUSTER := PYTHON=$(BIN)/python deploy/local/with-cluster $(if $(MAY_SKIP),--may-skip)
PYTEST_ON_PODS := $(WITH_CLUSTER) $(BIN)/python -m pytest -p tests.kubernetes.plugin

.PHONY: install demo lint test test-agents test-browser test-docs test-install test-kubernetes test-projects
.PHONY: chaos chaos-kubernetes bench bench-picking sandbox-image

install: .venv/with-branchyard

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-branchyard: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) . && touch $@

.venv/with-dev .venv/with-bench: .venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) '.[$*]' && touch $@ .venv/with-branchyard

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

lint: .venv/with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/with-dev
	$(BIN)/pytest --numprocesses=3 --dist=loadfile

test-browser test-docs test-install test-projects: test-%: .venv/with-dev
	$(BIN)/pytest tests/$*

# The real agent programs and a real small model, installed once into the user's cache.
test-agents: .venv/with-dev
	$(BIN)/python -m tests.real_agents.install
	$(BIN)/pytest tests/real_agents

test-kubernetes: .venv/with-dev
	$(PYTEST_ON_PODS) tests/lifecycle tests/worktree/test_flow.py tests/projects/test_new_packages.py tests/kubernetes

# CHAOS_GROUPS (1000), CHAOS_FAULTS (100) and CHAOS_SEED (1) size the run.
chaos: .venv/with-dev
	$(BIN)/pytest --capture=no tests/chaos

chaos-kubernetes: .venv/with-dev
	$(PYTEST_ON_PODS) --capture=no tests/chaos -k nothing_is_lost

# EFFORT (1) scales the number of samples. The cluster runs only for the rows on Pods, since it would slow the others.
bench: BENCH = $(BIN)/python -m benchmarks --effort $(or $(EFFORT),1)
bench: .venv/with-dev .venv/with-bench
	$(if $(filter-out pods,$(or $(MEASURES),all)),$(BENCH) $(filter-out pods,$(MEASURES)))
	$(if $(filter pods,$(or $(MEASURES),pods)),$(WITH_CLUSTER) $(BENCH) pods)

# GROUPS names a file of groups with known right answers. benchmarks/picking.py describes it.
bench-picking: .venv/with-dev
	$(BIN)/python -m benchmarks.picking $(GROUPS)

sandbox-image: .venv/with-dev
	PYTHON=$(BIN)/python deploy/local/build-image sandbox dist/sandbox-image.tar
