/* For a program that holds several related situations, of which its first argument names one. */
#pragma once

#include "scrub.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
	             : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

struct situation {
	const char *name;
	void (*run)(void);
};

static char **arguments;

#define SITUATION(function)                                                                        \
	{                                                                                          \
		(#function), function                                                              \
	}

#define SITUATIONS(...)                                                                            \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		static const struct situation all[] = { __VA_ARGS__, { NULL, NULL } };             \
		const struct situation *chosen = all;                                              \
                                                                                                   \
		arguments = argv;                                                                  \
		while (argc > 1 && chosen->name && strcmp(chosen->name, argv[1]) != 0)             \
			chosen++;                                                                  \
		CHECK(argc > 1 && chosen->name);                                                   \
		chosen->run();                                                                     \
		scrub();                                                                           \
		return 0;                                                                          \
	}

__attribute__((noinline)) static void drop_block(size_t size)
{
	memset(malloc(size), 'x', size);
}

/* Loses one block of 40 bytes. */
static void leak(void)
{
	drop_block(40);
	scrub();
}

static void await_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, __WALL) == child && status == 0);
}
