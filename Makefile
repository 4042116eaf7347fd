# docs/development.md describes the targets and what they install.

export PATH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/apicheck/bin:$(PATH):/usr/sbin:/sbin

NEED := contrib/build/setup.sh
ARCH := $(shell uname -m)
BIN := dist/apicheck-$(ARCH)-unknown-linux-musl
SCRIPTS = .ci/run $(shell find contrib tests keepalived -name '*.sh')

# The tests would only fight over the processors and Cargo's lock.
.NOTPARALLEL:
.PHONY: $(shell sed -n 's/^\([a-z][a-z0-9_-]*\):.*/\1/p' Makefile)

static: static-$(ARCH)

static-x86_64:
	contrib/build/static.sh x86_64

static-aarch64:
	contrib/build/static.sh aarch64

dist: static-x86_64 static-aarch64

test: lint test-cargo test-size

lint: lint-format lint-clippy lint-shell

lint-format:
	cargo fmt --all --check

lint-clippy:
	$(NEED) cc
	cargo clippy --locked --workspace --all-targets --test e2e -- -D warnings

lint-shell:
	$(NEED) shellcheck
	shellcheck --external-sources $(SCRIPTS)

test-cargo:
	$(NEED) cc
	cargo test --locked --workspace

test-size: static-x86_64 static-aarch64
	contrib/build/check-static.sh dist/apicheck-*-linux-musl
