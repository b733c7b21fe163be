# Each target sets up what it needs, in .venv.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
WORK ?= build/training
PAGES ?= sample_pages/examples

.PHONY: demo upscale test lint reproduce quality stages bench samples builtin layout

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
	$(BIN)/python -m tools.photograph

# Needs the Debian packages in tools/train/apt-packages.txt.
builtin: $(VENV)/.train
	$(BIN)/python -m tools.train $(WORK) $(if $(REAL),--real "$(REAL)")

layout: $(VENV)/.train
	$(BIN)/python -m tools.train.layout $(WORK)/layout $(if $(REAL),--real "$(REAL)")

# An environment that another version of Python made, or whose interpreter is gone, is made afresh.
version_of = $(shell $(1) -c 'import sys; print(*sys.version_info[:2])' 2>/dev/null)
WANTED := $(call version_of,$(PYTHON))
ifneq ($(WANTED),$(call version_of,$(BIN)/python))
.PHONY: $(BIN)/pip $(VENV)/.installed $(VENV)/.dev $(VENV)/.train
endif

$(BIN)/pip:
	$(if $(WANTED),,$(error $(PYTHON) is missing; get it with `uv python install $(PYTHON_VERSION)` or `pyenv install $(PYTHON_VERSION)`))
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.train: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$(subst .,,$(@F))]"
	touch $@ $(VENV)/.installed
