# docs/development.md describes the targets and what they install.

export PATH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/apicheck/bin:$(PATH):/usr/sbin:/sbin

NEED := contrib/build/setup.sh
ARCH := $(shell uname -m)
STATIC := APICHECK_BIN="$(abspath $(or $(APICHECK_BIN),dist/apicheck-$(ARCH)-unknown-linux-musl))"
# Unoptimised, the cryptography of the lab's clients and stand-ins would take most of its time.
LAB := $(STATIC) cargo bench --locked --quiet --package apicheck-lab --profile dev \
	--config profile.dev.package.ring.opt-level=2 --bench lab --

# /usr, because SELinux leaves a script unconfined only in /usr/libexec/keepalived.
PREFIX ?= /usr
BUILT := $(or $(CARGO_TARGET_DIR),target)/release/apicheck
# What `install` takes: the newer result of `make build` and `make static`.
BINARY ?= $(firstword $(shell ls -t $(BUILT) dist/apicheck-$(ARCH)-unknown-linux-musl 2>/dev/null))
# The binaries that `test-reproducible` builds a second time.
REBUILD ?= $(ARCH)

# Always the whole workspace, so that every kind of test shares one build of the crate.
CARGO_TEST := cargo test --locked --workspace
# Most end-to-end tests wait for keepalived's timers, so more run at once than there are cores.
E2E := $(CARGO_TEST) --test e2e -- --test-threads=6

SIDE_BY_SIDE := $(MAKE) --no-print-directory --keep-going --jobs=2
IN_TURN := env MAKEFLAGS= $(MAKE) --no-print-directory --keep-going
ALREADY_BUILT := $(addprefix --assume-old=,dist package-x86_64 static-x86_64 static-aarch64)

.PHONY: $(shell sed -n 's/^\([a-z][a-z0-9_ -]*\):\([^=].*\)\{0,1\}$$/\1/p' Makefile)

# Building

static: static-$(ARCH)

static-x86_64 static-aarch64: static-%:
	contrib/build/static.sh $*

