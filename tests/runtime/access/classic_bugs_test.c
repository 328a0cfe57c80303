/* The matrix of classic bugs, by element, distance and optimisation, and by each means of checking.
 */
#include "support/findings.h"
#include "support/marks.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const struct element {
	const char *flags;
	int size;
	bool is_text;
} elements[] = {
	{ "-DELEMENT=char", 1, true },
	{ "-DELEMENT=wchar_t -DWIDE", 4, true },
	{ "'-DELEMENT=struct row' -DLAST_FIELD=long", 24, false },
};

/* Where a bug strays, and so which distances are tried. */
enum reach {
	WRITES_PAST,
	READS_PAST,
	WRITES_BEFORE,
	READS_BEFORE,
	SKIPS_PAST,
	MISUSES_BLOCK,
	HAS_NO_BLOCK
};

static const struct bug {
	const char *name, *kind;
	enum reach reach;
	bool needs_text;
} bugs[] = {
	{ "overflow_loop", "overflow", WRITES_PAST, false },
	{ "overflow_memcpy", "overflow", WRITES_PAST, false },
	{ "overflow_strcpy", "overflow", WRITES_PAST, true },
	{ "overflow_strncat", "overflow", WRITES_PAST, true },
	{ "overflow_snprintf", "overflow", WRITES_PAST, true },
	{ "overread_loop", "overflow", READS_PAST, false },
	{ "overread_memcpy", "overflow", READS_PAST, false },
	{ "underflow_loop", "underflow", WRITES_BEFORE, false },
	{ "underflow_memcpy", "underflow", WRITES_BEFORE, false },
	{ "underflow_strcpy", "underflow", WRITES_BEFORE, true },
	{ "underread_loop", "underflow", READS_BEFORE, false },
	{ "overflow_last_field", "overflow", SKIPS_PAST, false },
	{ "overread_last_field", "overflow", SKIPS_PAST, false },
	{ "read_long_after_free", "read-after-free", MISUSES_BLOCK, false },
	{ "read_freed", "read-after-free", MISUSES_BLOCK, false },
	{ "write_freed", "write-after-free", MISUSES_BLOCK, false },
	{ "print_freed", "read-after-free", MISUSES_BLOCK, true },
	{ "read_returned", "read-after-free", MISUSES_BLOCK, false },
	{ "free_twice", "double-free", MISUSES_BLOCK, false },
	{ "free_interior", "invalid-free", MISUSES_BLOCK, false },
	{ "free_stack", "invalid-free", HAS_NO_BLOCK, false },
	{ "free_static", "invalid-free", HAS_NO_BLOCK, false },
};

/* The block's length in elements, and how many bytes too far the bug goes. */
static const struct distance {
	enum reach reach;
	int count, bytes;
} distances[] = {
	{ WRITES_PAST, 13, 1 },   { WRITES_PAST, 16, 1 },    { WRITES_PAST, 50, 20000 },
	{ READS_PAST, 13, 1 },    { READS_PAST, 16, 1 },     { READS_PAST, 50, 20000 },
	{ WRITES_BEFORE, 13, 1 }, { WRITES_BEFORE, 50, 64 }, { READS_BEFORE, 13, 1 },
	{ SKIPS_PAST, 4, 1 },     { MISUSES_BLOCK, 13, 1 },  { HAS_NO_BLOCK, 13, 1 },
};

typedef void trial(const struct bug *bug, int count, int excess, int size);

static void assert_names_block(const struct bug *bug, struct json_object *finding, int size)
{
	if (bug->reach == HAS_NO_BLOCK)
		return;
	assert_names_line(finding, "/stack", "allocation");
	assert_int_equal(json_number(finding, "/size"), size);
}

static void try_by_default(const struct bug *bug, int count, int excess, int size)
{
	struct json_object *finding =
		finding_of(bug->kind, "heaptrace record ./app %s %d %d", bug->name, count, excess);

	assert_names_block(bug, finding, size);
	assert_caught_in_the_act(finding);
	run_expecting(0, "heaptrace check ./app %s %d 0", bug->name, count);
}

/* They see a write only later, and --watch then names the instruction. */
static void try_by_guard_bytes(const struct bug *bug, int count, int excess, int size)
{
	if (strstr(bug->name, "read") || strstr(bug->name, "print_") || excess > 1)
		return;
	struct json_object *finding = finding_of(
		bug->kind, "heaptrace record --access=none ./app %s %d 1", bug->name, count);

	assert_names_block(bug, finding, size);
	if (!strstr(bug->name, "free_"))
		finding = only_finding(json_text(finding, "/watch_command"), bug->kind);
	assert_caught_in_the_act(finding);
	run_expecting(0, "heaptrace check --access=none ./app %s %d 0", bug->name, count);
}

static void try_element(const struct element *element, trial *try)
{
	for (const struct bug *bug = bugs; bug < bugs + COUNT_OF(bugs); bug++) {
		for (size_t i = 0; i < COUNT_OF(distances); i++) {
			struct distance distance = distances[i];

			if (distance.reach == bug->reach && (element->is_text || !bug->needs_text))
				try(bug, distance.count,
				    (distance.bytes + element->size - 1) / element->size,
				    distance.count * element->size);
		}
	}
}

static void try_all(const char *optimisation, trial *try)
{
	for (size_t i = 0; i < COUNT_OF(elements); i++) {
		char flags[128];

		snprintf(flags, sizeof flags, "%s %s", optimisation, elements[i].flags);
		build_program("classic_bugs.c", flags);
		try_element(&elements[i], try);
	}
}

static void all_are_caught_unoptimised(void **state)
{
	(void)state;
	try_all("-O0", try_by_default);
}

/* A call to free that became a jump would leave no line to name. */
static void all_are_caught_optimised(void **state)
{
	(void)state;
	try_all("-O2 -fno-optimize-sibling-calls", try_by_default);
}

static void guard_bytes_alone_catch_the_writes(void **state)
{
	(void)state;
	try_all("-O0", try_by_guard_bytes);
}

static void mprotect_serves_where_there_are_no_guard_regions(void **state)
{
	(void)state;
	build_with_old_kernel("classic_bugs.c");
	for (const struct bug *bug = bugs; bug < bugs + COUNT_OF(bugs); bug++) {
		bool is_before = bug->reach == WRITES_BEFORE || bug->reach == READS_BEFORE;

		assert_caught_in_the_act(finding_of(
			bug->kind,
			OLD_KERNEL "heaptrace record --access=none --guard=%s ./app %s 48 9",
			is_before ? "page-before" : "page", bug->name));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(all_are_caught_unoptimised),
		scratch_test(all_are_caught_optimised),
		scratch_test(guard_bytes_alone_catch_the_writes),
		scratch_test(mprotect_serves_where_there_are_no_guard_regions),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
