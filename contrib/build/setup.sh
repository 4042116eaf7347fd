#!/bin/sh
# Usage: setup.sh TOOL...
#
# Installs the build and test tools that are missing. They go in the cache directory, except for
# Debian packages that only work when installed. A TOOL is a name from the table below,
# rust=VERSION or rust-src=VERSION.
set -eu
. contrib/build/common.sh
. contrib/build/install.sh

provide() {
    case $1 in
    actionlint) have "$1" || conda_program "$1" 1.7.12 || by_hand "$1" "put $1 on PATH" ;;
    cargo-deny) have "$1" || conda_program "$1" 0.19.0 || crate "$1" 0.19.0 ;;
    cargo-fuzz) have "$1" || crate "$1" 0.13.2 ;;
    ansible) pypi ansible 'ansible-lint ansible-playbook' ansible-lint==26.10.1 ;;
    python-linters) pypi python-linters 'mypy ruff' mypy==2.5.0 ruff==0.17.8 ;;
    zig) pypi zig 'cargo-zigbuild python-zig' cargo-zigbuild==0.24.1 ziglang==0.17.1 ;;
    # Without --no-deps, these would bring a second Rust toolchain and a C toolchain.
    rust-src=*)
        conda "rust-src-${1#*=}" --no-deps "$1" || by_hand "$1" "run: rustup component add rust-src"
        ;;
    rust=*)
        conda "rust-${1#*=}" --no-deps "$1" "rust-std-$(uname -m)-unknown-linux-gnu=${1#*=}" ||
            { have rustup && announce "Rust ${1#*=} with rustup" &&
                rustup toolchain install --no-self-update --profile minimal "${1#*=}"; } ||
            by_hand "Rust ${1#*=}" "install that toolchain with rustup"
        ;;
    # Unpacked, since installing these would start a service or register binary formats.
    promtool) have "$1" || debian_unpack "$1" promtool prometheus ;;
    qemu-*-static) have "$1" || debian_unpack "$1" qemu-user-static ;;
    busybox) is_static "$1" || debian_unpack "$1" busybox-static ;;
    cc) have "$1" || debian gcc libc6-dev ;;
    c++) have "$1" || debian g++ ;;
    dpkg-deb) have "$1" || debian dpkg ;;
    groff) have "$1" || debian groff-base ;;
    readelf) have "$1" || debian binutils ;;
    rpmbuild) have "$1" || debian rpm ;;
    systemctl) have "$1" || debian systemd ;;
    fish | git | rpm | shellcheck | zsh) have "$1" || debian "$1" ;;
    *) die "no recipe for $1" ;;
    esac
}

is_static() {
    have "$1" && ! ldd "$(command -v "$1")" >/dev/null 2>&1
}

begin_installing
for tool; do
    provide "$tool"
done
