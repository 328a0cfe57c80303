# shellcheck shell=bash
# For the scripts of `make test-systems`, which run as root: Debian trees, and commands inside them.
# A tree is kept for the next run. Remove its folder to begin afresh.
set -euo pipefail
: "${SOURCE_DIR:?run this through make}" "${TREES:?}"

# debian_tree NAME SUITE [OPTION...]: makes $TREES/NAME with debootstrap, unless it is there.
debian_tree() {
	local tree=$TREES/$1 suite=$2
	shift 2
	test ! -d "$tree" || return 0
	mkdir -p "$TREES"
	rm -rf --one-file-system "$tree.new"
	debootstrap --variant=minbase --include=make "$@" "$suite" "$tree.new" ${MIRROR:+"$MIRROR"}
	mv "$tree.new" "$tree"
}

# copy_sources NAME: brings the tree's /src up to date, and keeps what has been built there.
copy_sources() {
	mkdir -p "$TREES/$1/src"
	rsync --recursive --links --perms --checksum --delete --exclude=/build --exclude=/.git "$SOURCE_DIR/" "$TREES/$1/src"
}

# in_tree NAME COMMAND...: runs it in the tree's /src. Unlike chroot, pivot_root leaves the command
# free to make user namespaces, as some tests do. The mounts end with the command.
in_tree() {
	local tree=$TREES/$1
	shift
	mkdir -p "$tree/src"
	# shellcheck disable=SC2016 # the inner shell expands them
	unshare --mount sh -ec '
		mount --bind "$0" "$0"
		for folder in /dev /proc /sys; do mount --rbind $folder "$0$folder"; done
		cd "$0"
		pivot_root . mnt
		umount --lazy /mnt
		cd /src
		exec env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"' \
		"$tree" "$@"
}
