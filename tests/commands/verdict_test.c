/* The verdict on every way that a process can end, on traces made with the writer. */
#include "host/trace/writer.h"
#include "support/shell.h"

struct made_process {
	const char *executable;
	enum heap_mode mode;
	enum process_ending ending;
	int status;
	const char *gap;
	/* Its notes in order: s and S scan at a snapshot and at the end, c crashes, o overflows. */
	const char *notes;
	bool loses; /* whether a final scan finds its block lost; a snapshot always does */
};

static void write_notes(struct trace_stream *stream, const struct made_process *made,
                        const struct trace_block *block)
{
	for (const char *letter = made->notes; letter && *letter; letter++) {
		struct trace_note crash = { NOTE_ERROR,
			                    .error = { .kind = ERROR_CRASH,
			                               .signal = 11,
			                               .moment = MOMENT_CRASH,
			                               .detected_stack = block->stack } };
		struct trace_note overflow = { NOTE_ERROR, .error = { .kind = ERROR_OVERFLOW,
			                                              .request = 1,
			                                              .address = block->address,
			                                              .size = 48,
			                                              .offset = 48,
			                                              .length = 1,
			                                              .moment = MOMENT_EXIT,
			                                              .stack = block->stack } };

		if (*letter == 'c' || *letter == 'o') {
			trace_stream_note(stream, 1, 0, *letter == 'c' ? &crash : &overflow);
			continue;
		}
		trace_stream_note(
			stream, 1, 0,
			&(struct trace_note){ NOTE_SCAN_BEGIN, .scan = { *letter == 's' } });
		if (made->loses || *letter == 's')
			trace_stream_note(
				stream, 1, 0,
				&(struct trace_note){ NOTE_LOST, .lost = { .request = 1 } });
		trace_stream_note(stream, 1, 0, &(struct trace_note){ .kind = NOTE_SCAN_END });
	}
}

/* Each process allocates one block of 48 bytes, and never frees it. */
static void write_process(struct trace_writer *writer, const struct made_process *made)
{
	const char *command[] = { made->executable, "two words" };
	struct trace_process process = { .pid = 7,
		                         .mode = made->mode,
		                         .executable = made->executable,
		                         .command = { command, 2, 2 },
		                         .ending = made->ending,
		                         .status = made->status };
	struct trace_stream *stream = trace_stream_begin(writer, &process);
	uint32_t module =
		trace_add_module(writer, &(struct trace_module){ .path = made->executable });
	bool is_new;
	uint32_t stack =
		trace_add_stack(writer, trace_add_frame(writer, module, 0x1234, &is_new), 0);
	struct trace_event event = { { 1, 0x1000, 48, .stack = stack },
		                     .thread = 1,
		                     .call_stack = stack };

	trace_stream_module(stream, module);
	trace_stream_events(stream, &event, 1);
	write_notes(stream, made, &event.block);
	if (made->gap)
		trace_stream_gap(stream, made->gap);
	trace_stream_end(stream, &process);
}

static void write_trace(const struct made_process *processes, size_t count)
{
	struct failure failure;
	struct trace_writer *writer = trace_writer_open("trace.bin", &failure);

	assert_non_null(writer);
	for (size_t i = 0; i < count; i++)
		write_process(writer, &processes[i]);
	assert_true(trace_writer_close(writer, &failure));
}

