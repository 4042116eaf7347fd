#!/bin/sh
# Usage: setup.sh TOOL...
#
# Installs the build and test tools that are missing. They go in the cache directory, except for
# Debian packages that only work when installed. A TOOL is a name from the table below,
# NAME=VERSION for conda-forge, or "debian:PACKAGE...".
set -eu
. contrib/build/common.sh

provide() {
    case $1 in
    actionlint) have "$1" || conda_program actionlint=1.7.12 ;;
    cargo-deny) have "$1" || conda_program cargo-deny=0.19.0 ;;
    cargo-fuzz) have "$1" || cargo install --locked --root "$cache" cargo-fuzz ;;
    ansible) pypi ansible 'ansible-lint ansible-playbook' ansible-lint==26.10.1 ;;
    zig) pypi zig 'cargo-zigbuild python-zig' cargo-zigbuild==0.24.1 ziglang==0.17.1 ;;
    *=*) conda "$1" ;;
    debian:*) debian "${1#debian:}" ;;
    # Unpacked, since installing these would start a service or register binary formats.
    promtool) have "$1" || debian_unpack "$1" promtool prometheus ;;
    qemu-*-static) have "$1" || debian_unpack "$1" qemu-user-static ;;
    busybox) [ -x "$cache/bin/$1" ] || debian_unpack "$1" busybox-static ;;
    cc) have "$1" || debian gcc libc6-dev ;;
    c++) have "$1" || debian g++ ;;
    dpkg-deb) have "$1" || debian dpkg ;;
    groff) have "$1" || debian groff-base ;;
    readelf) have "$1" || debian binutils ;;
    rpmbuild) have "$1" || debian rpm ;;
    fish | git | rpm | shellcheck | zsh) have "$1" || debian "$1" ;;
    *) die "no recipe for $1" ;;
    esac
}

# Usage: pypi NAME PROGRAMS REQUIREMENT...
pypi() {
    venv=$cache/$1 programs=$2
    shift 2
    [ "$(cat "$venv/installed" 2>/dev/null)" != "$*" ] || return 0
    python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
    echo "installing $* in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile "$@" || die "could not install $* from PyPI"
    for program in $programs; do
        ln -sf "$venv/bin/$program" "$cache/bin/"
    done
    echo "$*" >"$venv/installed"
}

# Installs NAME=VERSION from conda-forge in $cache/NAME-VERSION.
conda() {
    prefix=$cache/${1%=*}-${1#*=}
    [ ! -e "$prefix/installed" ] || return 0
    have micromamba || die "$1 comes from conda-forge: put micromamba on PATH and try again"
    echo "installing $1 in $prefix" >&2
    case $1 in
    # Their dependencies are a second Rust toolchain and a C toolchain.
    rust-src=*) set -- --no-deps "$1" ;;
    rust=*) set -- --no-deps "$1" "rust-std-$(uname -m)-unknown-linux-gnu=${1#*=}" ;;
    esac
    rm -rf "$prefix"
    micromamba create --quiet --yes --root-prefix "$cache/mamba" --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2 ||
        die "could not install $* from conda-forge"
    touch "$prefix/installed"
}

conda_program() {
    conda "$1"
    ln -sf "$prefix/bin/${1%=*}" "$cache/bin/"
}

# Installs packages, whose services are neither started nor left to start at the next boot.
debian() {
    apt_update "$*"
    echo "installing the Debian packages $*" >&2
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy; rm -rf "$scratch"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin $policy
    fi
    # shellcheck disable=SC2048,SC2086 # one word a package
    set -- $*
    apt_get install --yes --no-install-recommends "$@" >/dev/null ||
        die "could not install the Debian packages $*"
    for package; do
        case $package in
        etcd-server | haproxy | keepalived)
            if have systemctl; then as_root systemctl --quiet disable "${package%-server}" || true; fi
            ;;
        esac
    done
}

# Usage: debian_unpack PROGRAM PACKAGE...; takes the program from the first package that exists.
debian_unpack() {
    program=$1
    shift
    apt_update "$program"
    echo "unpacking $program in $cache/bin" >&2
    for package; do
        (cd "$scratch" && apt-get -qq download "$package" 2>/dev/null) || continue
        dpkg-deb --extract "$scratch/$package"_*.deb "$scratch/$package"
        find "$scratch/$package" -path "*/bin/$program" -exec cp -L {} "$cache/bin/" ";"
        [ ! -x "$cache/bin/$program" ] || return 0
    done
    die "could not get $program from Debian: put it on PATH and try again"
}

apt_update() {
    have apt-get || die "this system has no apt-get: install $1 and try again"
    [ -e "$scratch/updated" ] || apt_get update || die "could not run apt-get as root: install $1 and try again"
    touch "$scratch/updated"
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

mkdir -p "$cache/bin"
make_scratch
exec 9>"$cache/setup.lock"
flock 9
for tool; do
    provide "$tool"
done
