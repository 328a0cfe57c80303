#!/bin/bash
# portable.sh ARCH ARCHIVE WORK_FOLDER: builds the archive of `make portable`, which is its caller.
#
# bin/heaptrace is static, with the libraries of a new Debian, so that it reads today's debug
# information anywhere. All that runs in the user's processes, or on the user's malloc, is built
# against an old Debian's glibc and takes nothing else.
set -euo pipefail
arch=$1 archive=$2
mkdir -p "$3"
work=$(realpath "$3")
triplet=$arch-linux-gnu
name=$(basename "$archive" .tar.gz)
root=$work/$name
oldest_glibc=2.28
static_packages=(libc6-dev libbz2-dev libdw-dev libelf-dev libiberty-dev libjson-c-dev liblzma-dev
	libzstd-dev zlib1g-dev libzydis-dev)

case $arch in
x86_64) debian_arch=amd64 ;;
aarch64) debian_arch=arm64 ;;
*) echo "ARCH must be x86_64 or aarch64, not '$arch'" >&2 && exit 2 ;;
esac

# unpack_packages SUITE OPTION...: into $work/SUITE, without running any of their code.
unpack_packages() {
	local suite=$1 sysroot=$work/$1
	shift
	test ! -d "$sysroot" || return 0
	rm -rf "$sysroot.new"
	mmdebstrap --quiet --mode=chrootless --variant=extract --architectures="$debian_arch" \
		--skip=check/qemu "$@" "$suite" "$sysroot.new" ${MIRROR:+"$MIRROR"}
	# An absolute link would lead the linker to this machine's libraries.
	find "$sysroot.new" -name '*.so*' -lname '/*' | while read -r link; do
		ln -sfrT "$sysroot.new$(readlink "$link")" "$link"
	done
	mv "$sysroot.new" "$sysroot"
}

# make_against SUITE ARGUMENT...: a cross compiler looks in folders of its own despite --sysroot,
# so the sysroot's are named. Headers that an old suite lacks come from the new one.
make_against() {
	local sysroot=$work/$1 build=$work/build-$1 cc=$triplet-gcc
	shift
	"$MAKE" --no-print-directory BUILD="$build" ZYDIS=bundled CC="$cc" \
		AR="$triplet-ar" \
		CPPFLAGS="-nostdinc -isystem $("$cc" -print-file-name=include) \
			-isystem $sysroot/usr/include/$triplet -isystem $sysroot/usr/include \
			-idirafter $work/trixie/usr/include" \
		LDFLAGS="--sysroot=$sysroot -B$sysroot/usr/lib/$triplet -L$sysroot/lib/$triplet" "$@"
}

check_glibc_versions() {
	local newest
	newest=$(find "$root/lib" "$root/libexec" -type f \( -name 'libheaptrace*.so*' -o -executable \) \
		-exec "$triplet-objdump" -p {} + | grep -o 'GLIBC_2[0-9.]*' | sort -V | tail -n 1)
	printf '%s\n' "$newest" "GLIBC_$oldest_glibc" | sort -V --check=quiet ||
		{ echo "The archive would need $newest: use nothing newer than $oldest_glibc" >&2 && exit 1; }
}

# The static libraries of Debian 13's own elfutils 0.192 do not link.
# shellcheck disable=SC2016 # mmdebstrap's shell expands it
unpack_packages trixie --include="${static_packages[*]}" \
	--setup-hook='sed -i "1{p;s/ trixie / trixie-backports /}" "$1/etc/apt/sources.list"' \
	--aptopt='APT::Default-Release "trixie-backports"'
unpack_packages bullseye --include='libc6-dev libzstd-dev zlib1g-dev'
rm -rf "$root"
make_against trixie LDLIBS='-static -lbz2 -lz' install PRODUCTS=bin/heaptrace PREFIX="$root"
make_against bullseye install LEAVE_OUT=bin/heaptrace PREFIX="$root"
install -m 644 "$work/trixie/usr/lib/$triplet/libZydis.so" "$root/lib/heaptrace"
for package in "${static_packages[@]}"; do
	install -D -m 644 "$work/trixie/usr/share/doc/$package/copyright" \
		"$root/share/doc/heaptrace/licenses/${package%-dev}"
done
"$triplet-strip" "$root/bin/heaptrace"
check_glibc_versions
tar -czf "$archive" --sort=name --owner=0 --group=0 --numeric-owner -C "$work" "$name"
echo "Wrote $archive"
