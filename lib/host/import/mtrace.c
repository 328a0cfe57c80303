/* glibc's mtrace(3) logs: "@ FILE:(SYMBOL+OFFSET)[ADDRESS] + POINTER SIZE", and the like. */
#include "host/import/format.h"

struct mtrace {
	bool is_resizing; /* between '<' and '>' */
	struct import_call old;
};

struct record {
	char *caller; /* what follows '@' up to the last ']', or NULL */
	char *caller_end;
	char sign;
	struct import_call call;
};

static uint64_t take_pointer(struct fields *fields)
{
	return take_word(fields, "(nil)") ? 0 : take_number(fields, 16);
}

static bool split(char *line, struct record *record)
{
	*record = (struct record){ 0 };
	if (*line == '@') {
		record->caller = skip_blanks(line + 1);
		record->caller_end = strrchr(line, ']');
		if (!record->caller_end)
			return false;
		line = skip_blanks(record->caller_end + 1);
	}
	record->sign = *line;
	if (!*line || !strchr("+-<>!", *line) || !is_blank(line[1]))
		return false;
	struct fields fields = { skip_blanks(line + 1), false };

	record->call.address = take_pointer(&fields);
	if (record->sign != '-' && record->sign != '<')
		record->call.size = take_number(&fields, 16);
	return fields_are_used_up(&fields);
}

/* Cuts "(SYMBOL+OFFSET)" off the end of `text`, which ends at `end`; gives the symbol or NULL. */
static char *cut_symbol(char *text, const char *end)
{
	char *open = end > text && end[-1] == ')' ? strrchr(text, '(') : NULL;

	if (!open)
		return NULL;
	*open++ = '\0';
	open[strcspn(open, "+-)")] = '\0';
	return *open ? open : NULL;
}

/* The file's name is not quoted and can hold anything, so this works from the right. */
static uint32_t new_stack(struct importer *importer, char *caller)
{
	char *bracket = strrchr(caller, '[');
	struct fields fields = { bracket ? bracket + 1 : caller, !bracket };
	uint64_t address = take_number(&fields, 16);

	if (!bracket || !fields_are_used_up(&fields))
		return 0;
	*bracket = '\0';
	const char *symbol = cut_symbol(caller, bracket);
	size_t length = strlen(caller);

	if (length && caller[length - 1] == ':')
		caller[length - 1] = '\0';
	uint32_t module = *caller ? import_module(&importer->catalog, caller, NULL) : 0;
	uint32_t frame = import_return_address(&importer->catalog, module, address, symbol);

	return trace_add_stack(importer->catalog.writer, frame, 0);
}

static bool set_stack(struct importer *importer, struct record *record)
{
	*record->caller_end = '\0';
	uint32_t *stack = text_map_slot(&importer->catalog.ids, record->caller);

	if (!*stack)
		*stack = new_stack(importer, record->caller);
	record->call.stack = *stack;
	return *stack != 0;
}

static bool is_marker(char *line)
{
	struct fields fields = { skip_blanks(line + 1), false };

	return *line == '=' && (take_word(&fields, "Start") || take_word(&fields, "End"));
}

static bool apply(struct importer *importer, struct mtrace *mtrace, struct record *record)
{
	struct import_process *process = &importer->process;
	struct import_call *call = &record->call;

	if (mtrace->is_resizing != (record->sign == '>'))
		return importer_expected(importer, "a '<' line and a '>' line together");
	mtrace->is_resizing = record->sign == '<';
	call->call = record->sign == '+' ? CALL_MALLOC : CALL_REALLOC;
	if (record->sign == '<') {
		mtrace->old = *call;
	} else if (record->sign == '-') {
		call->call = CALL_FREE;
		if (call->address)
			import_release(process, call);
	} else if (record->sign == '!' || !call->address) {
		import_failed(process, call);
	} else if (!importer_check_size(importer, call->size)) {
		return false;
	} else if (record->sign == '>' && mtrace->old.address) {
		import_resize(process, &mtrace->old, call);
	} else {
		import_allocate(process, call);
	}
	return true;
}

static bool parse(struct importer *importer, void *state, char *line)
{
	struct record record;

	if (is_marker(line))
		return true;
	if (!split(line, &record) || (record.caller && !set_stack(importer, &record)))
		return importer_expected(importer, "an mtrace record, such as '@ ./app:[0x1189] + "
		                                   "0x4052a0 0x20' or '- 0x4052a0'");
	return apply(importer, state, &record);
}

static bool recognises(char *line)
{
	struct record record;

	return is_marker(line) || split(line, &record) || strncmp(line, "@ ", 2) == 0;
}

static bool is_whole(struct importer *importer, void *state, char *line)
{
	struct record record;

	(void)state;
	return is_marker(line) || (split(line, &record) && record.sign == '-' &&
	                           import_is_live(&importer->process, record.call.address));
}

static void finish(struct importer *importer, void *state)
{
	if (((struct mtrace *)state)->is_resizing)
		importer_cut(importer, "The log stops in the middle of a realloc and was imported "
		                       "up to there; record it again.");
}

const struct import_format mtrace_format = { "mtrace",   sizeof(struct mtrace),
	                                     recognises, parse,
	                                     is_whole,   finish };
