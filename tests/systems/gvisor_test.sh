#!/bin/bash
# Under gVisor, which is a kernel of its own, the demo gets the verdict that it gets on Linux.
set -euo pipefail
PATH=$BUILD_DIR/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
gcc -g -w "$SOURCE_DIR/traces/demo.c" -o demo

# verdict MODE [SANDBOX...]: the demo has bugs, so 1 is the right status of its report.
verdict() {
	"${@:2}" sh -c "heaptrace record --mode=$1 ./demo >&2; heaptrace report --json; test \$? = 1" |
		jq '[.verdict, .incomplete, .coverage, [.findings[] | .kind, .count, .bytes, .line]]'
}

for mode in debug release; do
	verdict $mode runsc --root="$scratch/runsc" --network=none --ignore-cgroups 'do' >gvisor.json
	verdict $mode >linux.json
	diff linux.json gvisor.json
	rm trace.bin
	echo "gVisor, $mode mode: the same verdict"
done
