PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ACTIVATE := VIRTUAL_ENV=$(abspath $(VENV)) PATH="$(abspath $(BIN)):$$PATH"

.PHONY: test lint bench wheel check-install notices build

test: build
	cargo test --locked -p plumbfit-core
	$(BIN)/pytest

lint: $(VENV)/test.installed $(VENV)/lint.installed
	cargo fmt --check
	$(ACTIVATE) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python tools/notices.py | diff -q - THIRD-PARTY-NOTICES.txt

# The optional rivals do not install everywhere, and the benchmarks run without them.
bench: build $(VENV)/bench.installed
	-$(BIN)/pip install --quiet --group rivals
	$(BIN)/pytest benches --benchmark-quiet $(ARGS)

wheel: $(VENV)/wheel.installed
	rm -rf dist
	$(ACTIVATE) maturin build --release --locked --zig --compatibility manylinux2014 --out dist
	$(ACTIVATE) maturin sdist --out dist

check-install: wheel
	tools/check-install.sh $(PYTHONS)

notices: $(BIN)/pip
	$(BIN)/python tools/notices.py > THIRD-PARTY-NOTICES.txt

build: $(VENV)/test.installed
	$(ACTIVATE) maturin develop --release --locked

$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --group $*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
