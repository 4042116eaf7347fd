#!/bin/sh
# Usage: static.sh x86_64|aarch64 [check-only]
#
# Builds dist/apicheck-ARCH-unknown-linux-musl. Each part has a fallback, which a variable forces:
#   musl is rustup's, else zig's (MUSL=zig);
#   the standard library is built for size, without its backtrace code, else rustup's (STD=rustup).
# With check-only, it leaves out the diagnose feature and builds target/static/apicheck-check-only.
set -eu
. contrib/build/common.sh
# Cargo would try to join the job server of a parallel make, which is not passed on to it.
unset MAKEFLAGS MFLAGS

arch=${1:?usage: static.sh x86_64|aarch64}
target=$arch-unknown-linux-musl
sysroot=$(rustc --print sysroot)
binary=dist/apicheck-$target
musl=${MUSL:-rustup}
std=${STD:-source}
out=${CARGO_TARGET_DIR:-target}/static
features=diagnose
if [ "${2-}" = check-only ]; then
    binary=$out/apicheck-check-only features=
fi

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
    [ ! -d "$path" ] || return 0
    have rustup || return
    announce "the $1 $3 with rustup"
    timeout 180 rustup "$@" && [ -d "$path" ]
}

# Succeeds if the standard library's source can be had, and points Cargo at it.
find_std_source() {
    library=$sysroot/lib/rustlib/src/rust/library
    release=$(rustc -vV | sed -n 's/^release: //p')
    [ ! -d "$library" ] || return 0
    if [ ! -e "$cache/rust-src-$release/installed" ]; then
        from_rustup "$library" component add rust-src && return
        need "rust-src=$release" || return
    fi
    library=$cache/rust-src-$release/lib/rustlib/src/rust/library
    # Cargo has no other way to be told of a source outside the toolchain.
    export __CARGO_TESTS_ONLY_SRC_ROOT="$library"
}

use_zig() {
    need zig
    PATH=$cache/zig/bin:$PATH
    export ZIG_GLOBAL_CACHE_DIR="$cache/zig-cache" CARGO_ZIGBUILD_CACHE_DIR="$cache/zig-cache"
    cargo="cargo-zigbuild"
}

# Prints a linker script that puts together what every check runs. The check's own functions follow
# the listed ones, so that a new or renamed one is still close by.
layout() {
    echo 'OVERWRITE_SECTIONS { .text : {'
    # Assembly has no section for each function. A usual apiserver asks for none of these ciphers.
    echo '*(EXCLUDE_FILE(*chacha* *vpaes* *p256*) .text)'
    sed 's/.*/*(.text.&)/' contrib/build/hot-code.txt
    echo '*(.text.OUTLINED_FUNCTION_*) *(.text)'
    for module in 5check 3cli5check 5probe 6report 6format 3sys; do
        echo "*(.text._RN*_8apicheck$module*)"
    done
    echo '*(.text.*) } }'
    # Tables that a usual check never reads.
    echo 'SECTIONS { .rodata.cold : {'
    for name in ecp_nistz256_precomputed Unwind libunwind unicode_data POW10 crc32fast miniz_oxide \
        8apicheck7explain 8apicheck10keepalived 8apicheck7network 8apicheck4node; do
        echo "*(.rodata.*$name*)"
    done
    echo '} } INSERT AFTER .text;'
}

# Saves standard input as a linker script and prints its path. Cargo does not watch the file, so
# the name changes with the contents.
save_script() {
    cat - contrib/build/no-unwind.ld >"$out/$arch.ld"
    script=$out/$arch-$(cksum <"$out/$arch.ld" | cut -d ' ' -f 1).ld
    mv "$out/$arch.ld" "$script"
    echo "$script"
}

have cc || need cc
cargo fetch --locked --target "$target"
unset CARGO_ENCODED_RUSTFLAGS
flags -Crelocation-model=static -Cforce-unwind-tables=no -Csymbol-mangling-version=v0
# Panic messages name source files; keep this machine's directories out of them.
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/; do
    flags "--remap-path-prefix=$registry="
done

mkdir -p "$out"
cargo=cargo
if [ "$musl" = rustup ] && from_rustup "$sysroot/lib/rustlib/$target" target add "$target"; then
    flags -Clinker=rust-lld -Clink-arg=--no-eh-frame-hdr -Clink-arg=--icf=all -Clink-arg=-O2
    # `make hot-code` reads the map.
    set -- "-Clink-arg=-T$(layout | save_script)" "-Clink-arg=-Map=$out/$arch${2:+-$2}.map"
    if [ "$(uname -sm)" = "Linux $arch" ]; then
        # ring's C code needs next to nothing from a libc, so the host's compiler will do.
        # When gcc builds for size, it inlines none of the key exchange's arithmetic.
        export TARGET_CC=cc TARGET_CFLAGS='-U_FORTIFY_SOURCE --param=max-inline-insns-size=24'
    else
        use_zig
    fi
else
    musl=zig
    flags -Clink-self-contained=no
    set -- "-Clink-arg=-Wl,-T,$(save_script </dev/null)"
    use_zig
fi

set -- --no-default-features --features "$features" -- "$@"
set -- --locked --release --bin apicheck --target "$target" --target-dir "$out" "$@"
if [ "$std" = source ] && find_std_source; then
    flags "--remap-path-prefix=$library=library"
    export RUSTC_BOOTSTRAP=1
    set -- -Zbuild-std=std,panic_abort -Zbuild-std-features=optimize_for_size,backtrace-trace-only "$@"
elif [ "$musl" = rustup ]; then
    std=rustup
else
    die "no standard library for $target: add rustup's target or its rust-src component"
fi
"$cargo" rustc "$@"

mkdir -p "${binary%/*}"
install -m 755 "$out/$target/release/apicheck" "$binary.new"
mv "$binary.new" "$binary"
echo "$binary: $(wc -c <"$binary") bytes (musl from $musl, standard library from $std)"
