# Each target sets up what it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORK ?= build/training
PAGES ?= sample_pages/examples

.PHONY: demo upscale test lint reproduce quality stages bench samples builtin

demo: $(VENV)/.installed
	$(BIN)/docsr upscale-single sample_pages/coarse -o build/demo --scale 3 --reference sample_pages/sharp --overwrite

upscale: $(VENV)/.installed
	$(if $(and $(IN),$(OUT)),,$(error usage: make upscale IN=scans OUT=sharp [DB=book.npz]))
	$(BIN)/docsr upscale-single "$(IN)" -o "$(OUT)" $(if $(DB),--db "$(DB)")

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reproduce: $(VENV)/.dev
	$(BIN)/python -m tools.reproduce_single
	$(BIN)/python -m tools.reproduce_multi

quality: $(VENV)/.installed
	$(BIN)/python -m tools.quality $(PAGES)

stages: $(VENV)/.dev
	$(BIN)/python -m tools.stages $(PAGES)
	$(BIN)/python -m tools.stages_multi $(foreach path,$(PAGES),$(or $(wildcard $(path)/*),$(path)))

bench: $(VENV)/.dev
	$(BIN)/python -m tools.bench $(ONLY)

samples: $(VENV)/.dev
	$(BIN)/python -m tools.samples

# Needs the Debian packages in tools/train/apt-packages.txt.
builtin: $(VENV)/.train
	$(BIN)/python -m tools.train $(WORK) $(if $(REAL),--real "$(REAL)")

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.train: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$(subst .,,$(@F))]"
	touch $@ $(VENV)/.installed
