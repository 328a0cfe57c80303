#!/bin/bash
# record_edit.sh NAME SED_SCRIPT COMPILER...: records old_leaks.c, as the script leaves it, into
# NAME.bin. It is built in a folder of its own, and then deleted.
set -euo pipefail
mkdir "$1"
cd "$1"
sed "$2" "$PROGRAMS/old_leaks.c" >app.c
"${@:3}" -g app.c -o app
heaptrace record -o "../$1.bin" ./app
rm app app.c
