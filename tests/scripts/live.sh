# shellcheck shell=bash
# Sourced by tests of a running program. It is driven through pipes, so that no test has to sleep.

# start COMMAND...: runs it in the background as $recorder, and awaits its first line as $first_line.
start() {
	mkfifo in out
	"$@" <in >out &
	recorder=$!
	exec 3>in 4<out
	read -r first_line <&4
	rm in out
}

# start_app [OPTION...]: records ./app, which first prints its pid, as $app.
start_app() {
	start heaptrace record "$@" ./app
	app=$first_line
}

await_line() {
	read -r <&4
}

# say LINE: sends it to the program, and awaits the answer.
say() {
	echo "$1" >&3
	await_line
}

# Ends the program's input, and copies the rest of its output.
hang_up() {
	exec 3>&-
	cat <&4
}

finish() {
	hang_up
	wait "$recorder"
}

# await_state LETTER: until the kernel shows $app in that state.
await_state() {
	until grep -q "^State:.$1" "/proc/$app/status"; do :; done
}

# save_report STATUS FILE [OPTION...]: the report so far, as JSON. It must have that status.
save_report() {
	local status=0
	heaptrace report --json "${@:3}" >"$2" || status=$?
	test "$status" = "$1" || { echo "The report's status is $status, not $1." >&2 && return 1; }
}

# await_output PATTERN FILE COMMAND...: repeats the command until its output, in FILE, matches.
await_output() {
	until
		"${@:3}" >"$2" || true
		grep -q "$1" "$2"
	do sleep 0.1; done
}
