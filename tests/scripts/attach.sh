# shellcheck shell=bash
# Sourced by tests that attach to a program which they have started without heaptrace.
# shellcheck source=tests/scripts/live.sh
. live.sh

# start_bare COMMAND...: it first prints its pid, which becomes $app.
start_bare() {
	start "$@"
	app=$first_line
	trap 'kill -KILL "$app" 2>/dev/null || true' EXIT
}

# begin_attach [OPTION...]: starts a recorder as $attached.
begin_attach() {
	mkfifo messages
	heaptrace record --attach="$app" "$@" 2>messages 3>&- &
	attached=$!
	exec 5<messages
	rm messages
}

await_attach() {
	local line
	read -r line <&5
	[[ $line == *'is being recorded'* ]] || { echo "$line" >&2 && return 1; }
}

attach() {
	begin_attach "$@"
	await_attach
}

detach() {
	kill -INT "$attached"
	wait "$attached"
}

# Asks $app to end. It must end well.
stop_app() {
	kill -USR1 "$app"
	wait "$app"
}

# with_troubled_ptrace [VARIABLE=VALUE]: a short recording, with tests/programs/troubles_ptrace.c.
with_troubled_ptrace() {
	env "$@" ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./troubles.so \
		heaptrace record --attach="$app" --duration=1ms
}
