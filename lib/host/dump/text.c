/* Columns for people, and for grep and awk: an unknown value is a dash. */
#include "host/dump/dumper.h"

#include "host/dump/dump.h"
#include "host/stacks/frame_text.h"
#include "host/trace/names.h"
#include "host/util/text.h"

static char *format_location(const struct frame *frame)
{
	if (!frame)
		return xstrdup(" -");
	char *location = frame_location(frame, frame->file);
	char *text = reconcat(location, " ", location, frame->function ? " " : NULL,
	                      frame->function, NULL);
	char *safe = text_for_terminal(text);

	free(text);
	return safe;
}

static void put_spaces(struct dumper *dumper, size_t count)
{
	static const char spaces[] = "                ";

	put_bytes(dumper, spaces, sizeof spaces - 1);
	dumper->text.count -= sizeof spaces - 1 - count;
}

static void put_word(struct dumper *dumper, const char *word, size_t width)
{
	size_t length = strlen(word);

	put_text(dumper, " ");
	put_bytes(dumper, word, length);
	put_spaces(dumper, length < width ? width - length : 0);
}

static void put_column(struct dumper *dumper, void (*put)(struct dumper *, uint64_t, size_t),
                       uint64_t value, bool is_known, size_t width)
{
	put_spaces(dumper, is_known ? 1 : width);
	if (is_known)
		put(dumper, value, width);
	else
		put_text(dumper, "-");
}

static void put_row(struct dumper *dumper, const struct row *row)
{
	char detail[ERROR_TEXT_SIZE];

	put_decimal(dumper, dumper->process->pid, 7);
	put_column(dumper, put_decimal, row->event->thread, true, 6);
	put_column(dumper, put_decimal, row->event->time_us, true, 10);
	put_word(dumper, row->name, 6);
	put_column(dumper, put_decimal, row->request, row->request, 8);
	put_word(dumper, row->call ? row->call : "-", 8);
	put_column(dumper, put_decimal, row->size, row->has_size, 8);
	put_column(dumper, put_address, row->address, row->address, 14);
	put_text(dumper, dumper_location(dumper, row->stack));
	row_detail(row, detail);
	if (unlikely(*detail)) {
		put_text(dumper, "  # ");
		put_text(dumper, detail);
	}
	put_text(dumper, "\n");
}

static void begin_process(struct dumper *dumper)
{
	const struct trace_process *process = dumper->process;

	put_text(dumper, "# process ");
	put_decimal(dumper, process->pid, 0);
	put_text(dumper, ", ");
	put_text(dumper, mode_name(process->mode));
	for (size_t i = 0; i < process->command.count; i++) {
		char *safe = text_for_terminal(process->command.items[i]);

		put_text(dumper, i ? " " : ": ");
		put_text(dumper, safe);
		free(safe);
	}
	put_text(dumper, "\n");
}

static void end_process(struct dumper *dumper)
{
	const struct trace_process *process = dumper->process;

	put_text(dumper, "# end: ");
	put_text(dumper, ending_names[process->ending]);
	if (process->ending == ENDING_EXIT || process->ending == ENDING_SIGNAL)
		put_column(dumper, put_decimal, (uint64_t)process->status, true, 0);
	put_text(dumper, "\n");
}

const struct dump_format dump_as_text = {
	"#   pid thread    time_us event   request call         size        address place\n",
	format_location, put_row, begin_process, end_process
};
