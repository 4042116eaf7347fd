#!/bin/sh
# Does what a packager does: vendors the crates, then builds and installs with no registry, no
# unstable Cargo feature and none of the tools that the other targets fetch.
set -eu
. contrib/build/common.sh
need cc
make_scratch
copy_tree "$scratch/source"
cd "$scratch/source"
mkdir -p .cargo
cargo vendor --locked >"$scratch/config.toml" 2>"$scratch/log" || die "$(cat "$scratch/log")"
mv "$scratch/config.toml" .cargo

unset CARGO_TARGET_DIR MAKEFLAGS MFLAGS RUSTC_BOOTSTRAP
export CARGO_HOME="$scratch/cargo" XDG_CACHE_HOME="$scratch/cache" CARGO_NET_OFFLINE=true NO_INSTALL=1
# Unoptimised, to save minutes: the static builds have tried the release profile already.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
root="$scratch/staging area"
make --silent build CARGO_FLAGS=--quiet
make --silent install DESTDIR="$root" PREFIX=/opt/apicheck

prefix=$root/opt/apicheck
[ "$("$prefix/bin/apicheck" --version)" = "apicheck $(manifest version)" ] || die "wrong --version"
cmp "$prefix/libexec/keepalived/apicheck" target/release/apicheck
gzip -dc "$prefix/share/man/man1/apicheck.1.gz" | cmp - docs/apicheck.1
strays=$(find "$root" ! -type d ! -path "$prefix/*")
[ -z "$strays" ] || die "installed outside PREFIX: $strays"
[ ! -e "$XDG_CACHE_HOME" ] || die "building and installing used the cache of tools"

if contrib/build/setup.sh zig 2>"$scratch/log"; then die "NO_INSTALL did not stop an installation"; fi
grep -q 'would install' "$scratch/log" || die "no notice of what would be installed: $(cat "$scratch/log")"
[ ! -e "$XDG_CACHE_HOME/apicheck/zig" ] || die "NO_INSTALL came too late"
echo "an offline build installs under DESTDIR and PREFIX"
