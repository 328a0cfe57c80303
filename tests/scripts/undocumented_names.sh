#!/bin/bash
# Prints each name that libheaptrace exports, or its headers define, and that the manual lacks.
set -euo pipefail
cd "$BUILD_DIR"
manual=$(cat share/man/man3/*)

# C++'s operators new and delete are documented under their own names.
exported=$({ nm -D --defined-only lib/libheaptrace.so && nm -g --defined-only lib/libheaptrace.a; } |
	awk 'NF == 3 && $3 !~ /^_Z(n[wa]m|d[la]Pv)/ { print $3 }' | sort -u)
test -n "$exported"
for name in $exported; do
	grep -qw -e "$name" -e "${name#heaptrace}" <<<"$manual" || echo "$name"
done

defined=$(grep -ohE '\b(_[A-Za-z]|heaptrace_|HEAPTRACE_)\w*[^_[:punct:][:space:]]\b' \
	include/heaptrace/{heaptrace,crtdbg}.h |
	grep -vE '_H$|^HEAPTRACE_VERSION|^_RPT.*[1-5]$' | sort -u)
for name in $defined; do
	grep -qw -e "$name" <<<"$manual" || echo "$name"
done
