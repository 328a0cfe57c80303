/*
 * Runs commands as a user would, in a scratch folder, with the built heaptrace first on PATH.
 * tests/scripts is on PATH too. $SOURCE_DIR is the checkout, $BUILD_DIR its build folder and
 * $PROGRAMS its tests/programs. The shell is bash with -e and pipefail, so a failure in the middle
 * of a line is the line's status.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "host/record/decoder.h"
#include "shared/base/compiler.h"

/* cmocka 2 deprecates asserts whose successors cmocka 1 lacks. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>
#include <json-c/json.h>

/* A test that runs in an empty folder of its own. What the calls below return lasts as long. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

struct outcome {
	int status; /* 128+N for signal N; 124 if it hung */
	const char *out, *err;
};

/* Only for a status that may vary: the caller must look at it. */
PRINTF_LIKE(1) struct outcome run(const char *format, ...);
/* Fails the test, showing the output, unless the command exits with `status`. */
PRINTF_LIKE(2) struct outcome run_expecting(int status, const char *format, ...);
/* The standard output of a command that must succeed. */
#define output_of(...) (run_expecting(0, __VA_ARGS__).out)
/* The JSON that a command prints, which must exit with `status`. */
#define json_from(status, ...) parse_json(run_expecting(status, __VA_ARGS__).out)

/* The option that catches a bad access as it is made. With ZYDIS=no, only a page guard does. */
#define IN_THE_ACT (decoder_is_built_in ? "" : "--guard=page")

/* For a test of what only they can find. */
void skip_without_access_checks(void);

/* The report on trace.bin. */
#define json_report(status) json_from(status, "heaptrace report --json")

/* Builds tests/programs/SOURCE (C or C++) with -g and `flags`, as ./app. */
void build_program(const char *source, const char *flags);
void write_file(const char *path, const char *text);

/* Parses strictly: valid UTF-8, and nothing after the value. */
struct json_object *parse_json(const char *text);
/* By JSON Pointer, such as "/findings/0/kind". A missing key fails the test; null is NULL. */
struct json_object *json_at(struct json_object *root, const char *pointer);
const char *json_text(struct json_object *root, const char *pointer);
int64_t json_number(struct json_object *root, const char *pointer);
size_t json_length(struct json_object *root, const char *pointer);
struct json_object *json_item(struct json_object *root, const char *pointer, size_t index);

void assert_contains(const char *text, const char *part);
/* For messages on bad input: exactly one line, which holds `part`. */
void assert_one_line(const char *text, const char *part);
