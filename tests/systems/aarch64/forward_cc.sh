#!/bin/bash
# The machine's gcc, g++ and clang. Compiling under emulation would take minutes, so the working folder is
# copied to the host, where run.sh runs the cross compiler in it.
set -eu
exec 3>/run/compiler.lock
flock 3
job=/exchange/job
cp -r . $job
printf '%s\0' "$PWD" "${0##*/}" "$@" >$job.command
if [[ " $* " = *' - '* ]]; then cat; fi >$job.in
ports=(/dev/vport*p1)
exec 4<>"${ports[0]}"
echo >&4
read -r status <&4
cp -r --remove-destination $job/. .
printf %s "$(<$job.err)" >&2
cat $job.out
rm -r $job
exit "$status"
