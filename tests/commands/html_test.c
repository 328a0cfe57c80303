/* The HTML report. What it does in a browser is tested by tests/browser/page_tests.py. */
#include "support/live.h"

#include <sys/stat.h>

#define HOSTILE "</script><!--<img src=x onerror=alert(1)>&lt;{{data}}"

static void make_page(const char *name, const char *program, int status)
{
	build_program(program, "");
	run_expecting(status, "heaptrace check --trace=%s.bin --format=html:%s.html ./app", name,
	              name);
}

static void make_hostile_page(void)
{
	write_file("a.c",
	           "#include <stdlib.h>\nvoid leak(void)\n{\n*(char *)malloc(7) = 0; /* " HOSTILE
	           " \xff */\n}\nint main(void) { leak(); }\n");
	run_expecting(0, "build_with_hostile_name.sh '" HOSTILE "'");
	run_expecting(1, "heaptrace check --format=html:hostile.html ./app '" HOSTILE "'");
}

/* Ten seconds with a spike of no duration, and two sites that change places, on lines 9 and 10. */
static void make_spike_page(void)
{
	run_expecting(
		0,
		"jq -nc '{time_us: 0, size: 3000, line: 10}, {size: 1000, line: 9},"
		"{time_us: 5000000, size: 100000, function: \"spike\"},"
		"{event: \"free\", request: 3}, {event: \"free\", request: 1},"
		"{time_us: 10000000, size: 1, line: 9} |"
		"{event: \"alloc\", function: \"fill\", file: (\"/long\" * 100 + \"/table.c\"), line: 1} + .'"
		">spike.jsonl; heaptrace import -o spike.bin spike.jsonl");
	run_expecting(1, "heaptrace report --format=html:spike.html spike.bin");
}

/* A process without a heap. */
static void make_mapped_page(void)
{
	write_file(
		"mapped.jsonl",
		"{\"event\":\"mmap\",\"address\":4096,\"size\":2097152,\"function\":\"grow_arena\"}\n"
		"{\"event\":\"resident\",\"time_us\":500000,\"size\":3145728}\n"
		"{\"event\":\"end\",\"time_us\":1000000}\n");
	run_expecting(0, "heaptrace import -o mapped.bin mapped.jsonl;"
	                 "heaptrace report --format=html:mapped.html mapped.bin");
}

static void the_pages_work_in_chromium(void **state)
{
	struct stat large;

	(void)state;
	make_page("demo", "../../traces/demo.c", 1);
	make_page("errors", "commits_every_error.cpp", 1);
	make_page("patterns", "uses_memory_in_patterns.c", 0);
	make_page("shapes", "loses_tree_and_ring.c", 1);
	make_page("large", "leaks_from_many_stacks.c", 1);
	make_hostile_page();
	make_spike_page();
	make_mapped_page();
	build_program("holds_memory.c", "");
	run_live("-o holders.bin", "heaptrace snapshot $app; say 1000; heaptrace snapshot $app");
	run_expecting(0, "heaptrace report --format=html:holders.html holders.bin");
	build_program("../../traces/demo.c", "-static");
	run_expecting(3, "heaptrace check --format=html:static.html ./app");
	run_expecting(0, "heaptrace check --format=html:empty.html true");
	run_expecting(0, "heaptrace record -o clean.bin true");
	run_expecting(1, "heaptrace report --json -o demo.json demo.bin");
	run_expecting(
		1, "heaptrace report --max-peak=1 --format=html:merged.html clean.bin demo.json");
	assert_int_equal(stat("large.html", &large), 0);
	assert_in_range(large.st_size, 1, 5000000);
	run_expecting(0,
	              "PYTHONPATH=\"$SOURCE_DIR\" python3 -B -m unittest tests.browser.page_tests");
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(the_pages_work_in_chromium) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
