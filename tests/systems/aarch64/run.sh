#!/bin/bash
# run.sh 4k|16k COMMAND...: runs it on an emulated AArch64 machine with pages of that size and no
# network, and gives its output and status. The machine has the checkout, $BUILD_DIR and the working
# folder under their own paths. Its Debian tree is made under $TREES and kept.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
: "${SOURCE_DIR:=${here%/tests/*}}" "${BUILD_DIR:=$SOURCE_DIR/build/aarch64}"
: "${TREES:=$SOURCE_DIR/build/systems}"

case ${1:-} in
4k) # ARMv8.0, without pointer authentication
	suite=bookworm packages=linux-image-arm64 processor=cortex-a72 native=armv8-a flags=() ;;
16k) # Debian 13 signs return addresses and guards indirect branches, and so do programs built here.
	suite=trixie packages='linux-image-arm64-16k libgcc-14-dev' processor=max,pauth-impdef=on,sve-max-vq=2
	native=armv8.5-a+sve
	flags=(-mbranch-protection=standard "-B$TREES/aarch64-$suite/usr/lib/gcc/aarch64-linux-gnu/14") ;;
*)
	echo "usage: $0 4k|16k COMMAND..." >&2
	exit 2 ;;
esac
shift
tree=$TREES/aarch64-$suite
"$here/tree.sh" "$tree" $suite "$packages" bash binutils busybox-static coreutils dash diffutils \
	findutils grep jq libasan8 libc-bin libjemalloc2 liblsan0 libmimalloc-dev libtcmalloc-minimal4 make \
	mawk mount procps sed strace util-linux

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/exchange" "$work/initrd"
mkfifo "$work/compiler.in" "$work/compiler.out"

# The machine's root is its initrd: what runs of the tree, and the modules for sharing folders.
if ! test -e "$tree.cpio"; then
	(cd "$tree" && find . -regextype egrep \( -path ./boot -o -path ./usr/include -o -path ./usr/share \
		-o -name gconv -o -name 'linux-image*' -o -name '*.a' \) -prune -o \( ! -name '*.ko*' -o \
		-regex '.*/(virtio_mmio|virtio_console|9pnet|9pnet_virtio|9p|netfs|fscache)\.ko.*' \) -print |
		cpio --quiet -o -H newc) >"$work/tree.cpio"
	mv "$work/tree.cpio" "$tree.cpio"
fi

# Answers forward_cc.sh, and leaves in the job's folder only what the compiler has written.
serve_compiler() {
	local job=$work/exchange/job command status

	while read -r; do
		mapfile -d '' command <"$job.command"
		command=("${command[@]/#-march=native/-march=$native}")
		find "$job" -exec touch -h -d @0 {} +
		status=0
		env -C "$job" "$here/cross_cc.sh" "$tree" "${command[1]}" "${flags[@]}" \
			-fdebug-prefix-map="$job=${command[0]}" "${command[@]:2}" \
			<"$job.in" >"$job.out" 2>"$job.err" || status=$?
		find "$job" ! -type d ! -newermt @0 -delete
		echo $status
	done <"$work/compiler.out" >"$work/compiler.in"
}

shares=()
# share TAG FOLDER [OPTION]
share() {
	shares+=(-fsdev "local,id=$1,path=$2,security_model=none,multidevs=remap${3:+,$3}"
		-device "virtio-9p-device,fsdev=$1,mount_tag=$1")
	echo "$2" >"$work/initrd/$1.path"
}

share exchange "$work/exchange"
share source "$SOURCE_DIR" readonly=on
share build "$BUILD_DIR" readonly=on
share work "$PWD"
{
	echo "export SOURCE_DIR=${SOURCE_DIR@Q} BUILD_DIR=${BUILD_DIR@Q} HOME=/root"
	# shellcheck disable=SC2016 # the machine expands it
	echo 'export PATH=$BUILD_DIR/bin:/override:/usr/bin:/bin:/usr/sbin:/sbin'
	echo "cd ${PWD@Q} && ${*@Q}"
} >"$work/initrd/command"
cp "$here/forward_cc.sh" "$work/initrd"
cp "$here/init.sh" "$work/initrd/init"
(cd "$work/initrd" && find . | cpio --quiet -o -H newc) | cat "$tree.cpio" - >"$work/initrd.cpio"

# Emulation is quickest with one processor, and with each program at the same addresses every time.
kernel_options='console=ttyAMA0 loglevel=0 panic=-1 cryptomgr.notests'
kernel_options+=' mitigations=off init_on_alloc=0 nokaslr norandmaps'
serve_compiler &
qemu-system-aarch64 -machine virt -cpu $processor -smp 1 -m 4G -nic none -display none -no-reboot \
	-serial stdio -monitor none -kernel "$tree"/boot/vmlinuz-* -initrd "$work/initrd.cpio" \
	-append "$kernel_options" "${shares[@]}" \
	-device virtio-serial-device -chardev "pipe,id=compiler,path=$work/compiler" \
	-device virtserialport,chardev=compiler </dev/null
exit "$(cat "$work/exchange/status")"
