#!/bin/bash
# Under gVisor, which is a kernel of its own, programs get the verdicts that they get on Linux.
set -euo pipefail
PATH=$BUILD_DIR/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# verdict ARGUMENTS [SANDBOX...]
verdict() {
	"${@:2}" sh -c "timeout 300 heaptrace record $1 >/dev/null 2>&1; heaptrace report --fail-on=none --json" |
		jq '[.verdict, .incomplete, .coverage, [.processes[].exit_status], [.findings[] | .kind, .count, .bytes, .line]]'
}

# compare SOURCE [ARGUMENT]
compare() {
	gcc -g -w -O1 -D_GNU_SOURCE -fno-builtin -pthread "$SOURCE_DIR/$1" -o app
	for mode in debug release; do
		verdict "--mode=$mode ./app ${2:-}" runsc --root="$scratch/runsc" --network=none --ignore-cgroups 'do' >gvisor.json
		verdict "--mode=$mode ./app ${2:-}" | diff - gvisor.json
		rm trace.bin
		echo "The same verdict under gVisor: $* in $mode mode"
	done
}

compare traces/demo.c
compare tests/programs/threads.c dead_stacks_share_a_mapping
compare tests/programs/processes.c by_system
compare tests/programs/processes.c by_clone
compare tests/programs/processes.c by_underscore_fork
compare tests/programs/fork_while_threads_allocate.c
