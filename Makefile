PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint envs/requirements.txt --editable
# What the workflow needs; and that with the tools and the other learners that the tests try.
READY := .venv/.ready
TESTABLE := .venv/.testable

.PHONY: fig1a setup quick test light lint docs reproduction redraw schema

fig1a: $(READY)
	$(BIN)/snakemake figures/fig1a.pdf --cores all --config progress_bar=true

setup: $(TESTABLE)

PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup
quick: $(TESTABLE)
	$(PYTEST) -m "not (snakemake or download or slow)"

test: $(TESTABLE)
	$(PYTEST)

light:
	$(PYTHON) -m venv --clear .venv/light
	.venv/light/bin/pip install --quiet --constraint envs/requirements.txt --requirement envs/light.txt
	.venv/light/bin/pip install --quiet --no-deps .
	.venv/light/bin/python -I tests/light_install.py

lint: $(TESTABLE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

docs: $(TESTABLE)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . site

DATA_DIR ?= data
reproduction: $(READY)
	$(BIN)/snakemake reproduction --configfile config/reproduction.yaml --config data_dir="$(DATA_DIR)"

# No rule that trains is allowed, so the kept stores are taken as they are.
REDRAWN ?= results/redrawn
TARGETS ?= stored_figures
redraw: $(READY)
	mkdir -p "$(REDRAWN)/results"
	cp -Rp results/reproduction/stores "$(REDRAWN)/results"
	$(BIN)/snakemake $(TARGETS) --directory "$(REDRAWN)" --configfile config/reproduction.yaml \
		--config progress_bar=true --allowed-rules curves audit series figure stored_figures

schema: $(TESTABLE)
	$(BIN)/python -m fcmi.workflow.plan.config > config/schema.json
	$(BIN)/python docs/generate.py

$(READY): envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

$(TESTABLE): envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $(READY) $@
