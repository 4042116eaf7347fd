#!/bin/sh
# Makes the virtual machine's kernel, initrd and disk, unless the cache has them for these very
# files, and prints their directory. Run it from the top of the tree, as root.
set -eu
. contrib/build/common.sh
. contrib/build/install.sh
. contrib/lab/suites.sh
umask 022
guest=tests/vm/guest

packages='linux-image-cloud-amd64 systemd dbus kmod busybox-static
    base-files base-passwd bash dash coreutils diffutils dpkg findutils grep gzip hostname libc-bin
    mawk mount netbase passwd procps sed sudo tar util-linux curl iproute2 keepalived nginx
    auditd checkpolicy policycoreutils policycoreutils-python-utils semodule-utils apparmor
    containerd runc'

# The packages alone, with what their maintainer scripts would have done.
unpack_system() {
    echo "unpacking the virtual machine's Debian in $system" >&2
    rm -rf "$system"
    # shellcheck disable=SC2086 # one word a package
    suite_unpack bookworm "$system" $packages
    cp "$system/usr/share/base-passwd/passwd.master" "$system/etc/passwd"
    cp "$system/usr/share/base-passwd/group.master" "$system/etc/group"
    ln -s mawk "$system/usr/bin/awk"
    chroot "$system" ldconfig
    chroot "$system" depmod "$(ls "$system/lib/modules")"
    chroot "$system" systemd-sysusers 2>/dev/null
    chroot "$system" python3 -m compileall -q /usr/lib/python3.11 /usr/lib/python3 >&2
    echo "$packages" >"$system.packages"
}

configure() {
    cp -R --no-preserve=all "$guest/files/." "$root"
    install -D -t "$root/usr/local/sbin" "$guest/agent.sh" "$guest/prepare.sh"
    install -m 755 "$(command -v kubelet || echo "$cache/kubernetes-1.34/bin/kubelet")" "$root/usr/bin"
    rm -rf "$root/var/run"
    ln -s /run "$root/var/run"
    mkdir -p "$root/var/log/audit" "$root/var/log/journal" "$root/var/lib/nginx" "$root/usr/local/bin"
    : >"$root/var/lib/dpkg/status"
    echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
    echo cp1 >"$root/etc/hostname"
    echo '127.0.0.1 localhost cp1' >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    for kind in auth account session; do
        echo "$kind required pam_permit.so" >"$root/etc/pam.d/common-$kind"
    done
    cp "$root/etc/pam.d/common-session" "$root/etc/pam.d/common-session-noninteractive"
    : >"$root/etc/pam.d/common-password"
    # Emulation is slow, and no case needs these.
    for unit in getty.target ldconfig.service modprobe@.service kmod-static-nodes.service \
        systemd-binfmt.service systemd-firstboot.service systemd-journal-catalog-update.service \
        systemd-logind.service systemd-pstore.service systemd-random-seed.service \
        systemd-sysusers.service systemd-udev-trigger.service systemd-udevd.service \
        systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-update-done.service timers.target; do
        ln -s /dev/null "$root/etc/systemd/system/$unit"
    done
}

# A managed store, so that semanage, semodule and `setsebool -P` work.
install_policy() {
    mkdir -p "$root/etc/selinux/targeted/policy" "$root/etc/selinux/targeted/contexts/files" \
        "$root/var/lib/selinux/targeted"
    printf 'SELINUX=enforcing\nSELINUXTYPE=targeted\n' >"$root/etc/selinux/config"
    echo '<busconfig><selinux></selinux></busconfig>' >"$root/etc/selinux/targeted/contexts/dbus_contexts"
    printf 'module-store = direct\ndisable-genhomedircon = true\nbzip-blocksize = 0\n' \
        >"$root/etc/selinux/semanage.conf"
    cp "$guest/policy.cil" "$root/tmp/base.cil"
    chroot "$root" semodule --noreload --install /tmp/base.cil 2>"$scratch/semodule" ||
        die "could not build the policy: $(cat "$scratch/semodule")"
    rm "$root/tmp/base.cil"
}

# The kernel has NVMe built in, but qemu cannot take a snapshot of that device.
make_initrd() {
    mkdir -p "$scratch/initrd/dev" "$scratch/initrd/root"
    cp "$system/usr/bin/busybox" "$scratch/initrd"
    {
        echo '#!/busybox sh'
        chroot "$system" modprobe --set-version "$(ls "$system/lib/modules")" --show-depends --all \
            virtio_pci virtio_blk virtio_console | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
            while read -r module; do
                cp "$system$module" "$scratch/initrd"
                echo "/busybox insmod /${module##*/}"
            done
        echo '/busybox mount -t devtmpfs none /dev'
        echo '/busybox mount -t ext4 /dev/vda /root'
        echo 'exec /busybox switch_root /root /lib/systemd/systemd'
    } >"$scratch/initrd/init"
    chmod 755 "$scratch/initrd/init"
    (cd "$scratch/initrd" && find . | ./busybox cpio -o -H newc 2>/dev/null) >"$image/initrd"
}

is_root || die "the disk has root's files, so this needs root"
[ "$(uname -m)" = x86_64 ] || die "the virtual machine is built on x86_64 only"
digest=$(find $guest -type f | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c -12)
system=$cache/vm/system image=$cache/vm/image-$digest
if [ ! -e "$image/installed" ]; then
    contrib/lab/setup.sh vm
    begin_installing
fi
# Another build may have finished while this one waited for the lock.
if [ ! -e "$image/installed" ]; then
    [ "$(cat "$system.packages" 2>/dev/null)" = "$packages" ] || unpack_system
    echo "building the virtual machine in $image" >&2
    find "$cache/vm" -maxdepth 1 -name 'image-*' -mtime +1 -exec rm -rf {} +
    root=$scratch/root
    rm -rf "$image"
    mkdir "$image"
    cp -a "$system" "$root"
    configure
    install_policy
    "$guest/pod-images.sh" "$root" "$scratch"
    make_initrd
    mv "$root"/boot/vmlinuz-* "$image/kernel"
    mke2fs -q -t ext4 -O ^has_journal -E lazy_itable_init=0 -d "$root" "$image/disk" 2G >/dev/null
    "$cache/qemu/bin/qemu-img" create -q -f qcow2 -F raw -b "$image/disk" "$image/unbooted.qcow2"
    touch "$image/installed"
fi
echo "$image"
