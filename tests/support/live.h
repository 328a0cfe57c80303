/* Shell text for tests of a running program, which prints its pid first and ends with its input. */
#pragma once

/* Records ./app, with the options for %s, as $recorder and $app. `say` awaits a line's answer. */
#define LIVE_START                                                                                 \
	"set -e; mkfifo in out; heaptrace record %s ./app <in >out & recorder=$!; "                \
	"exec 3>in 4<out; read -r app <&4; say() { echo \"$1\" >&3; read -r <&4; }; "
#define LIVE_FINISH "; exec 3>&-; cat <&4; wait $recorder"
