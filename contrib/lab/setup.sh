#!/bin/sh
# Makes sure that the lab's real servers are there, installing only what is missing.
#
#   setup.sh demo     what the demo needs; without root, only etcd and Kubernetes
#   setup.sh test     what the end-to-end tests and the soak need
#   setup.sh measure  that, the benchmark's peers and kube-apiserver 1.18
#
# Programs are taken from $KUBEBUILDER_ASSETS, then PATH, then the cache, the order in which
# tests/lab/src/programs.rs looks. System packages come from apt, with no service started. The
# rest comes from conda-forge and goes to the cache, which every clone shares.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/apicheck
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:/usr/sbin:/sbin:/usr/lib/nagios/plugins
PATH=$PATH:/usr/lib64/nagios/plugins:$cache/kubernetes-1.34/bin:$cache/etcd/bin

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

is_root() {
    [ "$(id -u)" -eq 0 ]
}

can_apt() {
    is_root && have apt-get
}

# Runs apt-get while a policy forbids packages to start their services.
apt_install() (
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'rm -f $policy' EXIT
        trap 'exit 1' INT TERM
        printf '#!/bin/sh\nexit 101\n' >$policy
        chmod 755 $policy
    fi
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq -o DPkg::Lock::Timeout=300 update
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" >/dev/null
    # Debian also enables what it installs. Nobody asked for these at the next boot.
    for package; do
        case $package in
        etcd-server | haproxy | keepalived)
            if have systemctl; then systemctl --quiet disable "${package%-server}" || true; fi
            ;;
        esac
    done
)

# system PROGRAM:DEBIAN_PACKAGE...
system() {
    missing='' packages=''
    for pair; do
        if ! have "${pair%:*}"; then
            missing="$missing ${pair%:*}"
            packages="$packages ${pair#*:}"
        fi
    done
    [ -n "$missing" ] || return 0
    can_apt || die "Missing:$missing. Install them and try again. On Debian or Ubuntu:" \
        "    sudo apt-get install$packages"
    echo "Installing$packages"
    # shellcheck disable=SC2086 # one word a package
    apt_install $packages
}

# conda DIRECTORY PACKAGE WHAT_TO_DO_WITHOUT_MICROMAMBA
conda() {
    have micromamba || die "$2 is missing, and there is no micromamba to install it with." \
        "Either install micromamba (https://mamba.readthedocs.io) and try again," "or $3"
    echo "Installing $2 in $cache/$1"
    mkdir -p "$cache"
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "$cache/$1" "$2" || die "micromamba could not install $2." "Try again, or $3"
}

install_etcd() {
    if can_apt; then
        system etcd:etcd-server
    else
        conda etcd etcd "put etcd (https://etcd.io) on PATH or in \$KUBEBUILDER_ASSETS."
    fi
}

# kubernetes PROGRAM...
kubernetes() {
    for program; do
        have "$program" || conda kubernetes-1.34 kubernetes-server=1.34.3 \
            "put $* (https://kubernetes.io/releases/download) on PATH or in \$KUBEBUILDER_ASSETS."
    done
}

old_apiserver() {
    old=$cache/kubernetes-1.18/bin/kube-apiserver
    [ -x "$old" ] || conda kubernetes-1.18 kubernetes-server=1.18.8 "put kube-apiserver 1.18 at $old."
}

nodes() {
    is_root || die "The lab makes network and mount namespaces, so this needs root."
    system ip:iproute2 keepalived:keepalived unshare:util-linux useradd:passwd "$@"
}

case ${1:-} in
demo)
    if is_root; then nodes; fi
    ;;
test)
    nodes haproxy:haproxy nft:nftables pgrep:procps openssl:openssl
    ;;
measure)
    nodes haproxy:haproxy nft:nftables pgrep:procps openssl:openssl \
        wget:wget check_http:monitoring-plugins-basic cc:gcc
    old_apiserver
    ;;
*) die "usage: $0 demo|test|measure" ;;
esac
system curl:curl
have etcd || install_etcd
kubernetes kube-apiserver kubeadm kubectl
