/* CS:APP malloc lab traces: two or four numbers, then "a ID SIZE", "r ID SIZE" and "f ID". */
#include "host/import/format.h"

#include <inttypes.h>

struct rep {
	uint64_t header[4];
	size_t header_count;
	uint64_t done;
	uint64_t last_size;
	struct id_map requests; /* by ID + 1 */
};

struct record {
	char letter;
	bool is_null; /* "f -1" */
	bool has_size;
	uint64_t id, size;
};

static uint64_t promised(const struct rep *rep)
{
	return rep->header[rep->header_count == 4 ? 2 : 1];
}

static bool split(char *line, struct record *record)
{
	struct fields fields = { skip_blanks(line + 1), false };

	*record = (struct record){ .letter = (char)(*line | 0x20) };
	if (!strchr("arf", record->letter) || !is_blank(line[1]))
		return false;
	record->is_null = record->letter == 'f' && take_word(&fields, "-1");
	if (!record->is_null)
		record->id = take_number(&fields, 10);
	record->has_size = record->letter != 'f' && *fields.at;
	if (record->has_size)
		record->size = take_number(&fields, 10);
	return fields_are_used_up(&fields) && record->id < UINT64_MAX;
}

static bool parse_header(struct importer *importer, struct rep *rep, struct fields fields)
{
	while (*fields.at && !fields.failed && rep->header_count < COUNT_OF(rep->header))
		rep->header[rep->header_count++] = take_number(&fields, 10);
	return fields_are_used_up(&fields) ||
	       importer_expected(importer, "a header of two or four whole numbers");
}

static void apply(struct import_process *process, struct rep *rep, const struct record *record)
{
	struct import_call old = { .call = record->letter == 'f' ? CALL_FREE : CALL_REALLOC };
	struct import_call call = { .size = rep->last_size,
		                    .call = record->letter == 'a' ? CALL_MALLOC : CALL_REALLOC };
	bool resizes =
		id_map_take(&rep->requests, record->id + 1, &old.request) && record->letter == 'r';

	if (record->letter == 'f' || (resizes && !call.size)) {
		import_release(process, &old);
		return;
	}
	*id_map_slot(&rep->requests, record->id + 1) =
		resizes ? import_resize(process, &old, &call) : import_allocate(process, &call);
}

static bool parse(struct importer *importer, void *state, char *line)
{
	struct rep *rep = state;
	struct record record;

	if (!rep->done && digit_value(*line) < 10)
		return parse_header(importer, rep, (struct fields){ line, false });
	if (rep->header_count != 2 && rep->header_count != 4)
		return importer_expected(importer, "a header of two or four whole numbers first");
	/* The lab's drivers stop at the header's count, and reuse the last size where one is
	 * missing. */
	if (rep->done == promised(rep)) {
		importer->summary->ignored_lines++;
		return true;
	}
	if (!split(line, &record))
		return importer_expected(importer, "'a ID SIZE', 'r ID SIZE' or 'f ID'");
	if (!importer_check_size(importer, record.size))
		return false;
	if (record.has_size)
		rep->last_size = record.size;
	rep->done++;
	if (!record.is_null)
		apply(&importer->process, rep, &record);
	return true;
}

static bool recognises(char *line)
{
	return !line[strspn(line, "0123456789 \t")];
}

/* These files are often written by hand, and the header tells whether this line is the last. */
static bool is_whole(struct importer *importer, void *state, char *line)
{
	const struct rep *rep = state;
	struct record record;

	(void)importer;
	if (rep->header_count < 2 || rep->done + 1 != promised(rep))
		return rep->header_count >= 2 && rep->done >= promised(rep);
	if (!split(line, &record))
		return false;
	return record.has_size || record.is_null ||
	       (record.letter == 'f' && id_map_find(&rep->requests, record.id + 1));
}

static void finish(struct importer *importer, void *state)
{
	struct rep *rep = state;

	if (rep->header_count % 2)
		importer_cut(importer, "The log stops inside its header; copy it again.");
	else if (rep->done < promised(rep))
		importer_cut(importer,
		             "The log stops after %" PRIu64 " of the %" PRIu64
		             " operations that its header promises; copy it again, or correct the "
		             "header.",
		             rep->done, promised(rep));
	id_map_free(&rep->requests);
}

const struct import_format rep_format = { "rep", sizeof(struct rep), recognises,
	                                  parse, is_whole,           finish };
