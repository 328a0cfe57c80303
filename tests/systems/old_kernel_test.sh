#!/bin/bash
# No Debian has Linux 4.18 any more, so a filter stands in for it: it refuses what came later.
set -euo pipefail
gcc "$SOURCE_DIR/tests/systems/as_linux_4_18.c" -o "$BUILD_DIR/as_linux_4_18"
"$BUILD_DIR/as_linux_4_18" make -C "$SOURCE_DIR" --keep-going \
	run-situations run-guards run-snapshot_safety run-record run-heap
