# MPI=openmpi, mpich or intel chooses the library, and MPI_PREFIX=DIR an installation outside PATH.
# docs/testing.md describes every target and setting.

CARGO := scripts/with-mpi cargo
# Makes `cargo run` start its program on two ranks.
ON_TWO_RANKS := --config "target.'cfg(all())'.runner = ['$(CURDIR)/scripts/mpiexec', '-n', '2']"
# The tests that move views and plans, whose routes the thresholds choose.
TUNED_TESTS := $(addprefix --test ,exchange farm faults selection)

.PHONY: demo test test-transports test-hosts test-tcp test-tuning test-large test-valgrind test-versions miri fuzz bench tune lint lint-features package check-rust-version

demo:
	@scripts/install mpi
	$(CARGO) run $(ON_TWO_RANKS) --package mpi-datatype-demo

test:
	@scripts/install mpi fortran python vtk
	$(CARGO) test --workspace --no-fail-fast -- $(ARGS)

# The examples, and the tests of messages, views, requests, plans and particles.
TRANSPORT_TESTS := $(addprefix --test ,examples messages selection wire farm exchange particles)

test-transports:
	@MPI=openmpi scripts/install mpi && MPI=mpich scripts/install mpi
	MPI=openmpi MPI_TRANSPORT=ucx $(CARGO) test --workspace --no-fail-fast $(TRANSPORT_TESTS)
	MPI=openmpi MPI_TRANSPORT=ofi $(CARGO) test --workspace --no-fail-fast $(TRANSPORT_TESTS)
	MPI=mpich MPI_TRANSPORT=two-hosts $(CARGO) test --workspace --no-fail-fast $(TRANSPORT_TESTS)

# The hosts reach no network, so everything is built first.
test-hosts:
	@scripts/install mpi hosts
	$(CARGO) test --workspace --no-run --examples --test examples --test exchange --test particles
	scripts/on-hosts $(CARGO) test --workspace --offline --no-fail-fast --test examples
	scripts/on-hosts $(CARGO) test --workspace --offline --test exchange --test particles model::

test-tcp:
	@MPI=openmpi scripts/install mpi
	MPI=openmpi MPI_TRANSPORT=tcp $(CARGO) test --workspace --test examples --test messages --test selection

# Every threshold at zero, and then at its maximum.
test-tuning:
	@scripts/install mpi
	for value in 0 max; do \
	    MPI_DATATYPE_TUNING=all=$$value $(CARGO) test --workspace --no-fail-fast $(TUNED_TESTS) || exit; \
	done

# Messages of several GiB.
test-large:
	@scripts/install mpi python
	$(CARGO) test --workspace --test large --test npy_large

VALGRIND := $(CURDIR)/tests/memory/valgrind
TEST_UNDER_VALGRIND := MPI_WRAPPER=$(VALGRIND) DECODER_SEEDS=1 $(CARGO) test --workspace

test-valgrind:
	@scripts/install mpi valgrind
	$(TEST_UNDER_VALGRIND) --test examples
	$(TEST_UNDER_VALGRIND) --test memory handles::
	$(TEST_UNDER_VALGRIND) --test decoder

# The unit tests of the modules that call no MPI.
miri:
	@scripts/install mpi miri
	$(CARGO) +nightly miri test -p mpi-datatype --lib -- codec:: export:: geometry:: layout:: memory:: pack:: type_map::

# The older series of other crates, and other releases and sources of the `mpi` crate.
test-versions:
	@scripts/install mpi
	$(CARGO) test --workspace --features older-series --test series
	scripts/check-manifests

FUZZ_SECONDS := 600

fuzz:
	@scripts/install mpi
	fuzz/run -max_total_time=$(FUZZ_SECONDS)

bench:
	@scripts/install mpi boost petsc zoltan hdf5
	$(CARGO) bench --bench targets -- $(ARGS)

# Prints MPI_DATATYPE_TUNING for this host.
tune:
	@scripts/install mpi
	@MPI_TIMING=1 $(CARGO) run --quiet --release $(ON_TWO_RANKS) --package mpi-datatype --bin mpi-datatype-tune

lint:
	@scripts/install mpi
	cargo fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) clippy --workspace --test '*' -- -D warnings
	$(CARGO) clippy -p mpi-datatype --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --no-deps

FEATURES := bytemuck comm export glam half nalgebra ndarray npy num-complex serde smallvec testing uuid

lint-features:
	@scripts/install mpi
	for feature in $(FEATURES); do \
	    $(CARGO) clippy -p mpi-datatype --no-default-features --features $$feature -- -D warnings || exit; \
	done

package:
	@scripts/install mpi
	scripts/check-package

check-rust-version:
	@scripts/install mpi
	scripts/check-rust-version
