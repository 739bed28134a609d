PYTHON ?= python3
NEWEST_PYTHON ?= python3.12
# uv takes seconds where pip takes minutes. `make PIP=pip` uses pip, and so its configuration.
PIP := uv pip
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: setup demo test test-quick setup-newest test-newest lint docs notebooks check-install accelerator-report

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rwojax needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/$(PIP) install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

demo: setup
	@$(BIN)/rwo eval car:idle --target box2d --episodes 1 >/dev/null  # fail now if Box2D is missing
	$(BIN)/rwo train car --out $(DEMO)
	$(BIN)/rwo eval $(DEMO) --target box2d --episodes 20 --video $(DEMO)/box2d.mp4

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# What to run after each edit of the learner.
test-quick: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/rwojax/rl tests/rwojax/config tests/rwojax/core tests/rwojax/networks tests/rwojax/test_layout.py

# The newest versions that pyproject.toml allows, in a venv of their own.
setup-newest:
	test -x .venv-newest/bin/pip || $(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[all,dev]'

test-newest: setup-newest
	.venv-newest/bin/pytest --numprocesses 2 --dist loadfile

# The manual, as a site that can be searched. A warning is an error.
docs: setup
	$(BIN)/mkdocs build

notebooks: setup
	$(BIN)/python notebooks/run.py notebooks/*.ipynb

# It installs nothing, so it needs no network. With no .venv, it runs in $(PYTHON) as that is.
accelerator-report:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m benchmarks.accelerator $(ARGS)

check-install:
	tests/check_install.sh $(PYTHON)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
