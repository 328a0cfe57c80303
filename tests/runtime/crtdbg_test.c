/* Microsoft's debug heap API, as <heaptrace/crtdbg.h> gives it. */
#include "support/library.h"

#define PLAINLY " | sed -E 's/0x[0-9A-F]{16}/ADDRESS/; s/[{][0-9]+[}]/{N}/'"

static void crt_face(void **state)
{
	static const struct expectation rows[] = {
		{ "./app dumps_leaks" PLAINLY,
		  0,
		  { "start\nDetected memory leaks!\nDumping objects ->\n"
		    "{N} normal block at ADDRESS, 21 bytes long.\n"
		    " Data: <xxxxxxxxxxxxxxxx> 78 78 78 78 78 78 78 78 78 78 78 78 78 78 78 78 \n"
		    "b.cpp(7) : {N} client block at ADDRESS, subtype 1a, 4 bytes long.\n"
		    " client 5 of 4\na.c(20) : {N} normal block at ADDRESS, 4 bytes long.\n"
		    " Data: <hi  > 68 69 0A CD \nObject dump complete.\n" } },
		{ "./app dumps_at_exit 2>&1 | grep -o '[0-9]* bytes long' | xargs echo =",
		  0,
		  { "= 3 bytes long\n" } },
		{ "./app keeps_statistics",
		  0,
		  { "1000 bytes in 1 Free Blocks.\n30 bytes in 1 Normal Blocks.\n"
		    "0 bytes in 0 CRT Blocks.\n0 bytes in 0 Ignore Blocks.\n"
		    "0 bytes in 0 Client Blocks.\nLargest number used: 1000 bytes.\n"
		    "Total allocations: 1030 bytes.\n" } },
		{ "./app allocates_every_way", 0, { NULL } },
		{ "heaptrace check --access=none ./app allocates_every_way", 0, { "passed" } },
		{ "./app misuses", 0, { "_CrtSetDbgFlag: unknown flag" } },
		{ "./app hooks",
		  0,
		  { ") : Assertion failed: kept != nullptr\n", "has the type 0x4, not 0x1" } },
		{ "./app checks_memory",
		  0,
		  { "HEAP CORRUPTION DETECTED: after Normal block (#",
		    "Memory allocated at c.c(3).\n" } },
		{ "heaptrace check ./app checks_memory", 1, { "HEAP CORRUPTION", "1 heap error" } },
		{ "./app checks_always", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app reallocates_damage", ABORTED, { "HEAP CORRUPTION" } },
		{ "./app frees_twice_and_goes_on", 0, { "double-free" } },
		{ "./app asserts", ABORTED, { "Assertion failed: kept != nullptr\n" } },
		{ "./app breaks", TRAPPED, { "is malloc of 22 bytes; no debugger is attached" } },
	};

	build_program("uses_crtdbg.cpp", *state);
	expect_all(rows, COUNT_OF(rows));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		linked_test(crt_face, SHARED),
		linked_test(crt_face, STATIC),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
