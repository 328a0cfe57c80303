#!/bin/bash
# Builds compare.so, which unwinds at every malloc with both our unwinder and libgcc's.
set -euo pipefail
gcc -O2 -w -D_GNU_SOURCE -shared -fPIC -fno-builtin -I"$SOURCE_DIR/lib" \
	"$PROGRAMS/compare_unwinders.c" "$BUILD_DIR"/obj/guest/lib/{guest/unwind,shared/system,shared/system/*}/*.o \
	-o compare.so
