#!/bin/bash
# findings_name.sh REPORT SOURCE [FUNCTION...]: fails unless the stacks of the report's gated
# findings hold each function, and each line of the source that is marked SITE.
set -euo pipefail
report=$1 source=$2
shift 2
wanted=("$@")

# A program of several situations runs only one of them.
if ! grep -q '^SITUATIONS(' "$source"; then
	while IFS=: read -r line _; do
		wanted+=("${source##*/}:$line")
	done < <(grep -n 'SITE [*]/' "$source")
fi

frames=$(jq -r '.findings[] | select(.gated) | .stack + .detected_stack | .[] |
	.function, "\(.file // "" | split("/") | last):\(.line)"' "$report")
for frame in "${wanted[@]}"; do
	if ! grep -qxF "$frame" <<<"$frames"; then
		printf '%s\n' "No stack holds $frame. They hold:" "$frames" >&2
		exit 1
	fi
done
