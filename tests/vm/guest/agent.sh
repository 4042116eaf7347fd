#!/bin/bash
# Runs the tests' scripts in the guest, one at a time, over a virtual serial port.
#
# A request is "SCRIPT_BYTES INPUT_BYTES\n" and then both. Its answer is
# "CODE OUTPUT_BYTES ERROR_BYTES\n" and then both. Emulation makes every process costly, so
# this starts few.
set -u
export LC_ALL=C
mkdir -p /run/agent
exec 3<>/dev/vport1p1
echo ready >&3
while read -r script_bytes input_bytes <&3; do
    read -r -N "$script_bytes" script <&3
    input=/dev/null
    if ((input_bytes > 0)); then
        input=/run/agent/input
        head -c "$input_bytes" <&3 >$input
    fi
    LC_ALL=C.UTF-8 bash -c "$script" <$input >/run/agent/output 2>/run/agent/error 3>&-
    code=$?
    # A shell variable cannot hold a NUL, so the text ends at the first.
    IFS= read -r -d '' output </run/agent/output
    IFS= read -r -d '' error </run/agent/error
    printf '%d %d %d\n%s%s' $code ${#output} ${#error} "$output" "$error" >&3
done
