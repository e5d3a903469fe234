PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: fig1a setup test lint reproduction schema

fig1a: $(READY)
	$(BIN)/snakemake figures/fig1a.pdf --cores all --config progress_bar=true

setup: $(READY)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

DATA_DIR ?= data
reproduction: $(READY)
	$(BIN)/snakemake reproduction --configfile config/reproduction.yaml --config data_dir="$(DATA_DIR)"

schema: $(READY)
	$(BIN)/python -m fcmi.planning.schema > config/schema.json

$(READY): envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
