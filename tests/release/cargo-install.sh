#!/bin/sh
# Runs `cargo install` from a path and from a git URL, and then the binary that each gives.
# Both use the oldest Rust that Cargo.toml allows, which tests that claim too.
set -eu
. contrib/build/common.sh
oldest=$(manifest rust-version).0
need cc git
make_scratch
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Usage: check_binary ROOT
check_binary() {
    [ "$("$1/bin/apicheck" --version)" = "apicheck $(manifest version)" ] || die "$1: wrong --version"
    code=0
    "$1/bin/apicheck" --no-record --ca "$scratch/absent" 2>"$scratch/line" || code=$?
    [ "$code" = 10 ] || die "$1: exit $code for a missing file: $(cat "$scratch/line")"
}

with_oldest_rust() {
    if have rustup && rustup run "$oldest" true 2>/dev/null; then
        rustup run "$oldest" "$@"
    else
        need "rust=$oldest"
        PATH=$cache/rust-$oldest/bin:$PATH "$@"
    fi
}

# --debug, because the static builds have tried the release profile already.
with_oldest_rust rustc --version | grep -F "rustc $oldest "
with_oldest_rust cargo install --quiet --locked --debug --path . --root "$scratch/path" --target-dir "$target/oldest"
check_binary "$scratch/path"

copy_tree "$scratch/apicheck"
git -C "$scratch/apicheck" init --quiet
git -C "$scratch/apicheck" add .
git -C "$scratch/apicheck" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
    commit --quiet --message test
with_oldest_rust cargo install --quiet --locked --debug --git "file://$scratch/apicheck" \
    --root "$scratch/git" --target-dir "$target/oldest"
check_binary "$scratch/git"
echo "cargo install works from a path and from a git URL with Rust $oldest"
