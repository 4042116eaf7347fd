#!/bin/sh
# Installs, upgrades and removes each package of dist/ in a scratch root, with the real dpkg and
# rpm. They run the packages' scripts under chroot, which needs root.
set -eu
. contrib/build/common.sh
is_root || die "this test uses chroot, so it needs root"
need busybox dpkg-deb rpm systemctl qemu-aarch64-static qemu-x86_64-static
make_scratch
version=$(manifest version)
package_version=$(echo "$version" | tr - '~')

# Usage: expect WHAT ACTUAL WANTED
expect() {
    [ "$2" = "$3" ] || die "$format $arch: $1 is '$2', expected '$3'"
}

new_root() {
    root=$scratch/$format-$arch
    mkdir -p "$root/bin" "$root/dev" "$root/etc/keepalived" "$root/run" "$root/var/lib/dpkg"
    cp "$(command -v busybox)" "$root/bin"
    for program in sh mkdir rm grep; do ln -s busybox "$root/bin/$program"; done
    touch "$root/dev/null"
    echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
    echo 'root:x:0:' >"$root/etc/group"
}

# The options override those of hosts that leave out documentation.
dpkg_here() {
    dpkg --root "$root" --log /dev/null --force-architecture --path-include '/*' "$@" >/dev/null
}

rpm_here() {
    rpm --root "$root" --dbpath /var/lib/rpm "$@"
}

# Usage: deb_install DIRECTORY VERSION
deb_install() { dpkg_here --install "$1/apicheck_$2-1_$debian_arch.deb"; }
deb_verify() { dpkg --root "$root" --verify apicheck; }
deb_remove() { dpkg_here --remove apicheck; }
# The scratch root's /bin/sh belongs to no package, hence --nodeps.
rpm_install() { rpm_here --upgrade --nodeps --ignorearch --includedocs "$1/apicheck-$2-1.$arch.rpm"; }
rpm_verify() { rpm_here --verify --nodeps apicheck; }
rpm_remove() { rpm_here --erase apicheck; }

check_installed() {
    binary=$root/usr/libexec/keepalived/apicheck
    cmp "$binary" "dist/apicheck-$arch-unknown-linux-musl"
    expect "the binary" "$(stat -c '%F %u:%g %a' "$binary")" 'regular file 0:0 755'
    expect "the link on PATH" "$(realpath "$root/usr/bin/apicheck")" "$(realpath "$binary")"
    expect --version "$("qemu-$arch-static" "$root/usr/bin/apicheck" --version)" "apicheck $version"
    gzip -dc "$root/usr/share/man/man1/apicheck.1.gz" | cmp - docs/apicheck.1
    cmp "$root/usr/share/bash-completion/completions/apicheck" contrib/completions/apicheck.bash
    cmp "$root"/usr/share/zsh/*/_apicheck contrib/completions/_apicheck
    cmp "$root/usr/share/fish/vendor_completions.d/apicheck.fish" contrib/completions/apicheck.fish
    cmp "$root/usr/lib/tmpfiles.d/apicheck.conf" contrib/package/tmpfiles.conf
    cmp "$root/usr/lib/systemd/system/apicheck-explain.service" contrib/package/apicheck-explain.service
    cmp "$root/usr/lib/systemd/system/apicheck-explain.timer" contrib/package/apicheck-explain.timer
    systemctl --quiet --root "$root" preset apicheck-explain.timer
    expect "the timer" "$(systemctl --root "$root" is-enabled apicheck-explain.timer)" disabled
    cmp "$root/usr/share/doc/apicheck/CHANGELOG.md" CHANGELOG.md
    diff -r "$root/usr/share/doc/apicheck/examples/keepalived" keepalived
    expect "ring's licence count" "$(zgrep -c '^======== ring ' "$root/usr/share/doc/apicheck/LICENSE-crates.gz")" 1
    expect "what others can write" "$(find "$root/usr" ! -type l \( -perm /022 -o ! -user 0 \))" ''
    expect "the accounts" "$(cut -d : -f 1 "$root/etc/passwd")" root
    expect "what fails verification" "$("${format}_verify")" ''
}

life_cycle() {
    new_root
    "${format}_install" "$scratch" 0.0.1
    expect "the old binary" "$(cat "$root/usr/bin/apicheck")" old
    expect /run/apicheck "$(stat -c '%F %u:%g %a' "$root/run/apicheck")" 'directory 0:0 755'

    echo kept >"$root/run/apicheck/state"
    chown 997 "$root/run/apicheck"
    echo '    script "/usr/libexec/keepalived/apicheck --insecure"' >"$root/etc/keepalived/keepalived.conf"
    expect "the upgrade's output" "$("${format}_install" "$PWD/dist" "$package_version" 2>&1 | grep unguarded)" ''
    check_installed
    expect "the state" "$(cat "$root/run/apicheck/state")" kept
    expect "the state's owner" "$(stat -c %u "$root/run/apicheck")" 997

    systemctl --quiet --root "$root" enable apicheck-explain.timer
    "${format}_remove" 2>"$scratch/removal"
    expect "the count of warnings" "$(grep -c 'VIP is unguarded' "$scratch/removal")" 1
    expect "what is left" "$(find "$root" -path "$root/var" -prune -o -name '*apicheck*' -print)" ''
    echo "$format $arch: installed, upgraded and removed"
}

expect_sums() {
    format=SHA256SUMS arch=all
    (cd dist && sha256sum --check --quiet SHA256SUMS)
    expect "the count of files" "$(wc -l <dist/SHA256SUMS)" 6
}

expect_sums
echo old >"$scratch/old"
for pair in x86_64:amd64 aarch64:arm64; do
    arch=${pair%:*} debian_arch=${pair#*:}
    contrib/package/build.sh "$arch" "$scratch/old" 0.0.1 "$scratch"

    format=deb
    expect "the architecture and dependencies" \
        "$(dpkg-deb --showformat "\${Architecture}\${Depends}" --show "dist/apicheck_$package_version-1_$debian_arch.deb")" \
        "$debian_arch"
    life_cycle

    format=rpm
    package=$PWD/dist/apicheck-$package_version-1.$arch.rpm
    expect "the architecture" "$(rpm_here -qp --queryformat '%{ARCH}' "$package")" "$arch"
    expect "the dependencies" "$(rpm_here -qp --requires "$package" | grep -v '^rpmlib' | sort -u)" /bin/sh
    life_cycle
done
