# shellcheck shell=sh disable=SC2154 # common.sh comes first
# Ways to install a program, for the two setup.sh scripts.

# Waits for any other installer that shares the cache directory.
begin_installing() {
    mkdir -p "$cache/bin"
    make_scratch
    exec 9>"$cache/setup.lock"
    flock 9
}

# Usage: by_hand WHAT ALTERNATIVE; gives up on something that comes from conda-forge.
by_hand() {
    have micromamba && die "could not install $1. Try again, or $2"
    die "$1 is missing. Install micromamba (https://mamba.readthedocs.io), which can fetch it, or $2"
}

# Usage: conda DIRECTORY ARGUMENT...; installs from conda-forge in $cache/DIRECTORY, or fails.
conda() {
    prefix=$cache/$1
    shift
    [ ! -e "$prefix/installed" ] || return 0
    have micromamba || return
    announce "$* from conda-forge in $prefix"
    rm -rf "$prefix"
    micromamba create --quiet --yes --root-prefix "$cache/mamba" --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2 && touch "$prefix/installed"
}

# Usage: conda_program NAME VERSION; a mirror that lacks the version may give another.
conda_program() {
    conda "$1-$2" "$1=$2" || conda "$1" "$1" || return
    ln -sf "$prefix/bin/$1" "$cache/bin/"
}

# Usage: crate NAME VERSION
crate() {
    announce "$1 $2 from crates.io in $cache/bin"
    cargo install --quiet --locked --debug --root "$cache" "$1@$2" ||
        die "could not build $1 $2: put $1 on PATH and try again"
}

# Usage: pypi NAME PROGRAMS PACKAGE==VERSION...
pypi() {
    venv=$cache/$1 programs=$2
    shift 2
    [ "$(cat "$venv/installed" 2>/dev/null)" != "$*" ] || return 0
    announce "$* from PyPI in $venv"
    python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
    python3 -m venv --clear "$venv"
    # shellcheck disable=SC2046 # one word a package
    "$venv/bin/pip" install --quiet "$@" || {
        [ -z "${PINNED-}" ] || die "could not install $* from PyPI, and PINNED is set"
        echo "trying the newest versions that this Python and this index have" >&2
        "$venv/bin/pip" install --quiet $(echo "$*" | sed 's/==[^ ]*//g')
    } || die "could not install $* from PyPI"
    for program in $programs; do
        ln -sf "$venv/bin/$program" "$cache/bin/"
    done
    echo "$*" >"$venv/installed"
}

# Installs packages, whose services are neither started nor left to start at the next boot.
debian() {
    announce "the Debian packages $*, system-wide"
    apt_update "$*"
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy; rm -rf "$scratch"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin $policy
    fi
    apt_get install --yes --no-install-recommends "$@" >/dev/null ||
        die "could not install the Debian packages $*"
    for package; do
        case $package in
        etcd-server | haproxy | keepalived | rsyslog)
            if have systemctl; then as_root systemctl --quiet disable "${package%-server}" || true; fi
            ;;
        esac
    done
}

# Usage: debian_unpack PROGRAM PACKAGE...; takes the program from the first package that has it.
debian_unpack() {
    program=$1
    shift
    announce "$program from Debian in $cache/bin"
    apt_update "$program"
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
    [ -e "$scratch/updated" ] || apt_get update ||
        die "could not run apt-get update as root: install $1 and try again"
    touch "$scratch/updated"
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

as_root() {
    if is_root; then "$@"; else sudo "$@"; fi
}
