#!/bin/bash
# Dumps trace.bin into the file "first" and imports that. Events and report must be the same.
set -euo pipefail

# report TRACE: its JSON report and its status, which must be a verdict.
report() {
	local status=0
	heaptrace report --json "$1" || status=$?
	echo "$status"
	[[ $status == [013] ]]
}

heaptrace dump --format=jsonl >first
heaptrace import first -o again.bin
heaptrace dump --format=jsonl again.bin | diff first -
report trace.bin >first.report
report again.bin | diff first.report -
