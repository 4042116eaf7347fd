#!/bin/sh
# tmpfiles.d makes this at boot. A directory that exists keeps the owner it was given.
set -e
if [ ! -d /run/apicheck ]; then
    if command -v systemd-tmpfiles >/dev/null; then
        systemd-tmpfiles --create apicheck.conf || true
    fi
    [ -d /run/apicheck ] || mkdir -m 755 /run/apicheck
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
