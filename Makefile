PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ACTIVATE := VIRTUAL_ENV=$(abspath $(VENV)) PATH="$(abspath $(BIN)):$$PATH"

.PHONY: test test-oldest test-scikit-learn lint bench wheel check-install notices build

test: build
	cargo test --locked -p plumbfit-core
	$(BIN)/pytest

# Each `name>=version` in pyproject.toml becomes the pin `name==version`. The build replaces
# the extension module in python/, which both environments share. The slow files are left out.
OLDEST := target/oldest
SLOW := tests/test_runtime.py tests/test_promise.py tests/test_derived_promise.py

test-oldest: $(OLDEST)/installed
	VIRTUAL_ENV=$(abspath $(OLDEST)) $(OLDEST)/bin/maturin develop --release --locked
	$(OLDEST)/bin/pytest $(addprefix --ignore=,$(SLOW)) $(ARGS)

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	grep -oE '"[a-z-]+(\[[a-z,]+\])?>=[0-9.]+' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' | sort -u \
		> $(OLDEST)/pins.txt
	$(OLDEST)/bin/pip install --quiet --upgrade "pip>=25.1"
	$(OLDEST)/bin/pip install --quiet --group test --requirement $(OLDEST)/pins.txt
	touch $@

# scikit-learn's own tests, as installed, on plumbfit's classes. They are written for one version.
THEIRS := linear_model.tests.test_base linear_model.tests.test_ridge metrics.tests.test_regression \
	linear_model.tests.test_coordinate_descent linear_model.tests.test_sparse_coordinate_descent

test-scikit-learn: build
	PYTHONPATH=tools/scikit_learn $(BIN)/pytest -c /dev/null -p no:cacheprovider -q \
		-p swap_in_plumbfit --disable-warnings --pyargs $(addprefix sklearn.,$(THEIRS)) $(ARGS)

lint: build $(VENV)/lint.installed
	cargo fmt --check
	$(ACTIVATE) cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --no-deps --document-private-items -p plumbfit-core
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest plumbfit._plumbfit --mypy-config-file pyproject.toml
	$(BIN)/python tools/notices.py | diff -q - THIRD-PARTY-NOTICES.txt

# `make bench LEVEL=avx2` holds plumbfit, OpenBLAS, NumPy and the MKL inside intelex to AVX2.
# polars-ds and the rest of intelex have no such switch, so they keep the machine's best level.
LEVEL_avx2 := PLUMBFIT_SIMD=avx2 OPENBLAS_CORETYPE=Haswell MKL_ENABLE_INSTRUCTIONS=AVX2 \
	NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR"

# The optional rivals do not install everywhere, and the benchmarks run without them.
bench: build $(VENV)/bench.installed
	$(if $(LEVEL),$(if $(LEVEL_$(LEVEL)),,$(error LEVEL must be avx2, or unset for the best)))
	-$(BIN)/pip install --quiet --group rivals
	$(LEVEL_$(LEVEL)) $(BIN)/pytest benches --benchmark-quiet $(ARGS)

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
