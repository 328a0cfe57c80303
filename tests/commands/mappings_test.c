/* The memory outside the heap: the program's own mappings, and the resident size. */
#include "support/shell.h"

#include "host/trace/mapping_table.h"
#include "support/random.h"

#define MIB (INT64_C(1) << 20)

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static struct json_object *profile_of(const char *options, const char *situation)
{
	run_expecting(0, "heaptrace record %s ./app %s", options, situation);
	return json_from(0, "heaptrace report --json --top=10");
}

static void dirtied_mappings_show_and_are_no_leak(void **state)
{
	(void)state;
	build_program("maps_memory.c", "-D_GNU_SOURCE -pthread");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		struct json_object *report = profile_of(modes[i], "dirties");

		assert_int_equal(json_number(report, "/summary/peak_mapped_bytes"), 200 * MIB);
		assert_in_range(json_number(report, "/summary/peak_rss_bytes"), 200 * MIB,
		                240 * MIB);
		assert_string_equal(json_text(report, "/profile/mappings/0/function"), "map");
		assert_int_equal(json_number(report, "/profile/mappings/0/peak_bytes"), 200 * MIB);
		assert_int_equal(json_length(report, "/findings"), 0);
	}
	assert_contains(output_of("heaptrace report"), "peak 200.0 MiB mapped outside the heap");
	assert_contains(output_of("heaptrace report --top=1"), "Who maps memory outside the heap");
	assert_int_equal(json_number(json_from(0, "heaptrace report --json >1.json;"
	                                          "heaptrace report --json 1.json"),
	                             "/summary/peak_mapped_bytes"),
	                 200 * MIB);
	run_expecting(0, "heaptrace replay trace.bin && round_trip.sh");
}

static void a_peak_between_samples_counts(void **state)
{
	(void)state;
	build_program("maps_memory.c", "-D_GNU_SOURCE -pthread");
	struct json_object *report = profile_of("", "dirties_and_unmaps");

	assert_in_range(json_number(report, "/summary/peak_rss_bytes"), 63 * MIB, 100 * MIB);
	assert_int_equal(json_number(report, "/profile/mappings/0/unfreed_bytes"), 0);
}

static void only_the_programs_anonymous_memory_counts(void **state)
{
	static const char *const ways[] = { "", "--mode=release",
		                            "--mode=release env LD_PRELOAD=libjemalloc.so.2" };

	(void)state;
	build_program("maps_memory.c", "-D_GNU_SOURCE -pthread");
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		struct json_object *report = profile_of(ways[i], "cuts_and_moves");

		assert_int_equal(json_number(report, "/summary/peak_mapped_bytes"), 12 * MIB);
		assert_int_equal(json_length(report, "/profile/mappings"), 2);
		assert_string_equal(json_text(report, "/profile/mappings/0/function"), "grow");
		assert_int_equal(json_number(report, "/profile/mappings/0/unfreed_bytes"),
		                 10 * MIB);
		assert_int_equal(json_number(report, "/profile/mappings/1/bytes"), 8 * MIB);
		assert_int_equal(json_number(report, "/profile/mappings/1/peak_bytes"), 2 * MIB);
		assert_string_equal(
			output_of("heaptrace dump | awk '$4 ~ /map/ { print $4 }' | xargs"),
			"mmap munmap munmap mremap\n");
	}
}

static void threads_that_trade_addresses_add_up(void **state)
{
	(void)state;
	build_program("maps_memory.c", "-D_GNU_SOURCE -pthread");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		assert_in_range(
			json_number(profile_of(modes[i], "races"), "/summary/peak_mapped_bytes"),
			4 * MIB, 8 * MIB);
		assert_string_equal(
			output_of("heaptrace report --json --top=9 | jq -c "
		                  "'.profile.mappings | map([.count, .unfreed_bytes]) | sort'"),
			"[[2000,0],[2004,4194304]]\n");
	}
}

/* Which sample has the parts depends on timing, so only what holds at any moment is asserted. */
static void the_parts_add_up(void **state)
{
	(void)state;
	build_program("maps_memory.c", "-D_GNU_SOURCE -pthread");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		struct json_object *parts =
			json_at(profile_of(modes[i], "fragments"), "/summary/resident");

		assert_true(json_number(parts, "/heaptrace_bytes") > 0);
		assert_in_range(json_number(parts, "/file_bytes"), 1, 16 * MIB);
		assert_in_range(json_number(parts, "/stack_and_global_bytes"), 1, 4 * MIB);
		assert_in_range(json_number(parts, "/block_bytes") +
		                        json_number(parts, "/slack_bytes"),
		                1, 44 * MIB);
		run_expecting(
			0,
			"heaptrace report --json | jq -e '.summary.resident | add == 2 * .bytes'");
	}
}

static void slack_is_what_the_blocks_leave(void **state)
{
	(void)state;
	write_file("log",
	           "{\"event\":\"alloc\",\"size\":300}\n"
	           "{\"event\":\"resident\",\"size\":1500,\"allocator\":1000,\"heaptrace\":500}\n"
	           "{\"event\":\"free\",\"request\":1}\n"
	           "{\"event\":\"resident\",\"size\":900,\"peak_size\":2000,\"files\":900}\n");
	const char *text = output_of("heaptrace import log; heaptrace report");

	assert_contains(text, "peak 2,000 bytes resident\n");
	assert_contains(text, "when 1,500 bytes was resident: live blocks 300 bytes, allocator's "
	                      "slack 700 bytes, heaptrace's own 500 bytes\n");
}

static void an_older_trace_has_no_figures(void **state)
{
	(void)state;
	struct json_object *report =
		json_from(1, "heaptrace report --json \"$SOURCE_DIR\"/traces/demo.bin");

	assert_null(json_at(report, "/summary/peak_mapped_bytes"));
	assert_null(json_at(report, "/summary/peak_rss_bytes"));
}

static void the_table_agrees_with_a_map_of_bytes(void **state)
{
	struct mapping_table table = { 0 };
	bool is_mapped[256] = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (int step = 0; step < 20000; step++) {
		struct trace_note note = { random_below(&seed, 2) ? NOTE_MMAP : NOTE_MUNMAP,
			                   .mapping = { random_below(&seed, 200),
			                                random_below(&seed, 40) } };
		uint64_t start = random_below(&seed, 200);
		uint64_t overlap = 0;
		uint64_t bytes = 0;

		mapping_table_take(&table, &note);
		memset(is_mapped + note.mapping.address, note.kind == NOTE_MMAP, note.mapping.size);
		for (size_t i = 0; i < sizeof is_mapped; i++) {
			bytes += is_mapped[i];
			overlap += is_mapped[i] && i - start < 50;
		}
		assert_int_equal(table.bytes, bytes);
		assert_int_equal(mapping_table_overlap(&table, start, 50), overlap);
	}
	mapping_table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(dirtied_mappings_show_and_are_no_leak),
		scratch_test(a_peak_between_samples_counts),
		scratch_test(only_the_programs_anonymous_memory_counts),
		scratch_test(threads_that_trade_addresses_add_up),
		scratch_test(the_parts_add_up),
		scratch_test(slack_is_what_the_blocks_leave),
		scratch_test(an_older_trace_has_no_figures),
		cmocka_unit_test(the_table_agrees_with_a_map_of_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
