/* What the tests of libheaptrace share: the ways to link it, and tables of commands. */
#pragma once

#include "shell.h"

#define INCLUDE "-I\"$BUILD_DIR/include\" "
#define ARCHIVE INCLUDE "\"$BUILD_DIR/lib/libheaptrace.a\""
#define SHARED INCLUDE "-L\"$BUILD_DIR/lib\" -Wl,-rpath,\"$BUILD_DIR/lib\" -lheaptrace"
#define STATIC "-static " ARCHIVE
#define STATIC_PIE "-static-pie " ARCHIVE
#define C_PROGRAM "uses_library.c"

enum {
	TRAPPED = 133,
	ABORTED = 134
};

struct expectation {
	const char *command;
	int status;
	const char *said[2]; /* on either stream; with neither, standard error is silent */
};

/* A test whose state is the flags of one way to link. */
#define linked_test(test, way)                                                                     \
	{                                                                                          \
		(#test " " #way), test, scratch_enter, scratch_leave, way                          \
	}

void expect_all(const struct expectation *rows, size_t count);
/* Records with these arguments. The report must be complete, and have that status. */
struct json_object *report_on(const char *arguments, int status);
