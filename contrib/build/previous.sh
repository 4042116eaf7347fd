#!/bin/sh
# Usage: previous.sh static|packages
#
# Builds the previous release from this clone's history with its own scripts, once, and prints where
# the result is: the static binary, or a directory with a .deb and an .rpm of a quick, unoptimised
# build. Exits 3 if the clone lacks that commit.
set -eu
. contrib/build/common.sh
version=0.2.0
commit=fe72810f6d78124122d311094e115272aa5120a5

arch=$(uname -m)
tree=$(realpath -m "${CARGO_TARGET_DIR:-target}/previous-$version")
unset CARGO_TARGET_DIR MAKEFLAGS MFLAGS
case ${1-} in
static) result=$tree/dist/apicheck-$arch-unknown-linux-musl ;;
packages) result=$tree/packages ;;
*) die "usage: $0 static|packages" ;;
esac

if [ ! -e "$result" ]; then
    if ! git cat-file -e "$commit" 2>/dev/null; then
        echo "this copy lacks release $version, commit $commit. In a clone: git fetch --unshallow" >&2
        exit 3
    fi
    mkdir -p "$tree"
    git archive "$commit" | tar -xC "$tree"
    cd "$tree"
    if [ "$1" = static ]; then
        contrib/build/static.sh "$arch"
    else
        cargo rustc --quiet --locked --bin apicheck -- -Cstrip=symbols
        mkdir -p "$result.new"
        contrib/package/build.sh "$arch" target/debug/apicheck "$version" "$result.new"
        mv "$result.new" "$result"
    fi >&2
fi
echo "$result"
