# Needs only Python 3.14, Rust 1.100 and make. Everything is installed into .venv and .peers.
PYTHON ?= python3
BIN := .venv/bin
# A folder of .npz files with real data, for the benchmarks.
DATA ?=
# These two hold OpenBLAS to older kernels, which would slow the peers.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python
BENCH_ARGS = $(if $(DATA),--data $(DATA)) $(ARGS)

export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: build demo test test-simd test-packages lint docs peers bench bench-features bench-families bench-estimators bench-untuned bench-scale

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build: .venv/has-demo
	$(BIN)/maturin develop --release --quiet

demo: build
	$(BIN)/python examples/demo.py

test: .venv/has-test build
	cargo test --features serde
	$(BIN)/pytest

test-simd: .venv/has-test build
	set -e; for level in avx2 scalar; do export ELNET_RS_SIMD=$$level; cargo test --features serde --tests; $(BIN)/pytest; done

test-packages: .venv/has-test build
	bash .ci/packages

lint: .venv/has-test .venv/has-lint build
	cargo fmt --check
	cargo clippy --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --no-deps --features serde
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml elnet_rs._core

docs: .venv/has-lint
	$(BIN)/mkdocs build --strict

# A peer that cannot be installed is skipped by the race, which says so. adelie needs NumPy 1, and so an older Python.
peers: .venv/has-test
	-test -x .peers/r/bin/Rscript || micromamba create --quiet --yes --prefix $(CURDIR)/.peers/r --channel conda-forge r-glmnet r-survival
	-test -x .peers/adelie/bin/pip || micromamba create --quiet --yes --prefix $(CURDIR)/.peers/adelie --channel conda-forge python=3.12 pip
	-.peers/adelie/bin/pip install --quiet adelie
	-test -x .peers/glum/bin/pip || $(PYTHON) -m venv .peers/glum
	-.peers/glum/bin/pip install --quiet glum

bench: peers build
	$(BENCH) benches/race.py $(BENCH_ARGS)
	cargo bench --bench crate

bench-features: peers build
	$(BENCH) benches/features.py $(BENCH_ARGS)

bench-families: peers build
	$(BENCH) benches/families.py $(BENCH_ARGS)

bench-estimators: .venv/has-test build
	$(BENCH) benches/estimators.py $(ARGS)

bench-untuned: peers build
	$(BENCH) benches/untuned.py $(ARGS)

bench-scale: .venv/has-test build
	$(BENCH) benches/scale.py $(ARGS)
