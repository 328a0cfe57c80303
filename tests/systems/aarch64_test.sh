#!/bin/bash
# The runtime's tests pass on AArch64, on Debian's kernels with pages of 4 and of 16 KiB.
# PAGES='4k' chooses a machine, and AARCH64_TESTS='guards threads' the files under tests/.
set -euo pipefail
: "${SOURCE_DIR:?run this through make}"
cd "$SOURCE_DIR"

programs=()
for name in ${AARCH64_TESTS:-situations guards}; do
	while read -r source; do
		programs+=("$BUILD_DIR/aarch64/${source%.c}")
	done < <(find tests -name "${name}_test.c" -o -path "*/$name/*_test.c" | sort)
done
make --jobs="$(nproc)" aarch64 BUILD="$BUILD_DIR" TREES="$TREES" AARCH64_GOALS="all ${programs[*]}"

export BUILD_DIR=$BUILD_DIR/aarch64
status=0
for pages in ${PAGES:-4k 16k}; do
	# shellcheck disable=SC2016 # the machine expands them
	tests/systems/aarch64/run.sh "$pages" bash -c \
		'for program; do "$program" || status=1; done; exit ${status:-0}' - "${programs[@]}" ||
		status=1
done
exit $status
