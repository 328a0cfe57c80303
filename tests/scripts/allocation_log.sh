#!/bin/bash
# allocation_log.sh PATTERN: prints a log of several threads, in Android's memory_replay format.
set -euo pipefail
case $1 in
traded) # Each block is freed, or resized and freed, by other threads.
	awk 'BEGIN {
		for (i = 1; i <= 90000; i++) {
			printf "%d: malloc 0x%x0 %d\n", i % 5, i, i % 200
			if (i > 3) printf "%d: realloc 0x%x0 0x%x0 50\n", i * 7 % 4, i - 3, i - 3
			if (i > 9) printf "%d: free 0x%x0\n", i % 3, i - 9
		}
	}'
	;;
short-threads)
	awk 'BEGIN { for (i = 1; i <= 2000; i++) printf "%d: malloc 0x10 8\n%d: free 0x10\n", i, i }'
	;;
producer-consumer)
	awk 'BEGIN { for (i = 1; i <= 2000; i++) print "1: malloc 0x10 100000\n2: free 0x10" }'
	;;
*) exit 2 ;;
esac
