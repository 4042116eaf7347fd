#!/bin/sh
# Usage: pod-images.sh ROOT SCRATCH
#
# Makes container images from the programs in ROOT, as archives in ROOT/opt/images that
# `ctr images import` takes: keepalived, and the one that holds a pod's namespaces.
set -eu
root=$1 scratch=$2

# Usage: pack NAME COMMAND; packs $scratch/NAME as localhost/NAME:test. COMMAND is JSON.
pack() {
    parts=$scratch/$1-parts
    mkdir -p "$parts" "$root/opt/images"
    tar -c -f "$parts/layer.tar" -C "$scratch/$1" .
    cat >"$parts/config.json" <<END
{"architecture": "amd64", "os": "linux",
 "config": {"Env": ["PATH=/usr/sbin:/usr/bin"], "Cmd": $2},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$parts/layer.tar" | cut -c -64)"]}}
END
    echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"localhost/$1:test\"], \"Layers\": [\"layer.tar\"]}]" \
        >"$parts/manifest.json"
    tar -c -f "$root/opt/images/$1.tar" -C "$parts" manifest.json config.json layer.tar
}

install -D "$root/usr/bin/busybox" "$scratch/pause/sleep"
pack pause '["/sleep", "1000000"]'

# Like a distroless image, it has no shell. It has libgcc only for a debug build of apicheck.
libraries=$(chroot "$root" /lib64/ld-linux-x86-64.so.2 --list /usr/sbin/keepalived | grep -o '/lib[^ ]*' | sort -u)
mkdir -p "$scratch/keepalived/run" "$scratch/keepalived/tmp"
for file in /usr/sbin/keepalived /etc/passwd /etc/group /lib/x86_64-linux-gnu/libgcc_s.so.1 $libraries; do
    install -D /dev/null "$scratch/keepalived$file"
    chroot "$root" cat "$file" >"$scratch/keepalived$file"
done
pack keepalived '["keepalived"]'
