#!/bin/sh
# Runs in a node's fresh namespaces and makes its file system private. $1 is the host name.
set -eu
umask 022
PATH=$PATH:/usr/sbin:/sbin

echo "$1" >/proc/sys/kernel/hostname
# systemd's value. With the kernel's 10, a burst of syslog lines can fill the socket.
echo 512 >/proc/sys/net/unix/max_dgram_qlen
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /run
lab=/run/lab
mkdir -p $lab/dev $lab/log

# Whatever control plane the host has is hidden behind overlay whiteouts.
for path in /etc/keepalived /etc/kubernetes /etc/haproxy /etc/etcd /etc/rancher \
    /etc/default/etcd /etc/default/keepalived /etc/sysconfig/keepalived \
    /etc/systemd/system/etcd* /etc/systemd/system/kube* \
    /etc/systemd/system/*.wants/etcd* /etc/systemd/system/*.wants/kube* \
    /usr/lib/systemd/system/etcd* /usr/lib/systemd/system/kube* \
    /usr/libexec/keepalived /usr/local/etc/keepalived \
    /var/lib/etcd /var/lib/kubelet /var/lib/rancher /var/log/journal \
    /var/log/syslog* /var/log/messages* /var/log/daemon.log* /var/log/keepalived* /var/log/pods; do
    if [ -e "$path" ]; then
        mkdir -p "$lab/upper${path%/*}"
        mknod "$lab/upper$path" c 0 0
    fi
done
for directory in /etc /usr /var /opt /tmp; do
    mkdir -p $lab/upper$directory $lab/work$directory
    chmod --reference=$directory $lab/upper$directory
    mount -t overlay overlay $directory \
        -o lowerdir=$directory,upperdir=$lab/upper$directory,workdir=$lab/work$directory
done

mount -t tmpfs -o mode=755 tmpfs $lab/dev
for device in null zero full random urandom tty fuse fd stdin stdout stderr; do
    if [ -e /dev/$device ]; then cp -a /dev/$device $lab/dev/; fi
done
mkdir -m 1777 $lab/dev/pts $lab/dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts $lab/dev/pts
ln -s pts/ptmx $lab/dev/ptmx
mount --move $lab/dev /dev

# As on a node where someone has set keepalived up.
mkdir -p /etc/systemd/system/multi-user.target.wants
ln -sf /lib/systemd/system/keepalived.service /etc/systemd/system/multi-user.target.wants/

sed -i '/^keepalived_script:/d' /etc/passwd /etc/group
rm -f /etc/hosts /etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
ip link set lo up
