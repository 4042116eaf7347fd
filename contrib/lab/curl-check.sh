#!/bin/sh
# The usual check, for comparison. It behaves as the one in kubeadm's high-availability guide:
# one unverified request to /healthz, two seconds at most, status 1 for every kind of failure.
url=https://127.0.0.1:6443/healthz
if ! curl -sfk --max-time 2 -o /dev/null $url; then
    echo "cannot get $url" >&2
    exit 1
fi
