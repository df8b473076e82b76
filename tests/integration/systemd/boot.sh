#!/bin/bash
# boot.sh FOLDER CGROUP [SHARED...]: systemd as PID 1 of new namespaces, on a throw-away overlay of /.
# It gets a cgroup subtree and a /dev of its own, read-only /proc/sys and /sys, and no units but the test's:
# a stock boot would apply sysctls and clean /tmp. The SHARED folders keep their paths, and are read-only.
set -euo pipefail
folder=$1 cgroup=$2
if [ $$ != 1 ]; then
  echo $$ >"$cgroup/cgroup.procs"
  exec unshare --pid --fork --kill-child --mount --uts --ipc --cgroup "$0" "$@"
fi

root=$folder/root
mount -t tmpfs tmpfs "$folder"
mkdir "$folder"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=/,upperdir=$folder/upper,workdir=$folder/work" "$root"
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"
for empty in run dev home opt etc/systemd/system; do mount -t tmpfs -o mode=755 tmpfs "$root/$empty"; done
mount -t tmpfs tmpfs "$root/tmp"
rm -rf "$root"/{etc,var/lib}/logwatchd
cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev/"
mkdir "$root"/dev/{pts,shm}
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
for shared in "${@:3}"; do
  mkdir -p "$root$shared"
  mount --bind -o ro "$shared" "$root$shared"
done

units=$root/etc/systemd/system
cp /lib/systemd/system/systemd-journald.{service,socket} "$units/"
for target in sysinit basic shutdown multi-user; do printf '[Unit]\nDefaultDependencies=no\n' >"$units/$target.target"; done
echo 'Wants=systemd-journald.socket systemd-journald.service' >>"$units/multi-user.target"
tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n' >"$root/etc/systemd/journald.conf"
mkdir "$root"/run/no-generators

cd "$root"
mkdir .old
pivot_root . .old
umount -l /.old
# As on a real machine, later mounts reach the services. None leaves this namespace.
mount --make-rshared /
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-audit_control,-audit_read \
  env -i container=test SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/run/no-generators \
  /lib/systemd/systemd --system --unit=multi-user.target --log-target=journal
