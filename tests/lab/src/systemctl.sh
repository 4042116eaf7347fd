#!/bin/sh
# Stands in for systemctl on a node, which has no systemd. It drives the real daemons, and leaves
# unit files to the real systemctl. /run/lab/units/NAME is the script that starts a service.
set -eu
units=/run/lab/units
if [ ! -d $units ]; then
    echo "this systemctl is for a node of the lab" >&2
    exit 1
fi
echo "$*" >>/run/lab/systemctl.log

verb='' names='' now=false
for word; do
    case $word in
    --now) now=true ;;
    --root=*) exec /bin/systemctl "$@" ;;
    -*) ;;
    *) if [ -z "$verb" ]; then verb=$word; else names="$names ${word%.service}"; fi ;;
    esac
done

# Sets pid. A daemon that the test started itself is known by its own pid file.
is_active() {
    for file in "$units/$name.pid" "/run/$name.pid"; do
        pid=$(cat "$file" 2>/dev/null) || continue
        if grep -qs '^State:.[^Z]' "/proc/$pid/status"; then return 0; fi
    done
    return 1
}

fail() {
    echo "Failed to $verb $name.service: $1" >&2
    exit 1
}

check_config() {
    case $name in
    haproxy) haproxy -c -q -f /etc/haproxy/haproxy.cfg || fail "its config is rejected" ;;
    nginx) nginx -t -q || fail "its config is rejected" ;;
    esac
}

start() {
    if is_active; then return; fi
    [ -f "$units/$name" ] || fail "unit not found"
    [ "$(readlink "/etc/systemd/system/$name.service")" != /dev/null ] || fail "the unit is masked"
    check_config
    (
        cd /
        umask 022
        exec setsid env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
            sh "$units/$name"
    ) </dev/null >>"/run/lab/log/$name" 2>&1 &
    echo $! >"$units/$name.pid"
    # As with Type=notify, wait until keepalived has a child or has failed. A config may need none.
    [ "$name" = keepalived ] || return 0
    for _ in $(seq 40); do
        if ! is_active || pgrep -P "$pid" '^keepalived' >/dev/null; then break; fi
        sleep 0.05
    done
}

stop() {
    if is_active; then kill "$pid"; fi
    while is_active; do sleep 0.1; done
    rm -f "$units/$name.pid"
}

reload() {
    is_active || fail "it is not active"
    check_config
    if [ "$name" = haproxy ]; then kill -USR2 "$pid"; else kill -HUP "$pid"; fi
}

PATH=$PATH:/usr/sbin:/sbin
for name in $names; do
    case $verb in
    start | stop | reload) $verb ;;
    restart) stop; start ;;
    try-restart) if is_active; then stop; start; fi ;;
    reload-or-restart) if is_active; then reload; else start; fi ;;
    reload-or-try-restart | try-reload-or-restart) if is_active; then reload; fi ;;
    is-active) if is_active; then echo active; else echo inactive; exit 3; fi ;;
    reset-failed) ;;
    enable | unmask | is-enabled) /bin/systemctl --root=/ "$verb" "$name"; if $now; then start; fi ;;
    disable | mask) /bin/systemctl --root=/ "$verb" "$name"; if $now; then stop; fi ;;
    *) fail "the lab's systemctl has no such command" ;;
    esac
done
