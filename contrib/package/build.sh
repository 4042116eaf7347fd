#!/bin/sh
# Usage: build.sh x86_64|aarch64 [BINARY VERSION DIRECTORY]
#
# Packs a static binary as a .deb and an .rpm. By default, this version's, from and to dist/.
set -eu
. contrib/build/common.sh
need dpkg-deb rpmbuild
umask 022

arch=${1:?usage: build.sh x86_64|aarch64 [BINARY VERSION DIRECTORY]}
binary=${2:-dist/apicheck-$arch-unknown-linux-musl}
# Both formats sort 1.0.0~rc.1 before 1.0.0.
version=$(echo "${3:-$(manifest version)}" | tr - '~')
out=$(realpath "${4:-dist}")
summary=$(manifest description)
description="keepalived runs apicheck to probe the local Kubernetes API server. Each cause
of failure has its own exit code and a log line with the evidence and a fix.
\"apicheck explain\" finds why a check passes in a shell and fails under
keepalived, and why the API server is down."
SOURCE_DATE_EPOCH=$(source_date)
export SOURCE_DATE_EPOCH LC_ALL=C TZ=UTC

# Prints the licence files of the crates that are linked in.
crate_licences() {
    cargo tree --locked --quiet --target "$arch-unknown-linux-musl" --edges normal,no-proc-macro \
        --prefix none --no-dedupe --format '{p} {l}' | sort -u |
        while read -r name release licence; do
            [ "$name" != apicheck ] || continue
            printf '\n======== %s %s: %s\n\n' "$name" "$release" "$licence"
            find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${release#v}" -type f \
                \( -iname 'licen[cs]e*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
        done
}

# Usage: stage ROOT ZSH_DIRECTORY
stage() {
    contrib/package/stage.sh "$binary" "$1/usr" "$2"
    install -m 644 "$scratch/LICENSE-crates.gz" "$1/usr/share/doc/apicheck"
}

deb() {
    root=$scratch/deb
    case $arch in
    x86_64) debian_arch=amd64 ;;
    aarch64) debian_arch=arm64 ;;
    esac
    stage "$root" vendor-completions
    # Red Hat's unit already signals keepalived alone.
    install -D -m 644 contrib/package/keepalived-drop-in.conf \
        "$root/usr/lib/systemd/system/keepalived.service.d/apicheck.conf"
    cat >"$root/usr/share/doc/apicheck/copyright" <<END
$(head -n 1 LICENSE-MIT)
Licence: $(manifest license). See LICENSE-MIT and /usr/share/common-licenses/Apache-2.0.
The Rust crates that are linked in have their licences in LICENSE-crates.gz.
Also linked in are musl (MIT) and the Rust standard library (MIT OR Apache-2.0).
END
    install -D -m 755 contrib/package/after-install.sh "$root/DEBIAN/postinst"
    install -m 755 contrib/package/after-remove.sh "$root/DEBIAN/postrm"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    cat >"$root/DEBIAN/control" <<END
Package: apicheck
Version: $version-1
Architecture: $debian_arch
Maintainer: The apicheck authors
Installed-Size: $(($(find "$root/usr" -type f -exec cat {} + | wc -c) / 1024))
Enhances: keepalived
Section: admin
Priority: optional
Description: $summary
$(echo "$description" | sed 's/^/ /')
END
    find "$root" -exec touch --no-dereference --date "@$SOURCE_DATE_EPOCH" {} +
    dpkg-deb --root-owner-group -Zxz --build "$root" "$out/apicheck_$version-1_$debian_arch.deb" >/dev/null
}

rpm() {
    stage "$scratch/rpm" site-functions
    find "$scratch/rpm" -exec touch --no-dereference --date "@$SOURCE_DATE_EPOCH" {} +
    cat >"$scratch/apicheck.spec" <<END
%define __os_install_post %{nil}
%define _build_id_links none
%define _buildhost localhost
%define _binary_payload w9.gzdio
%define clamp_mtime_to_source_date_epoch 1
%define use_source_date_epoch_as_buildtime 1
Name: apicheck
Version: $version
Release: 1
Summary: $summary
License: $(manifest license)
AutoReqProv: no
%description
$description
%install
cp -a "$scratch/rpm/usr" %{buildroot}
%post
$(sed 1d contrib/package/after-install.sh)
%postun
$(sed 1d contrib/package/after-remove.sh)
%files
%defattr(-,root,root,-)
%dir /usr/libexec/keepalived
%doc /usr/share/doc/apicheck
$(cd "$scratch/rpm" && find usr ! -type d ! -path 'usr/share/doc/*' | sort | sed 's|^|/|')
END
    rpmbuild --quiet -bb --target "$arch-linux" --define "_topdir $scratch/build" \
        --define "_dbpath $scratch/db" "$scratch/apicheck.spec" >/dev/null
    cp "$scratch/build/RPMS/$arch/apicheck-$version-1.$arch.rpm" "$out"
}

make_scratch
crate_licences | gzip -9n >"$scratch/LICENSE-crates.gz"
deb
rpm
