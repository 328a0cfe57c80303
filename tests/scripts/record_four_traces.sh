#!/bin/bash
# Makes 1.bin of trace.bin, 2.bin of a copy of ./app elsewhere, and 3.bin and 4.bin of the demo.
set -euo pipefail
mv trace.bin 1.bin
mkdir other
cp app other
heaptrace record -o 2.bin other/app
cc -g -w "$SOURCE_DIR/traces/demo.c" -o demo
heaptrace record -o 3.bin ./demo
heaptrace record -o 4.bin ./demo
