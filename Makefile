PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: fig1a setup test lint reproduction redraw schema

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

# No rule that trains is allowed, so the kept stores are taken as they are.
REDRAWN ?= results/redrawn
TARGETS ?= stored_figures
redraw: $(READY)
	mkdir -p "$(REDRAWN)/results"
	cp -Rp results/reproduction/stores "$(REDRAWN)/results"
	$(BIN)/snakemake $(TARGETS) --directory "$(REDRAWN)" --configfile config/reproduction.yaml \
		--config progress_bar=true --allowed-rules bounds bounds_table series figure stored_figures

schema: $(READY)
	$(BIN)/python -m fcmi.workflow.config.schema > config/schema.json

$(READY): envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
