#!/bin/sh
# A check that writes down how it was started, and fails while /run/seen/fail exists.
note=/run/seen/$$
{
    tr '\0' '\037' </proc/$$/cmdline
    printf '\036%s' "$(id -u)" "$(id -g)" "$(sed -n 's/^Groups:\t//p' /proc/$$/status)" \
        "$(pwd -P)" "$(umask)" "$(tr '\0' '\n' </proc/$$/environ | cut -d= -f1)"
} >$note
mv -f $note /run/seen/last
test ! -e /run/seen/fail
