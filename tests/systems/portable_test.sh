#!/bin/bash
# The portable archive works on a bare Debian 11, and passes the situations and guards tests there:
# with Debian's glibc 2.31, and with the 2.28 of RHEL 8 from conda-forge. The source builds there too.
# shellcheck source=tests/systems/trees.sh
. "$SOURCE_DIR/tests/systems/trees.sh"
PREFIX=/opt/heaptrace
OLD_GLIBC=/usr/lib/glibc-2.28

unpack_into() {
	rm -rf "${TREES:?}/$1$PREFIX"
	mkdir -p "$TREES/$1$PREFIX"
	tar -xf "$BUILD_DIR"/heaptrace-*-linux-"$(uname -m)".tar.gz --strip-components=1 -C "$TREES/$1$PREFIX"
}

try_on_bare_system() {
	debian_tree bare-bullseye bullseye
	unpack_into bare-bullseye
	in_tree bare-bullseye $PREFIX/bin/heaptrace record -o /tmp/t.bin cat /proc/self/maps >"$TREES/maps"
	in_tree bare-bullseye $PREFIX/bin/heaptrace report /tmp/t.bin
	in_tree bare-bullseye $PREFIX/bin/heaptrace replay /tmp/t.bin
	# The program's loader sees the runtime, and no other file of the archive.
	in_tree bare-bullseye $PREFIX/bin/heaptrace record -o /tmp/t.bin env LD_TRACE_LOADED_OBJECTS=1 true |
		grep -o "$PREFIX/[^ ]*" | diff - <(echo $PREFIX/lib/heaptrace/libheaptrace-preload.so)
}

# wrap_compilers FOLDER FLAG...: its gcc and g++ add the flags, and the libraries that glibc 2.34 took in.
# gcc 10 cannot scrub registers, and lazy binding would spill their stale pointers onto the stack.
# The programs that must be refused as static or sanitized are built as they are.
wrap_compilers() {
	local compiler
	mkdir -p "$TREES/bullseye$1"
	for compiler in gcc g++; do
		cat >"$TREES/bullseye$1/$compiler" <<-END
			#!/bin/sh
			case " \$* " in
			*" -static "* | *" -static-pie "*) exec /usr/bin/$compiler "\$@" ;;
			*-fsanitize=*) exec /usr/bin/$compiler "\$@" -ldl ;;
			esac
			exec /usr/bin/$compiler "\$@" ${*:2} -Wl,-z,now,--as-needed -ldl -lrt
		END
		chmod +x "$TREES/bullseye$1/$compiler"
	done
}

# The programs that its compilers make run on that glibc, with Debian's other libraries.
install_old_glibc() {
	test -d "$TREES/conda" || micromamba create -y -q -p "$TREES/conda" -c conda-forge sysroot_linux-64=2.28
	wrap_compilers $OLD_GLIBC/bin -B$OLD_GLIBC/usr/lib64 -L$OLD_GLIBC/lib64 -Wl,--sysroot=$OLD_GLIBC \
		-Wl,--dynamic-linker=$OLD_GLIBC/lib64/ld-linux-x86-64.so.2,--disable-new-dtags \
		-Wl,-rpath,$OLD_GLIBC/lib64:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu
	cp -a "$TREES"/conda/x86_64-conda-linux-gnu/sysroot/{lib64,usr} "$TREES/bullseye$OLD_GLIBC"
}

# run_tests FOLDER: with the compilers of that folder.
run_tests() {
	local test failed=0
	for test in "${tests[@]}"; do
		in_tree bullseye env PATH="$1:/usr/sbin:/usr/bin:/sbin:/bin" SOURCE_DIR=/src BUILD_DIR=$PREFIX \
			"$test" || failed=1
	done
	return $failed
}

make -C "$SOURCE_DIR" BUILD="$BUILD_DIR" portable
try_on_bare_system

debian_tree bullseye bullseye
copy_sources bullseye
unpack_into bullseye
in_tree bullseye make --jobs="$(nproc)" deps demo
in_tree bullseye env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
	clang g++ jq libc++-dev libc++abi-dev libcmocka-dev libjemalloc2 libtcmalloc-minimal4 musl-tools
mapfile -t tests < <(cd "$SOURCE_DIR" && printf 'build/bundled/%s\n' \
	tests/runtime/{guards,situations/*}_test.c | sed 's/\.c$//')
in_tree bullseye make --jobs="$(nproc)" BUILD=build/bundled ZYDIS=bundled "${tests[@]}"
wrap_compilers /opt/compilers
run_tests /opt/compilers
install_old_glibc
run_tests $OLD_GLIBC/bin
