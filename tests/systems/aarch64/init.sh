#!/busybox sh
# shellcheck shell=dash
# The machine's first process: puts its root together from the host's folders, and runs /command.
set -e
/busybox mkdir -p /bin /proc /new
/busybox mount -t proc proc /proc
/busybox --install -s /bin
depmod
for module in virtio_mmio virtio_console 9pnet_virtio 9p; do modprobe -q $module || true; done

# share TAG FOLDER CACHE
share() {
	mkdir -p "$2"
	mount -t 9p -o "trans=virtio,msize=262144,cache=$3" "$1" "$2"
}

mount -t tmpfs root /new
cd /new
mkdir -p dev etc proc root run sys tmp override
chmod 1777 tmp
mount -t devtmpfs dev dev
mount -t proc proc proc
mount -t sysfs sys sys
mkdir dev/shm dev/pts
mount -t tmpfs shm dev/shm
mount -t devpts pts dev/pts
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
share tree /tree loose
share exchange exchange none
for folder in usr bin lib sbin; do
	mkdir $folder
	mount --bind /tree/$folder $folder
done
for tag in source build work; do share $tag ".$(cat /$tag.path)" loose; done
echo 'root:x:0:0::/root:/bin/sh' >etc/passwd
for name in clang gcc g++; do cp /forward_cc.sh override/$name; done
ln -s /usr/bin/mawk override/awk
cp /command /busybox .
ip link set lo up
stty -onlcr
exec switch_root . /busybox sh -c '
	{ /bin/bash /command </dev/null 2>&1; echo $? >/exchange/status; } | /busybox cat
	/busybox poweroff -f'
