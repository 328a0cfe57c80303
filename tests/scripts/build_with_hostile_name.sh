#!/bin/bash
# build_with_hostile_name.sh NAME: builds a.c as ./app, with its function "leak" so named. No
# compiler takes such a name, so it is put into the debug information afterwards.
set -euo pipefail
cc -S -g a.c -o a.s
sed -i "s|\\.string\\t\"leak\"|.string \"${1//&/\\\&}\"|" a.s
grep -qF ".string \"$1\"" a.s
cc a.s -o app
