#!/bin/bash
# cross_cc.sh TREE gcc|g++|clang ARGUMENT...: the cross compiler, with the tree's C library ahead of its own.
tree=$1 compiler=$2
shift 2
# The C++ library's headers must come before the C library's, which they wrap.
headers=()
test "$compiler" = g++ || headers=(-isystem "$tree/usr/include/aarch64-linux-gnu" -isystem "$tree/usr/include")
command=("aarch64-linux-gnu-$compiler")
test "$compiler" != clang || command=(clang --target=aarch64-linux-gnu --gcc-toolchain=/usr)
exec "${command[@]}" --sysroot="$tree" "${headers[@]}" -B"$tree/usr/lib/aarch64-linux-gnu" \
	-Wl,-rpath-link,"$tree/lib/aarch64-linux-gnu:$tree/usr/lib/aarch64-linux-gnu" "$@"
