#!/bin/bash
# findings_match_marks.sh REPORT SOURCE: fails unless the findings are exactly those that the source
# asks for. A comment "finds KIND" asks for one whose guilty stack first meets the source there.
set -euo pipefail
report=$1 source=$2

diff -U0 --label marked --label found \
	<(grep -no '/[*] finds [a-z-]*' "$source" | sed 's,:/[*] finds,,' | sort -un) \
	<(jq -r --arg name "/${source##*/}" '.findings[] |
		"\(.detected_stack | map(select(.file // "" | endswith($name)))[0].line) \(.kind)"' \
		"$report" | sort -u | sort -n) >&2
