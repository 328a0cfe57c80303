#!/bin/bash
# On Debian's AArch64 kernels with pages of 4 and of 16 KiB, the runtime's tests pass, and a trace
# gives the same report as on this machine, whichever of the two has recorded it.
# PAGES='4k' chooses a machine, and AARCH64_TESTS='guards threads' the files under tests/.
set -euo pipefail
: "${SOURCE_DIR:?run this through make}"
cd "$SOURCE_DIR"

programs=()
usual='situations guards snapshot_safety library unwind instructions random_code reach transparency'
for name in ${AARCH64_TESTS:-$usual}; do
	while read -r source; do
		programs+=("$BUILD_DIR/aarch64/${source%.c}")
	done < <(find tests ! -path '*/x86_64/*' \( -name "${name}_test.c" -o -path "*/$name/*_test.c" \) | sort)
done
make --jobs="$(nproc)" aarch64 BUILD="$BUILD_DIR" TREES="$TREES" AARCH64_GOALS="all ${programs[*]}"

native=$BUILD_DIR/bin/heaptrace
export BUILD_DIR=$BUILD_DIR/aarch64
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$SOURCE_DIR/traces/demo.c" .
gcc -g -w demo.c -o native
"$native" record -o native.bin ./native >/dev/null 2>&1

traces_read_on_both() {
	# shellcheck disable=SC2016 # the machine expands them
	"$SOURCE_DIR/tests/systems/aarch64/run.sh" "$1" bash -ec '
		gcc -g -w demo.c -o emulated
		heaptrace record -o emulated.bin ./emulated >/dev/null 2>&1
		for trace in native emulated; do
			heaptrace report --fail-on=none --json $trace.bin >$trace.json
			heaptrace replay --fail-on=none --verify --mode=debug $trace.bin >/dev/null
		done' || return
	for trace in native emulated; do
		grep -q write-after-free $trace.json &&
			"$native" report --fail-on=none --json $trace.bin | diff $trace.json - &&
			"$native" replay --fail-on=none --verify --mode=debug $trace.bin >/dev/null || return
	done
}

status=0
for pages in ${PAGES:-4k 16k}; do
	traces_read_on_both "$pages" || status=1
	# shellcheck disable=SC2016 # the machine expands them
	"$SOURCE_DIR/tests/systems/aarch64/run.sh" "$pages" bash -c \
		'for program; do "$program" || status=1; done; exit ${status:-0}' - "${programs[@]}" ||
		status=1
done
exit $status
