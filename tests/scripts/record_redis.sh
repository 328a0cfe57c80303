#!/bin/bash
# record_redis.sh [OPTION...]: records a redis-server of its own on loopback, and takes a snapshot
# at 2,000 keys and at 10,000. Each value has 200 bytes.
set -eu -o pipefail

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
# The server is this program under another name. Debian's package of that name would start a service.
ln -sf "$(command -v redis-check-rdb)" redis-server
rm -f redis.log
heaptrace record "$@" ./redis-server --bind 127.0.0.1 --port "$port" --save '' >redis.log &
recorder=$!
trap 'kill "$recorder" 2>/dev/null || true' EXIT
until grep -qs 'Ready to accept' redis.log; do
	kill -0 "$recorder"
	sleep 0.05
done
for count in 2000 10000; do
	seq "$count" | awk '{ printf "SET key:%d %0200d\r\n", $1, $1 }' | redis-cli -p "$port" --pipe
	heaptrace snapshot "$recorder"
done
redis-cli -p "$port" shutdown nosave
wait "$recorder"
