/*
 * For a program that commits its bugs only if EXCESS is in its environment, and otherwise goes just
 * up to the edge. A comment "finds KIND" marks each guilty line.
 */
#pragma once

#include "../situation.h"

static int excess;

__attribute__((constructor(101))) static void read_excess(void)
{
	excess = getenv("EXCESS") != NULL;
}

/* Also shows, after something that could upset the checks, that they are still on. */
#define READ_AT_EDGE()                                                                             \
	do {                                                                                       \
		char *edge_ = (char *)calloc(5, 1);                                                \
		volatile char last_ = ((volatile char *)edge_)[4 + excess];                        \
                                                                                                   \
		free(edge_);                                                                       \
	} while (0)

/* Frees the block before the statement if that is to be a bug, and else after it. */
#define AROUND_FREE(block, statement)                                                              \
	do {                                                                                       \
		free(excess ? (void *)(block) : NULL);                                             \
		statement;                                                                         \
		free(excess ? NULL : (void *)(block));                                             \
	} while (0)

/* Defines a step. All of a program's run in turn, unless its argument names one. */
#define STEP(name)                                                                                 \
	static void step_##name(void);                                                             \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		steps[step_count].label = #name;                                                   \
		steps[step_count++].run = step_##name;                                             \
	}                                                                                          \
	__attribute__((noinline)) static void step_##name(void)

static struct {
	const char *label;
	void (*run)(void);
} steps[128];
static size_t step_count;

#ifndef HAS_OWN_MAIN
/* The checks copy the code of a process that has run for a while in another way. */
static void warm_up(void)
{
	for (int i = 0; i < 20000; i++)
		CHECK(getenv("WARM"));
}

/* Each in a process of its own: what one step makes the checks do must not help the next. */
int main(int argc, char **argv) /* NOLINT(misc-definitions-in-headers): a program is one file */
{
	int failed = 0;

	arguments = argv;
	setvbuf(stdout, NULL, _IONBF, 0);
	if (getenv("WARM"))
		warm_up();
	for (size_t i = 0; i < step_count; i++) {
		int status = 0;

		if (argc > 1 && strcmp(argv[1], steps[i].label) != 0)
			continue;
		if (fork() == 0) {
			steps[i].run();
			return 0;
		}
		if (wait(&status) < 0 || status)
			failed = fprintf(stderr, "%s: wait status %#x\n", steps[i].label, status);
	}
	return failed != 0;
}
#endif
