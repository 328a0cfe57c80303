#!/bin/bash
# Under gVisor, which is a kernel of its own, the demo gets the verdict that it gets on Linux.
set -euo pipefail
PATH=$BUILD_DIR/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
gcc -g -w "$SOURCE_DIR/traces/demo.c" -o demo

# verdict MODE [SANDBOX...]: the demo has bugs, so 1 is the right status.
verdict() {
	{ "${@:2}" heaptrace check --mode="$1" --json --trace=/tmp/demo.$$.bin ./demo || test $? = 1; } |
		jq '[.verdict, .incomplete, .coverage, [.findings[] | .kind, .count, .bytes, .stack[0].line]]'
	rm -f /tmp/demo.$$.bin
}

for mode in debug release; do
	verdict $mode >linux.json
	verdict $mode runsc --root="$scratch/runsc" --network=none --ignore-cgroups 'do' >gvisor.json
	diff linux.json gvisor.json
	echo "gVisor, $mode mode: the same verdict"
done
