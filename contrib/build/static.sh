#!/bin/sh
# Usage: static.sh x86_64|aarch64
#
# Builds dist/apicheck-ARCH-unknown-linux-musl. musl and the standard library come from rustup's
# target where that can be had. Otherwise, or with ROUTE=source, both are built from source.
set -eu
. contrib/build/common.sh

arch=${1:?usage: static.sh x86_64|aarch64}
target=$arch-unknown-linux-musl
sysroot=$(rustc --print sysroot)
out=${CARGO_TARGET_DIR:-target}/static

# Adds rustc flags, in the encoding that lets a path hold spaces.
flags() {
    for flag; do
        CARGO_ENCODED_RUSTFLAGS=${CARGO_ENCODED_RUSTFLAGS:+$CARGO_ENCODED_RUSTFLAGS$(printf '\037')}$flag
    done
    export CARGO_ENCODED_RUSTFLAGS
}

# Usage: from_rustup PATH ARGUMENT...; succeeds if PATH is in the toolchain, or rustup can put it there.
from_rustup() {
    path=$1
    shift
    [ -d "$path" ] || { have rustup && timeout 180 rustup "$@" && [ -d "$path" ]; }
}

build() {
    cargo "$@" --locked --release --bin apicheck --target "$target" --target-dir "$out"
}

zig_build() {
    need zig
    PATH=$cache/zig/bin:$PATH
    export ZIG_GLOBAL_CACHE_DIR="$cache/zig-cache" CARGO_ZIGBUILD_CACHE_DIR="$cache/zig-cache"
    build zigbuild "$@"
}

with_rustup_target() {
    flags -Clinker=rust-lld -Clink-arg=--no-eh-frame-hdr "-Clink-arg=-T$PWD/contrib/build/no-unwind.ld"
    if [ "$(uname -sm)" = "Linux $arch" ]; then
        # ring's C code needs next to nothing from a libc, so the host's compiler will do.
        export TARGET_CC=cc TARGET_CFLAGS=-U_FORTIFY_SOURCE
        build build
    else
        zig_build
    fi
}

from_source() {
    library=$sysroot/lib/rustlib/src/rust/library
    if ! from_rustup "$library" component add rust-src; then
        release=$(rustc -vV | sed -n 's/^release: //p')
        need "rust-src=$release"
        library=$cache/rust-src-$release/lib/rustlib/src/rust/library
        # Cargo has no other way to be told of a source outside the toolchain.
        export __CARGO_TESTS_ONLY_SRC_ROOT="$library"
    fi
    flags -Clink-self-contained=no -Cforce-unwind-tables=no "--remap-path-prefix=$library=library"
    export RUSTC_BOOTSTRAP=1
    zig_build -Zbuild-std=std,panic_abort -Zbuild-std-features=optimize_for_size
}

need cc
cargo fetch --locked --target "$target"
unset CARGO_ENCODED_RUSTFLAGS
flags -Crelocation-model=static
# Panic messages name source files; keep this machine's directories out of them.
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/; do
    flags "--remap-path-prefix=$registry="
done

if [ "${ROUTE:-}" != source ] && from_rustup "$sysroot/lib/rustlib/$target" target add "$target"; then
    with_rustup_target
else
    echo "building the standard library for $target from source" >&2
    from_source
fi
mkdir -p dist
install -m 755 "$out/$target/release/apicheck" "dist/apicheck-$target.new"
mv "dist/apicheck-$target.new" "dist/apicheck-$target"
echo "dist/apicheck-$target: $(wc -c <"dist/apicheck-$target") bytes"
