# docs/development.md describes the targets and what they install.

export PATH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/apicheck/bin:$(PATH):/usr/sbin:/sbin

NEED := contrib/build/setup.sh
ARCH := $(shell uname -m)
STATIC := APICHECK_BIN="$(CURDIR)/dist/apicheck-$(ARCH)-unknown-linux-musl"
LAB := $(STATIC) cargo bench --locked --quiet --package apicheck-lab --profile dev --bench lab --

# /usr, because SELinux leaves a script unconfined only in /usr/libexec/keepalived.
PREFIX ?= /usr
BUILT := $(or $(CARGO_TARGET_DIR),target)/release/apicheck
# What `install` takes: the newer result of `make build` and `make static`.
BINARY ?= $(firstword $(shell ls -t $(BUILT) dist/apicheck-$(ARCH)-unknown-linux-musl 2>/dev/null))
# The binaries that `test-reproducible` builds a second time.
REBUILD ?= $(ARCH)

PARTS := lint test-cargo test-check-only test-size test-e2e test-compliance test-vm test-alerts test-manual test-packages test-reproducible test-offline test-install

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

# The downloads overlap with the first build; whatever fails there fails again in its own part.
# A part that fails, perhaps for want of a tool, does not keep the others from running.
test: root c-compiler
	@$(MAKE) --no-print-directory --keep-going --jobs=2 tools static-x86_64 || true
	@$(MAKE) --no-print-directory --keep-going --jobs=1 $(PARTS)
	@echo "Every test passed."

tools: root
	@$(NEED) zig ansible shellcheck promtool qemu-aarch64-static qemu-x86_64-static busybox rpm \
		groff fish zsh actionlint cargo-deny
	@contrib/lab/setup.sh test
	@tests/vm/guest/build.sh >/dev/null

root:
	@test "$$(id -u)" = 0 || { echo "This needs root, to make namespaces. 'make lint test-cargo' does not." >&2; exit 1; }

lint: lint-format lint-clippy lint-shell lint-deny lint-ansible lint-workflows

lint-format:
	cargo fmt --all --check

lint-clippy: c-compiler
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --test e2e --test vm -- -D warnings
	cargo clippy --locked --no-default-features --all-targets -- -D warnings
	tests/fuzz/run.sh check

lint-shell:
	@$(NEED) shellcheck
	find .ci contrib tests \( -name '*.sh' -o -path .ci/run \) -exec shellcheck --external-sources {} +

lint-deny:
	@$(NEED) cargo-deny
	cargo deny --locked check licenses bans sources

lint-ansible:
	@$(NEED) ansible
	cd contrib/ansible && ansible-lint --nocolor

lint-workflows:
	@$(NEED) actionlint shellcheck
	actionlint .github/workflows/*.yml

test-cargo: c-compiler
	cargo test --locked --workspace

# The check alone, without `explain` and `init`.
test-check-only: c-compiler
	cargo test --locked --no-default-features

test-size: static-x86_64 static-aarch64
	contrib/build/check-static.sh dist/*-linux-musl

test-e2e: root static-x86_64 static-aarch64
	@contrib/lab/setup.sh test
	@$(NEED) ansible promtool qemu-aarch64-static
	$(STATIC) cargo test --locked --test e2e -- $(ARGS)

# test-e2e has run the suite against the system's keepalived.
test-compliance: test-keepalived-2.1 test-keepalived-2.3

test-keepalived-%: root static-x86_64
	@contrib/lab/setup.sh test
	LAB_KEEPALIVED=$* $(STATIC) cargo test --locked --test e2e -- compliance::$(ARGS)

test-vm: root static-x86_64
	contrib/package/build.sh x86_64
	APICHECK_DEB="$$(ls -t "$(CURDIR)"/dist/*_amd64.deb | head -n 1)" $(STATIC) \
		cargo test --locked --test vm -- --test-threads=3 $(ARGS)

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

outages: root static
	@contrib/lab/setup.sh test
	@$(STATIC) cargo test --locked --quiet --test e2e -- --ignored --nocapture fixes::outages

# PREVIOUS_BIN names a static build of the previous release, which saves making one.
bench: root static
	@contrib/lab/setup.sh measure
	contrib/build/static.sh $(ARCH) check-only
	@previous=$(or $(PREVIOUS_BIN),$$(contrib/build/previous.sh static)) && PREVIOUS_BIN=$$previous \
		CHECK_ONLY_BIN=$(or $(CARGO_TARGET_DIR),target)/static/apicheck-check-only $(LAB) $@ $(ARGS)

hot-code: root static-x86_64
	@contrib/lab/setup.sh test
	@$(LAB) $@ $(or $(CARGO_TARGET_DIR),target)/static/x86_64.map

faults listening soak scaling: root static
	@contrib/lab/setup.sh measure
	@$(NEED) promtool
	@$(LAB) $@ $(ARGS)
