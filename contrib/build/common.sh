# shellcheck shell=sh
# Sourced by the build and test scripts, which all run from the top of the tree.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/apicheck
PATH=$cache/bin:$PATH:/usr/sbin:/sbin

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

is_root() {
    [ "$(id -u)" = 0 ]
}

# Makes each named program available on PATH, installing it if need be.
need() {
    contrib/build/setup.sh "$@"
}

# Prints a quoted value from Cargo.toml.
manifest() {
    sed -n "s/^$1 = \"\\(.*\\)\"\$/\\1/p" Cargo.toml | head -n 1
}

# Sets $scratch to a new directory that goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 1' HUP INT TERM
}
