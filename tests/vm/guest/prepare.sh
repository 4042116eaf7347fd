#!/bin/sh
# Runs in the guest, once it has booted.
set -eu
modprobe dummy numdummies=0
ip link add eth0 type dummy
ip address add 192.0.2.11/24 dev eth0
ip link set eth0 multicast on arp on up
restorecon -R /etc /root /run /tmp /usr/bin /usr/libexec /usr/local /usr/sbin /var/lib /var/log
auditd
systemctl --quiet enable keepalived
systemctl start dbus
