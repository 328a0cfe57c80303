#!/bin/bash
# tree.sh FOLDER SUITE [PACKAGE...]: unpacks Debian's arm64 packages into FOLDER, unless it is there:
# the libraries that heaptrace and its tests link with, and those named. None of their scripts run.
set -euo pipefail
tree=$1 suite=$2
shift 2
test ! -d "$tree" || exit 0

libraries="libc6-dev libcmocka-dev libdw-dev libelf-dev libiberty-dev libjson-c-dev libzstd-dev zlib1g-dev"
rm -rf "$tree.new" "$tree.cpio"
mkdir -p "$tree.new"
mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$libraries $*" \
	"$suite" "$tree.new" ${MIRROR:+"$MIRROR"}
# Seen from outside, an absolute link would lead out of the tree.
find "$tree.new/usr/lib" -lname '/*' -printf '%l\0%p\0' | while read -rd '' target && read -rd '' link; do
	ln -sfnr "$tree.new$target" "$link"
done
mv "$tree.new" "$tree"
