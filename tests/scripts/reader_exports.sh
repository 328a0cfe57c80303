#!/bin/bash
# Prints the first 17 letters of the names that the reader library exports, each once.
set -euo pipefail
cd "$BUILD_DIR/lib"
{
	nm -g --defined-only libheaptrace-trace.a
	nm -D --defined-only libheaptrace-trace.so
} | awk 'NF == 3 { print substr($3, 1, 17) }' | uniq
