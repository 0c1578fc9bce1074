PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/pip --quiet
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp/varinorm cpp/bindings python -type f -not -name '*.pyc')

.PHONY: demo test bench figures lint

demo: $(VENV)/installed-cli
	$(VENV)/bin/varinorm demo

test: $(VENV)/installed-test
	$(VENV)/bin/pytest

# SETS=folder adds the comparison on those data sets; `make figures` also rewrites the docs' figures.
bench figures: $(VENV)/installed-bench
	$(VENV)/bin/pytest bench --benchmark-quiet $(if $(SETS),--sets $(SETS)) $(if $(filter figures,$@),--record)

lint: $(VENV)/installed-test
	$(PIP) install clang-format==23.1.8 mypy==2.5.0 ruff==0.17.8
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/clang-format --dry-run --Werror $(shell find cpp tests -name '*.h' -o -name '*.cpp' | grep -v third_party)
	$(VENV)/bin/mypy

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install scikit-build-core pybind11 cmake ninja
	touch $@

# The build folder is kept, so only the first build compiles everything.
$(VENV)/installed-%: $(VENV)/tools $(SOURCES)
	@echo "Building varinorm; the first time takes a few minutes."
	PATH="$(abspath $(VENV))/bin:$$PATH" $(PIP) install --no-build-isolation --config-settings=build-dir=build/make '.[$*]'
	touch $@
