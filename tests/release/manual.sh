#!/bin/sh
# Gives the man page and the completions to the programs that will read them.
set -eu
. contrib/build/common.sh
need fish groff zsh

warnings=$(groff -man -Tutf8 -ww -z docs/apicheck.1 2>&1)
[ -z "$warnings" ] || die "groff: $warnings"

offered=$(bash -c '. contrib/completions/apicheck.bash
    COMP_WORDS=(apicheck --kube) COMP_CWORD=1
    _apicheck apicheck --kube apicheck
    echo "${COMPREPLY[@]}"')
[ "$offered" = --kubeconfig ] || die "bash completes --kube as '$offered'"

offered=$(fish --no-config -c 'source contrib/completions/apicheck.fish; complete -C "apicheck --kube"' | cut -f 1)
[ "$offered" = --kubeconfig ] || die "fish completes --kube as '$offered'"

# zsh completes only on a terminal, so this checks no more than the syntax.
zsh -n contrib/completions/_apicheck
echo "the man page and the completions load"