static void each_ending_has_its_verdict(void **state)
{
	static const struct {
		struct made_process process;
		int status;
		const char *kind; /* of the only finding */
	} cases[] = {
		{ { .ending = ENDING_EXIT, .notes = "S" }, 0, NULL },
		{ { .ending = ENDING_EXIT, .notes = "S", .loses = true }, 1, "leak" },
		{ { .ending = ENDING_EXIT, .notes = "sS" }, 0, NULL },
		{ { .ending = ENDING_EXIT, .notes = "Ss" }, 0, NULL },
		{ { .ending = ENDING_EXIT, .notes = "S", .gap = "Events were lost." }, 3, NULL },
		{ { .ending = ENDING_EXIT }, 3, "unfreed" },
		{ { .ending = ENDING_EXIT, .mode = MODE_IMPORTED }, 1, "unfreed" },
		{ { .ending = ENDING_SIGNAL, .status = 15, .notes = "S" }, 0, NULL },
		{ { .ending = ENDING_SIGNAL, .status = 9 }, 3, "unfreed" },
		{ { .ending = ENDING_SIGNAL, .status = 11, .notes = "c" }, 1, "crash" },
		{ { .ending = ENDING_EXEC }, 0, NULL },
		{ { .ending = ENDING_VANISHED }, 3, "unfreed" },
		{ { .ending = ENDING_OUTLIVED }, 3, "unfreed" },
		{ { .ending = ENDING_OUTLIVED, .notes = "s" }, 1, "leak" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct made_process process = cases[i].process;

		process.executable = "/opt/app";
		write_trace(&process, 1);
		struct json_object *report = json_from(cases[i].status, "heaptrace report --json");

		assert_int_equal(json_length(report, "/findings"), cases[i].kind != NULL);
		if (cases[i].kind)
			assert_string_equal(json_text(report, "/findings/0/kind"), cases[i].kind);
		assert_int_equal(json_number(report, "/summary/unfreed_bytes"), 48);
		run_expecting(cases[i].status, "heaptrace report");
	}
}

static void unknown_figures_are_null(void **state)
{
	(void)state;
	write_trace(&(struct made_process){ "/opt/app", .ending = ENDING_SIGNAL, .status = 9 }, 1);
	struct json_object *report = json_from(3, "heaptrace report --json");

	assert_null(json_at(report, "/summary/lost_bytes"));
	assert_null(json_at(report, "/findings/0/line"));
	assert_null(json_at(report, "/findings/0/offset"));
	assert_int_equal(json_number(report, "/processes/0/exit_status"), 137);
	assert_contains(json_text(report, "/incomplete/0"), "SIGTERM");
}

static void a_tolerated_crash_is_still_no_pass(void **state)
{
	(void)state;
	write_trace(&(struct made_process){ "/opt/app", .ending = ENDING_SIGNAL, .notes = "c" }, 1);
	assert_contains(run_expecting(3, "heaptrace report --fail-on=leak").out,
	                "before its leak scan");
}

static void helpers_are_listed_and_not_gated(void **state)
{
	static const struct made_process processes[] = {
		{ "/usr/bin/make", .ending = ENDING_EXIT, .notes = "S", .loses = true },
		{ "/bin/sleep", .ending = ENDING_VANISHED },
		{ "/usr/local/bin/app", .ending = ENDING_EXIT, .notes = "S" },
	};

	(void)state;
	write_trace(processes, 3);
	struct json_object *report = json_from(0, "heaptrace report --json");

	assert_string_equal(json_text(report, "/findings/0/kind"), "leak");
	assert_false(json_object_get_boolean(json_at(report, "/findings/0/gated")));
	assert_int_equal(json_number(report, "/summary/allocations"), 1);
	run_expecting(1, "heaptrace report --only='ma*'");
	run_expecting(3, "heaptrace report --only='/bin/*'");
	assert_contains(run_expecting(3, "heaptrace report --skip=app").out, "No process is gated");
	write_trace(processes, 1);
	run_expecting(1, "heaptrace report");
}

static void a_cut_trace_never_passes(void **state)
{
	(void)state;
	write_trace(&(struct made_process){ "/opt/app", .ending = ENDING_EXIT, .notes = "S" }, 1);
	run_expecting(3, "head -c -1 trace.bin >cut.bin; heaptrace report cut.bin");
	run_expecting(3, "heaptrace report --json cut.bin >cut.json");
	run_expecting(3, "heaptrace report trace.bin cut.json");
	run_expecting(3, "heaptrace diff cut.bin trace.bin");
}

static void late_damage_names_the_command_that_finds_it(void **state)
{
	(void)state;
	write_trace(&(struct made_process){ "/opt/app", .ending = ENDING_EXIT, .notes = "ooS" }, 1);
	const char *text = run_expecting(1, "heaptrace report").out;

	assert_contains(text, "FAIL: 2 heap errors\n");
	assert_contains(text, "byte 48 written past the end of a 48-byte block (2 times)");
	assert_contains(text, "app+0x1234");
	assert_contains(text, "heaptrace record --watch=1 -- /opt/app 'two words'\n");
	assert_contains(text, "build with -g");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_ending_has_its_verdict),
		scratch_test(unknown_figures_are_null),
		scratch_test(a_tolerated_crash_is_still_no_pass),
		scratch_test(helpers_are_listed_and_not_gated),
		scratch_test(a_cut_trace_never_passes),
		scratch_test(late_damage_names_the_command_that_finds_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
