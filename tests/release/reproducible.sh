#!/bin/sh
# Usage: reproducible.sh ARCH...
#
# Builds these binaries again from nothing, in another directory and with another umask, time zone
# and Cargo home. Then packs both architectures again, and compares all of it with dist/.
set -eu
. contrib/build/common.sh
[ $# -gt 0 ] || die "usage: $0 ARCH..."
make_scratch
first=$PWD second=$scratch/another/directory
SOURCE_DATE_EPOCH=$(source_date)
ln -s "${CARGO_HOME:-$HOME/.cargo}" "$scratch/cargo"
export SOURCE_DATE_EPOCH CARGO_HOME="$scratch/cargo" TZ=NZST-12
unset CARGO_TARGET_DIR
umask 077

copy_tree "$second"
cd "$second"
mkdir dist
cp "$first"/dist/*-linux-musl dist
for arch; do
    rm "dist/apicheck-$arch-unknown-linux-musl"
    contrib/build/static.sh "$arch"
done
contrib/package/build.sh x86_64
contrib/package/build.sh aarch64
cd dist
sha256sum --check "$first/dist/SHA256SUMS" || die "a second build gives other bytes"
echo "a second build gives the same binary for $* and the same packages"
