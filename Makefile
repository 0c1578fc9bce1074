PYTHON ?= python3
VENV ?= .venv
# Vector levels to build: native, or all as in a wheel.
LEVELS ?= native
WERROR ?= OFF

export PATH := $(abspath $(VENV))/bin:$(PATH)
PIP = $(VENV)/bin/pip --quiet
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp/varinorm cpp/bindings python -type f -not -name '*.pyc')
BENCH = $(VENV)/bin/pytest bench --benchmark-quiet $(if $(SETS),--sets $(SETS))

.PHONY: demo test bench figures lint

demo: $(VENV)/installed-cli
	$(VENV)/bin/varinorm demo

# The spinning threads of one worker's BLAS would starve the other worker.
test: $(VENV)/installed-test
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/pytest -q -n 2

# SETS=folder adds the comparisons on those data sets.
bench: $(VENV)/installed-bench
	$(BENCH)

# The benchmarks again, and their tables and plots written into docs/.
figures: $(VENV)/installed-bench
	$(BENCH) --record

lint: $(VENV)/installed-test
	$(PIP) install clang-format==23.1.8 mypy==2.5.0 ruff==0.17.8
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/clang-format --dry-run --Werror $$(find cpp/varinorm cpp/bindings tests bench -name '*.h' -o -name '*.cpp')
	$(VENV)/bin/mypy

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install scikit-build-core pybind11 cmake ninja
	touch $@

# The build folder is kept, so only the first build compiles everything.
$(VENV)/installed-%: $(VENV)/tools $(SOURCES)
	@echo "Building varinorm; the first time takes a few minutes."
	$(PIP) install --no-build-isolation -C build-dir=build/make \
		-C cmake.define.VARINORM_LEVELS=$(LEVELS) -C cmake.define.VARINORM_WERROR=$(WERROR) '.[$*]'
	touch $@
