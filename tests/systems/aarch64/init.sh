#!/bin/busybox sh
# shellcheck shell=dash
# The machine's first process: mounts the host's folders into the Debian tree, and runs /command.
set -e
/bin/busybox mkdir -p /dev /etc /proc /root /run /sys /tmp /busybox /override
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /busybox
export PATH=/busybox:/bin
chmod 755 /
chmod 1777 /tmp
mount -t devtmpfs dev /dev
mount -t sysfs sys /sys
mkdir /dev/shm /dev/pts
mount -t tmpfs shm /dev/shm
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
for name in clang gcc g++; do ln -s /forward_cc.sh /override/$name; done
ln -s /usr/bin/mawk /override/awk
ip link set lo up
depmod
for module in virtio_mmio virtio_console 9pnet_virtio 9p; do modprobe -q $module || true; done

# share TAG FOLDER CACHE
share() {
	mkdir -p "$2"
	mount -t 9p -o "trans=virtio,msize=262144,cache=$3" "$1" "$2"
}

share exchange /exchange none
for tag in source build work; do share $tag "$(cat /$tag.path)" loose; done
# Every look into a shared folder waits for the host, and each command looks into these.
for folder in "$(cat /build.path)/bin" "$(cat /build.path)/lib/heaptrace" "$(cat /source.path)/tests/scripts"; do
	copy=$(mktemp -d -p /run)
	cp -a "$folder/." "$copy"
	chmod 755 "$copy"
	mount --bind "$copy" "$folder"
done

stty -onlcr
{
	/bin/bash /command </dev/null 2>&1 && status=0 || status=$?
	echo "$status" >/exchange/status
} | cat
poweroff -f