dist: static-x86_64 static-aarch64
	rm -f dist/*.deb dist/*.rpm
	contrib/package/build.sh x86_64
	contrib/package/build.sh aarch64
	cd dist && sha256sum *-linux-musl *.deb *.rpm >SHA256SUMS

package-x86_64: static-x86_64
	contrib/package/build.sh x86_64

# These two need only Cargo and a C compiler, and install no tool.
build:
	cargo build --locked --release $(CARGO_FLAGS)

install: $(if $(BINARY),,build)
	contrib/package/stage.sh "$(or $(BINARY),$(BUILT))" "$(DESTDIR)$(PREFIX)"

generate: c-compiler
	APICHECK_GENERATE=1 cargo test --locked --test generated

clean:
	cargo clean
	rm -rf dist

c-compiler:
	@$(NEED) cc

# Testing

# A part that fails, perhaps for want of a tool, does not keep the others from running.
test: root c-compiler
	@failed=; \
	$(SIDE_BY_SIDE) stage-package stage-unit || failed=1; \
	$(SIDE_BY_SIDE) stage-servers stage-lint || failed=1; \
	test -z "$$failed"
	@echo "Every test passed."

stage-package:
	@$(IN_TURN) test-tools package-x86_64

stage-unit:
	@$(IN_TURN) test-cargo test-servers-build test-check-only

stage-servers:
	@failed=; \
	$(IN_TURN) $(ALREADY_BUILT) test-e2e || failed=1; \
	$(IN_TURN) $(ALREADY_BUILT) --jobs=3 test-vm test-compliance || failed=1; \
	test -z "$$failed"

# These only compile and compare, so they take what the servers leave of the processors.
stage-lint:
	@nice -n 19 $(IN_TURN) $(ALREADY_BUILT) lint test-size test-alerts test-manual

# What only a release needs: the other architecture, the packages and the ways to install.
test-release: root dist
	@$(SIDE_BY_SIDE) stage-release-files stage-release-sources
	@echo "Every test of the release passed."

stage-release-files:
	@$(IN_TURN) $(ALREADY_BUILT) test-dist test-packages test-reproducible

stage-release-sources:
	@$(IN_TURN) test-offline test-install test-fuzzers

tools: test-tools
	@$(NEED) zig qemu-aarch64-static qemu-x86_64-static busybox

test-tools: root
	@$(NEED) ansible python-linters shellcheck promtool rpm groff fish zsh actionlint cargo-deny
	@contrib/lab/setup.sh test
	@tests/vm/guest/build.sh >/dev/null

root:
	@test "$$(id -u)" = 0 || { echo "This needs root, to make namespaces. 'make lint test-cargo' does not." >&2; exit 1; }

lint: lint-format lint-clippy lint-shell lint-deny lint-ansible lint-python lint-workflows

lint-format:
	cargo fmt --all --check

lint-clippy: c-compiler
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace --test e2e --test vm -- -D warnings
	cargo clippy --locked --no-default-features --all-targets -- -D warnings

lint-shell:
	@$(NEED) shellcheck
	find .ci contrib tests \( -name '*.sh' -o -path .ci/run \) -exec shellcheck --external-sources {} +

lint-deny:
	@$(NEED) cargo-deny
	cargo deny --locked check licenses bans sources

lint-ansible:
	@$(NEED) ansible
	cd contrib/ansible && ansible-lint --nocolor

lint-python:
	@$(NEED) python-linters
	ruff check --no-cache tests/vm/ansible
	ruff format --no-cache --check tests/vm/ansible
	mypy --cache-dir=/dev/null --strict --ignore-missing-imports --allow-subclassing-any tests/vm/ansible

lint-workflows:
	@$(NEED) actionlint shellcheck
	actionlint .github/workflows/*.yml

test-cargo: c-compiler
	$(CARGO_TEST)

# Ahead of time, so that no compiler takes the processors from a test that waits for a timer.
test-servers-build: c-compiler
	$(CARGO_TEST) --test e2e --test vm --no-run

# The check alone, without `explain` and `init`.
test-check-only: c-compiler
	cargo test --locked --no-default-features

test-size: static-x86_64
	contrib/build/check-static.sh dist/apicheck-x86_64-unknown-linux-musl

test-e2e: root static-x86_64
	@contrib/lab/setup.sh test
	@$(NEED) ansible promtool
	$(STATIC) $(E2E) $(ARGS)

# test-e2e has run the suite against the system's keepalived.
test-compliance: test-keepalived-2.1 test-keepalived-2.3

test-keepalived-%: root static-x86_64
	@contrib/lab/setup.sh test
	LAB_KEEPALIVED=$* $(STATIC) $(E2E) compliance::$(ARGS)

test-vm: root package-x86_64
	APICHECK_DEB="$$(ls -t "$(CURDIR)"/dist/*_amd64.deb | head -n 1)" $(STATIC) \
		$(CARGO_TEST) --test vm -- --test-threads=3 $(ARGS)

# The end-to-end tests that need the aarch64 binary or the previous release.
test-dist: root dist
	contrib/build/check-static.sh dist/*-linux-musl
	@contrib/lab/setup.sh test
	@$(NEED) qemu-aarch64-static rpm
	$(STATIC) $(E2E) --ignored shipped::

test-packages: root dist
	tests/release/packages.sh

test-reproducible: dist
	tests/release/reproducible.sh $(REBUILD)

test-offline:
	tests/release/offline.sh

test-manual:
	tests/release/manual.sh

test-install:
	tests/release/cargo-install.sh

test-alerts:
	@$(NEED) promtool
	promtool check rules contrib/prometheus/alerts.yml
	promtool test rules contrib/prometheus/alerts.test.yml

test-fuzzers:
	tests/fuzz/run.sh check

fuzz:
	tests/fuzz/run.sh $(or $(FUZZ_SECONDS),180) $(ARGS)

# Not part of `test`: it fetches the advisory database, and its result changes by the day.
audit:
	@$(NEED) cargo-deny
	cargo deny --locked check advisories

# The lab

demo: static
	@contrib/lab/setup.sh demo
	@$(LAB) demo

# APICHECK_BIN names a binary to judge in place of this tree's.
outages: root $(if $(APICHECK_BIN),,static)
	@contrib/lab/setup.sh test
	@$(LAB) $@ $(ARGS)

# PREVIOUS_BIN names a static build of the previous release, which saves making one.
bench: root static
	@contrib/lab/setup.sh measure
	contrib/build/static.sh $(ARCH) check-only
	@previous=$(or $(PREVIOUS_BIN),$$(contrib/build/previous.sh static)) && PREVIOUS_BIN=$$previous \
		CHECK_ONLY_BIN=$(or $(CARGO_TARGET_DIR),target)/static/apicheck-check-only $(LAB) $@ $(ARGS)

hot-code: root static-x86_64
	@contrib/lab/setup.sh test
	@$(LAB) $@ $(or $(CARGO_TARGET_DIR),target)/static/x86_64.map

failover faults listening soak scaling: root static
	@contrib/lab/setup.sh measure
	@$(NEED) promtool
	@$(LAB) $@ $(ARGS)
