#!/bin/sh
# Usage: stage.sh BINARY DIRECTORY [ZSH_DIRECTORY]
#
# Puts the program, its manual and its samples under DIRECTORY, which is a prefix such as /usr.
# `make install` and the packages both use it.
set -eu
umask 022
binary=${1:?usage: stage.sh BINARY DIRECTORY [ZSH_DIRECTORY]} prefix=${2?}
share=$prefix/share doc=$prefix/share/doc/apicheck program=$prefix/libexec/keepalived/apicheck

# The rename keeps a running keepalived from ever meeting half a file.
install -D -m 755 "$binary" "$program.new"
mv -f "$program.new" "$program"
mkdir -p "$prefix/bin" "$share/man/man1" "$doc/docs"
ln -sf ../libexec/keepalived/apicheck "$prefix/bin/apicheck"
install -D -m 644 contrib/package/tmpfiles.conf "$prefix/lib/tmpfiles.d/apicheck.conf"
install -D -m 644 -t "$prefix/lib/systemd/system" contrib/package/apicheck-explain.*
install -D -m 644 contrib/package/apicheck.preset "$prefix/lib/systemd/system-preset/90-apicheck.preset"
gzip -9n <docs/apicheck.1 >"$share/man/man1/apicheck.1.gz"
install -D -m 644 contrib/completions/apicheck.bash "$share/bash-completion/completions/apicheck"
install -D -m 644 contrib/completions/_apicheck "$share/zsh/${3:-site-functions}/_apicheck"
install -D -m 644 contrib/completions/apicheck.fish "$share/fish/vendor_completions.d/apicheck.fish"
install -m 644 README.md CHANGELOG.md SECURITY.md LICENSE-APACHE LICENSE-MIT "$doc"
install -m 644 docs/*.md "$doc/docs"
find keepalived -type f | while read -r sample; do
    install -D -m 644 "$sample" "$doc/examples/$sample"
done
install -D -m 644 contrib/prometheus/alerts.yml "$doc/examples/prometheus/alerts.yml"
