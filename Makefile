PYTHON ?= python3
VENV ?= .venv
JOBS ?= 3
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# pip skips this in an editable install, and under PYTHONDONTWRITEBYTECODE every start would pay.
BYTECODE := @$(BIN)/python -m compileall -q models analyzer daemon

.PHONY: demo test install lint kafka bench clean

demo: $(VENV)/.core  ## A simulated fleet through the engine. No broker, torch or Docker.
	$(BIN)/gafcast demo

# A file's tests stay in one process, with the servers that they share. One thread each, or the
# processes' thread pools would spin against each other.
test: $(VENV)/.all
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

install: $(VENV)/.all  ## Everything, with all extras.

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: $(VENV)/.core  ## Apache Kafka on 127.0.0.1:9092. Needs Java 17 and Maven.
	@test -d .kafka || echo "Fetching Apache Kafka with Maven, once."
	$(BIN)/python -m deploy.local_kafka

bench: $(VENV)/.all  ## DATA=folder of the traces in docs/figures/data.md
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(BENCH)

clean:
	rm -rf $(VENV) .kafka demo-out

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gafcast needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing gafcast into $(VENV). This takes a minute or two."
	$(INSTALL) .
	$(BYTECODE)
	@echo "To put gafcast on your path: source $(BIN)/activate"
	@touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing gafcast with torch and the test tools into $(VENV). This takes a few minutes."
	$(INSTALL) '.[torch,shap,dev]'
	$(BYTECODE)
	@touch $@ $(VENV)/.core
