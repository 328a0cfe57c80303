/*
 * A situation is a program in tests/programs and a row in a table in tests/runtime/situations.
 * It is recorded in both modes, must behave as it does alone, and must get exactly its verdict.
 *
 * Each finding must name a line of the program that bears the comment SITE: where the block was
 * allocated or, without a block, where the program went wrong. Every marked line must be named,
 * unless the program holds several situations (see tests/programs/situation.h).
 */
#pragma once

#include "shell.h"

#include <stdbool.h>

struct situation {
	const char *source;
	const char *command; /* ./app unless given */
	int status;
	int lost_blocks, lost_bytes;
	bool debug_only;        /* glibc's malloc would not bear it */
	const char *errors;     /* their kinds, sorted; they leave the program's behaviour open */
	const char *incomplete; /* part of the reason */
	const char *functions;  /* each must be in a finding's stack */
	const char *flags;
	const char *prepare;   /* commands before each run, which find the program at $SOURCE */
	const char *builds_if; /* a command that succeeds where the program can be built */
	const char *needs;     /* a command that succeeds where the situation can be had */
};

#define LOSES(blocks, bytes) .lost_blocks = (blocks), .lost_bytes = (bytes)
#define LEAKS LOSES(1, 40)
#define SOME_LEAKS LOSES(-1, -1)
#define CRASHES(signal, function)                                                                  \
	.status = 128 + (signal), .errors = "crash", .functions = (function)

#define AS_ROOT .needs = "test $(id -u) = 0"
#define WITH_ACCESS_CHECKS .needs = "heaptrace record --access=all true"
#define WITH_LIBRARY(name)                                                                         \
	.builds_if = "echo 'int main() {}' | gcc -xc - -Wl,--no-as-needed -l:" name " -o app"
#define IN_NAMESPACES .needs = "unshare -Urpf --mount-proc true"
#define BY_CLANG(flags)                                                                            \
	.needs = "command -v clang++",                                                             \
	.prepare = "test -e built || clang++ -g -w -O1 -fno-builtin " flags                        \
		   " \"$SOURCE\" -o app; >built;"

/* Runs those whose names match `pattern`, as in "threads.c*", or all if it is NULL. */
int run_situations(const struct situation *situations, size_t count, const char *pattern);
