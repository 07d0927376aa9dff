PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# One thread a process: the tests already use every core. They start hundreds, which should share bytecode.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q -n auto --maxprocesses 4 \
	--dist loadgroup --no-loadscope-reorder
# The notebooks run in a copy of the course, whose seed is fixed.
COPY := .test-course
# The ends of the range in pyproject.toml; constraints.txt pins one in between.
OTHER_TRITONS := 3.6.0 3.9.0

.PHONY: lab setup test test-all test-answers lint demo benchmark

lab: $(READY)
	$(BIN)/tritonlab lab $(ARGS)

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.platform != "linux" and "Triton runs only on Linux. docs/install.md has the routes for macOS and Windows.")'
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tritonlab needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[cuda,dask,dev]'
	touch $@

test: $(READY)
	rm -rf $(COPY)
	$(BIN)/python -c 'import pathlib, tests.conftest as c; c.copy_course(pathlib.Path("$(COPY)"))'
	$(PYTEST) -m "not slow" --nbmake --nbmake-timeout=600 $(addprefix $(COPY)/,source release notebooks) tests

test-all: test .venv/.jax $(OTHER_TRITONS:%=.venv/triton-%/.installed)
	$(PYTEST) -m slow tests
	for version in $(OTHER_TRITONS); do \
		PYTHONPATH="$(CURDIR)/.venv/triton-$$version" EXPECTED_TRITON=$$version \
			$(PYTEST) tests/runtime tests/forecast tests/checking/test_references.py \
				tests/benchmarks/test_gluon.py || exit 1; \
	done

test-answers: $(READY)
	$(PYTEST) tests/checking/test_answers.py

.venv/.jax: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[jax]'
	touch $@

.venv/triton-%/.installed: | $(READY)
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(@D) triton==$*
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(READY)
	$(BIN)/python scripts/demo.py

benchmark: $(READY)
	$(BIN)/python -m scripts.student_speed
