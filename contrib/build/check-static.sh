#!/bin/sh
# Usage: check-static.sh BINARY...
#
# Fails unless each binary is static, fits in 3.5 MiB and names no directory of this machine.
set -eu
. contrib/build/common.sh
need readelf

limit=$((3584 * 1024))
for binary; do
    size=$(wc -c <"$binary")
    [ "$size" -le "$limit" ] || die "$binary is $size bytes, over the limit of $limit"
    headers=$(readelf --program-headers --dynamic "$binary")
    case $headers in
    *INTERP* | *NEEDED*) die "$binary is dynamically linked" ;;
    esac
    for directory in "$PWD" "${CARGO_HOME:-$HOME/.cargo}" "$(rustc --print sysroot)" "$cache"; do
        ! grep -qF "$directory/" "$binary" || die "$binary contains the path $directory"
    done
    echo "$binary: static, $size bytes of at most $limit"
done
