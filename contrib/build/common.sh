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

# Says what is about to be installed on this machine. With NO_INSTALL set, stops instead.
announce() {
    [ -z "${NO_INSTALL-}" ] || die "this would install $*, and NO_INSTALL is set"
    echo "about to install $* (NO_INSTALL=1 stops instead)" >&2
}

# Prints the time to put in packages: the commit's, which `git archive` also gives every file.
source_date() {
    echo "${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y Cargo.toml)}"
}

# Copies the files as they are now, so that uncommitted changes are tested too.
copy_tree() {
    mkdir -p "$1"
    tar -c --exclude ./target --exclude ./dist --exclude ./.git . |
        tar -xC "$1" --no-same-owner --no-same-permissions --touch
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
