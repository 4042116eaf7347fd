#!/bin/sh
# Makes sure that the lab's real servers are there, installing only what is missing.
#
#   setup.sh demo     what the demo needs; without root, only etcd and Kubernetes
#   setup.sh test     what the end-to-end tests and the soak need
#   setup.sh measure  that, the benchmark's peers and kube-apiserver 1.18
#   setup.sh vm       what the virtual machine is built and run with
#
# tests/lab/src/programs.rs looks in the same places. System packages come from apt, with no
# service started. Particular releases of etcd, keepalived and nginx come from Debian's suites,
# and Kubernetes from conda-forge: they go to the cache, which every clone shares.
set -eu
cd "$(dirname "$0")/../.."
. contrib/build/common.sh
. contrib/build/install.sh
. contrib/lab/suites.sh

PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:/usr/lib/nagios/plugins
PATH=$PATH:/usr/lib64/nagios/plugins:$cache/kubernetes-1.34/bin:$cache/kubectl/bin:$cache/etcd/bin

# system PROGRAM:DEBIAN_PACKAGE...
system() {
    packages=''
    for pair; do
        have "${pair%:*}" || packages="$packages ${pair#*:}"
    done
    [ -n "$packages" ] || return 0
    is_root || die "install these and try again. On Debian or Ubuntu: sudo apt-get install$packages"
    # shellcheck disable=SC2086 # one word a package
    debian $packages
}

lab_etcd() {
    suite_programs trixie etcd-3.5 'etcd etcdctl' etcd-server etcd-client
    ln -sf "$cache"/etcd-3.5/bin/* "$cache/bin/"
}

# The demo runs with any release, and without Debian.
any_etcd() {
    have etcd || conda etcd etcd ||
        by_hand etcd "put etcd (https://etcd.io) on PATH or in \$KUBEBUILDER_ASSETS"
}

other_releases() {
    suite_programs bookworm etcd-3.4 etcd etcd-server
    suite_programs bullseye keepalived-2.1 keepalived keepalived
    suite_programs trixie keepalived-2.3 keepalived keepalived
    suite_programs trixie nginx-1.26 nginx nginx libnginx-mod-stream
}

# kubernetes DIRECTORY CONDA_PACKAGE PROGRAM...
kubernetes() {
    directory=$1 package=$2
    shift 2
    for program; do
        have "$program" || conda "$directory" "$package=1.34.3" ||
            conda "$directory" "$package=1.34" || by_hand "$program" \
            "put $* (https://kubernetes.io/releases/download) on PATH or in \$KUBEBUILDER_ASSETS"
    done
}

old_apiserver() {
    old=$cache/kubernetes-1.18/bin/kube-apiserver
    [ -x "$old" ] || conda kubernetes-1.18 kubernetes-server=1.18.8 ||
        by_hand "kube-apiserver 1.18" "put it at $old"
}

nodes() {
    is_root || die "the lab makes network and mount namespaces, so this needs root"
    system ip:iproute2 keepalived:keepalived unshare:util-linux useradd:passwd "$@"
}

begin_installing
case ${1:-} in
demo)
    if is_root; then nodes nft:nftables; fi
    if is_root && grep -qx ID=debian /etc/os-release; then lab_etcd; else any_etcd; fi
    ;;
test)
    nodes haproxy:haproxy nft:nftables pgrep:procps rsyslogd:rsyslog systemd-analyze:systemd
    lab_etcd
    other_releases
    ;;
measure)
    nodes haproxy:haproxy nft:nftables pgrep:procps rsyslogd:rsyslog \
        wget:wget check_http:monitoring-plugins-basic cc:gcc prlimit:util-linux
    lab_etcd
    old_apiserver
    ;;
vm)
    system mke2fs:e2fsprogs setpriv:util-linux strip:binutils
    suite_programs trixie qemu 'qemu-system-x86_64 qemu-img' qemu-system-x86 qemu-utils
    kubernetes kubernetes-1.34 kubernetes-server kubelet
    exit
    ;;
*) die "usage: $0 demo|test|measure|vm" ;;
esac
system curl:curl openssl:openssl
kubernetes kubernetes-1.34 kubernetes-server kube-apiserver
if is_root; then
    kubernetes kubernetes-1.34 kubernetes-server kubeadm
    kubernetes kubectl kubernetes-client kubectl
fi
