#!/bin/sh
# Usage: run.sh SECONDS [TARGET...]   fuzzes each target, by default all, for that long
#        run.sh check                 only makes sure that the fuzzer's crate compiles
#
# cargo-fuzz wants a crate with a binary for each target. Were that crate in the repository,
# `cargo install --git` would no longer know which package to install, so it is written here.
set -eu
. contrib/build/common.sh

seconds=${1:?usage: run.sh SECONDS [TARGET...] | check}
shift
target_directory=$(realpath -m "${CARGO_TARGET_DIR:-target}")
crate=$target_directory/fuzz
all=$(ls tests/fuzz/inputs)

write_crate() {
    mkdir -p "$crate/fuzz_targets"
    cp Cargo.lock "$crate"
    cat >"$crate/Cargo.toml" <<END
[workspace]

[package]
name = "apicheck-fuzzers"
edition = "2024"
metadata.cargo-fuzz = true

[features]
default = ["libfuzzer-sys/link_libfuzzer"]

[dependencies]
apicheck-fuzz = { path = "$PWD/tests/fuzz" }
libfuzzer-sys = { version = "0.4", default-features = false }

[profile.dev]
debug = false
END
    for target in $all; do
        printf '\n[[bin]]\nname = "%s"\npath = "fuzz_targets/%s.rs"\n' "$target" "$target" >>"$crate/Cargo.toml"
        printf '#![no_main]\nlibfuzzer_sys::fuzz_target!(|input: &[u8]| apicheck_fuzz::%s(input));\n' \
            "$target" >"$crate/fuzz_targets/$target.rs"
    done
}

need cc
write_crate
if [ "$seconds" = check ]; then
    exec cargo check --manifest-path "$crate/Cargo.toml" --no-default-features --target-dir "$target_directory"
fi

need c++ cargo-fuzz
# shellcheck disable=SC2086 # one word a target
[ $# -gt 0 ] || set -- $all
for target; do
    [ -d "tests/fuzz/inputs/$target" ] || die "no target named $target; see tests/fuzz/inputs"
    mkdir -p "$crate/corpus/$target"
    # The parsers are safe Rust, so a sanitizer would only slow them down and ask for a nightly.
    nice cargo fuzz run --fuzz-dir "$crate" --sanitizer none --codegen-units 16 "$target" \
        "$crate/corpus/$target" "tests/fuzz/inputs/$target" -- -max_total_time="$seconds" \
        -max_len=8192 -timeout=10 -rss_limit_mb=512 -verbosity=0 -print_funcs=0 -print_final_stats=1 ||
        die "$target failed. Once it is mended, keep the input in tests/fuzz/inputs/$target"
done
