/* <heaptrace/trace.h>, linked as its users link it. */
#include "support/shell.h"

#define IMPORT_SAMPLE "heaptrace import \"$SOURCE_DIR\"/tests/fuzz/seeds/jsonl/every-event.jsonl"
#define PKG_CONFIG "PKG_CONFIG_PATH=\"$BUILD_DIR/lib/pkgconfig\" pkg-config"

static void the_library_reads_a_trace(void **state)
{
	static const char *const links[] = {
		"$(" PKG_CONFIG " --cflags --libs heaptrace-trace) -Wl,-rpath,\"$BUILD_DIR/lib\"",
		"-static $(" PKG_CONFIG " --static --cflags --libs heaptrace-trace)",
	};

	(void)state;
	run_expecting(0, IMPORT_SAMPLE " && head -c -10 trace.bin >cut.bin && echo hello >text");
	for (size_t i = 0; i < COUNT_OF(links); i++) {
		build_program("list_events.c", links[i]);
		const char *events = output_of("./app trace.bin");

		assert_contains(events,
		                "812 kind 0 request 1 size 40 - grow():3 load:6 (3)\n"
		                "812 kind 2 request 1 size 40 overflow grow():3 load:6 (3)\n"
		                "812 kind 1 request 1 size 40 - grow():3 load:6 (3)\n");
		assert_contains(events, "813 kind 2 request 0 size 0 crash (0)\nwhole\n");
		assert_contains(output_of("./app cut.bin"), "cut short");
		assert_one_line(output_of("./app text"), "refused: text is not a heaptrace trace");
	}
}

static void the_library_survives_a_lack_of_memory(void **state)
{
	(void)state;
	build_program("list_events.c",
	              "-static $(" PKG_CONFIG " --static --cflags --libs heaptrace-trace)");
	run_expecting(0, "(echo 999999 999999; seq -f 'a %%g 8' 999999) | heaptrace import -");
	assert_contains(output_of("(ulimit -v 16000; ./app trace.bin) | tail -1"),
	                "Memory ran out");
}

static void the_library_exports_only_its_own_names(void **state)
{
	(void)state;
	assert_string_equal(output_of("reader_exports.sh"), "heaptrace_reader_\n");
	run_expecting(0, "for language in c c++; do"
	                 " gcc -x $language -Wall -Wextra -pedantic -Werror -fsyntax-only"
	                 " \"$SOURCE_DIR/include/heaptrace/trace.h\"; done");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_library_reads_a_trace),
		scratch_test(the_library_survives_a_lack_of_memory),
		scratch_test(the_library_exports_only_its_own_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
