#!/bin/sh
# dpkg passes its action, and rpm the number of versions left. An upgrade keeps the state.
set -e
case $1 in
remove | 0)
    rm -f /etc/systemd/system/timers.target.wants/apicheck-explain.timer
    if [ -d /run/systemd/system ]; then
        systemctl stop apicheck-explain.timer 2>/dev/null || true
        systemctl daemon-reload || true
    fi
    rm -rf /run/apicheck
    if grep -rqs '^[^#!]*script.*/apicheck' /etc/keepalived; then
        echo "warning: /etc/keepalived still runs apicheck, and keepalived counts a missing script" >&2
        echo "as healthy. The VIP is unguarded until you change the check and reload keepalived." >&2
    fi
    ;;
esac
