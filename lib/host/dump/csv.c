/* RFC 4180, but with plain newlines. An unknown value is an empty field. */
#include "host/dump/dumper.h"

#include "host/dump/dump.h"
#include "host/util/text.h"

#include <inttypes.h>

static char *quoted(const char *text)
{
	if (!text)
		return xstrdup("");
	char *safe = text_for_terminal(text);
	char *field = xmalloc(2 * strlen(safe) + sizeof "\"'\"");
	char *out = field;

	*out++ = '"';
	/* A spreadsheet would run it as a formula. */
	if (*safe && strchr("=+-@", *safe))
		*out++ = '\'';
	for (const char *in = safe; *in; *out++ = *in++)
		if (*in == '"')
			*out++ = '"';
	memcpy(out, "\"", 2);
	free(safe);
	return field;
}

static char *format_location(const struct frame *frame)
{
	char *function = quoted(frame ? frame->function : NULL);
	char *file = quoted(frame ? frame->file : NULL);
	char *location =
		xasprintf(",%s,%s,%.0" PRIu32 ",", function, file, frame ? frame->line : 0);

	free(function);
	free(file);
	return location;
}

static void put_number(struct dumper *dumper, uint64_t value, bool is_known)
{
	put_text(dumper, ",");
	if (is_known)
		put_decimal(dumper, value, 0);
}

static void put_row(struct dumper *dumper, const struct row *row)
{
	char detail[ERROR_TEXT_SIZE];

	put_text(dumper, row->name);
	put_number(dumper, dumper->process_id, true);
	put_number(dumper, dumper->process->pid, true);
	put_number(dumper, row->event->thread, true);
	put_number(dumper, row->event->time_us, true);
	put_number(dumper, row->request, row->request);
	put_text(dumper, ",");
	put_text(dumper, row->call ? row->call : "");
	put_number(dumper, row->size, row->has_size);
	put_text(dumper, ",");
	if (row->address)
		put_address(dumper, row->address, 0);
	put_text(dumper, dumper_location(dumper, row->stack));
	row_detail(row, detail);
	if (unlikely(*detail)) {
		char *field = quoted(detail);

		put_text(dumper, field);
		free(field);
	}
	put_text(dumper, "\n");
}

const struct dump_format dump_as_csv = {
	"event,process,pid,thread,time_us,request,call,size,address,function,file,line,detail\n",
	format_location, put_row, NULL, NULL
};
