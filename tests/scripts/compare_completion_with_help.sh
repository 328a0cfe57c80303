#!/bin/bash
# compare_completion_with_help.sh COMMAND...: each must complete the options that its help lists.
set -euo pipefail
test $# -gt 0
for command; do
	heaptrace __complete "$command" - | tail -n +2 | cut -f1 >completed
	heaptrace "$command" --help | sed -En 's/^  (-.,|   ) (--[a-z-]*=?).*/\2/p' >listed
	test -s listed
	diff completed listed
done
