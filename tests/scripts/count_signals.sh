#!/bin/bash
# count_signals.sh process|group: sends one SIGUSR1 to the recorder of ./app, or to its process
# group, and prints how many the program got.
set -euo pipefail
# shellcheck source=tests/scripts/live.sh
. live.sh

start setsid heaptrace record ./app counts_signals
if [ "$1" = group ]; then
	kill -USR1 -- "-$recorder"
else
	kill -USR1 "$recorder"
fi
await_line
# The recorder takes SIGWINCH after SIGUSR1, so no second copy is still to come.
kill -WINCH "$recorder"
cat <&4
wait "$recorder"
