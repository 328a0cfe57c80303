/* The profile as pprof reads it: a message of its profile.proto, compressed with gzip. */
#include "host/analysis/window.h"
#include "host/report/formats.h"
#include "host/stacks/frame_text.h"
#include "host/stacks/readable_name.h"
#include "host/util/protobuf.h"
#include "host/util/text_map.h"

#include <zlib.h>

/* The numbers of the fields, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,

	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,

	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_INLINE_FRAMES = 10,

	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYMBOL = 3,
	FUNCTION_FILE = 4
};

enum {
	BATCH_BYTES = 64 << 10,
	GZIP_WINDOW_BITS = MAX_WBITS + 16
};

/* The first four are those of Go's and tcmalloc's heap profiles. */
static const struct {
	const char *name, *unit;
} sample_types[STACK_FIGURES] = {
	[FIGURE_ALLOCATIONS] = { "alloc_objects", "count" },
	[FIGURE_ALLOCATED_BYTES] = { "alloc_space", "bytes" },
	[FIGURE_LIVE_BLOCKS] = { "inuse_objects", "count" },
	[FIGURE_LIVE_BYTES] = { "inuse_space", "bytes" },
	[FIGURE_PEAK_BYTES] = { "peak_space", "bytes" },
};

/* Fields may come in any order, so each string, function and location is written at its first use.
 */
struct pprof {
	FILE *out;
	z_stream gzip;
	protobuf profile, sample, list;
	struct text_map strings;
	struct id_map mappings, functions;
	ARRAY(bool) has_location; /* by its ID */
};

static void compress_fields(struct pprof *pprof, int flush)
{
	uint8_t packed[BUFSIZ];

	pprof->gzip.next_in = pprof->profile.items;
	pprof->gzip.avail_in = (uInt)pprof->profile.count;
	do {
		pprof->gzip.next_out = packed;
		pprof->gzip.avail_out = sizeof packed;
		deflate(&pprof->gzip, flush);
		fwrite(packed, 1, sizeof packed - pprof->gzip.avail_out, pprof->out);
	} while (!pprof->gzip.avail_out);
	pprof->profile.count = 0;
}

/* NULL counts as empty. */
static uint64_t string_index(struct pprof *pprof, const char *text)
{
	if (!text)
		text = "";
	uint32_t *number = text_map_slot(&pprof->strings, text);

	if (!*number) {
		*number = (uint32_t)pprof->strings.count;
		protobuf_put_bytes(&pprof->profile, PROFILE_STRING, text, strlen(text));
	}
	return *number - 1;
}

static void put_entry(struct pprof *pprof, unsigned field, protobuf *entry)
{
	protobuf_put_part(&pprof->profile, field, entry);
	array_free(entry);
}

/* It claims to have all names, or pprof would look for the module's file. */
static uint64_t mapping_id(struct pprof *pprof, const char *module)
{
	uint64_t file = string_index(pprof, module);
	uint64_t *id = id_map_slot(&pprof->mappings, file + 1);
	protobuf mapping = { 0 };

	if (*id)
		return *id;
	*id = pprof->mappings.count;
	protobuf_put_number(&mapping, MAPPING_ID, *id);
	protobuf_put_number(&mapping, MAPPING_FILE, file);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		protobuf_put_number(&mapping, field, true);
	put_entry(pprof, PROFILE_MAPPING, &mapping);
	return *id;
}

static uint64_t function_id(struct pprof *pprof, const struct frame *frame)
{
	char *label = frame->function ? readable_name(frame->function) : frame_label(frame);
	uint64_t name = string_index(pprof, label);
	uint64_t symbol = frame->symbol ? string_index(pprof, frame->symbol) : name;
	uint64_t file = string_index(pprof, frame->path);
	uint64_t *id = id_map_slot(&pprof->functions, (symbol + 1) << 32 | file);
	protobuf function = { 0 };

	free(label);
	if (*id)
		return *id;
	*id = pprof->functions.count;
	protobuf_put_number(&function, FUNCTION_ID, *id);
	protobuf_put_number(&function, FUNCTION_NAME, name);
	protobuf_put_number(&function, FUNCTION_SYMBOL, symbol);
	protobuf_put_number(&function, FUNCTION_FILE, file);
	put_entry(pprof, PROFILE_FUNCTION, &function);
	return *id;
}

/* pprof leaves out a sample that has no location. */
static const struct frame no_stack = { .function = "(no stack)" };

static uint64_t location_id(struct pprof *pprof, const struct frame *frame)
{
	uint64_t id = frame == &no_stack ? 1 : (uint64_t)frame->index + 2;
	protobuf location = { 0 };
	protobuf line = { 0 };

	while (pprof->has_location.count <= id)
		array_push(&pprof->has_location, false);
	if (pprof->has_location.items[id])
		return id;
	pprof->has_location.items[id] = true;
	protobuf_put_number(&line, LINE_FUNCTION, function_id(pprof, frame));
	protobuf_put_number(&line, LINE_NUMBER, frame->line);
	protobuf_put_number(&location, LOCATION_ID, id);
	protobuf_put_number(&location, LOCATION_MAPPING, mapping_id(pprof, frame->module));
	protobuf_put_part(&location, LOCATION_LINE, &line);
	put_entry(pprof, PROFILE_LOCATION, &location);
	array_free(&line);
	return id;
}

static void put_sample(struct pprof *pprof, const struct stack_figures *sample)
{
	if (!sample->stack)
		protobuf_put_varint(&pprof->list, location_id(pprof, &no_stack));
	for (const struct stack *stack = sample->stack; stack; stack = stack->caller)
		protobuf_put_varint(&pprof->list, location_id(pprof, stack->frame));
	protobuf_put_part(&pprof->sample, SAMPLE_LOCATIONS, &pprof->list);
	for (size_t i = 0; i < STACK_FIGURES; i++)
		protobuf_put_varint(&pprof->list, sample->figures[i]);
	protobuf_put_part(&pprof->sample, SAMPLE_VALUES, &pprof->list);
	protobuf_put_part(&pprof->profile, PROFILE_SAMPLE, &pprof->sample);
	if (pprof->profile.count >= BATCH_BYTES)
		compress_fields(pprof, Z_NO_FLUSH);
}

/* With a window, what is in use is what that holds. pprof adds up the samples of one stack. */
static void put_samples(struct pprof *pprof, const struct result *result)
{
	const struct time_window *window = result->window;

	for (size_t i = 0; i < result->profile.stacks.count; i++) {
		struct stack_figures sample = result->profile.stacks.items[i];

		if (window)
			sample.figures[FIGURE_LIVE_BLOCKS] = sample.figures[FIGURE_LIVE_BYTES] = 0;
		put_sample(pprof, &sample);
	}
	for (size_t i = 0; window && i < window->groups.count; i++) {
		const struct window_group *group = &window->groups.items[i];
		struct stack_figures sample = { .stack = group->stack };

		sample.figures[FIGURE_LIVE_BLOCKS] = group->figures.live.count;
		sample.figures[FIGURE_LIVE_BYTES] = group->figures.live.bytes;
		put_sample(pprof, &sample);
	}
}

static void put_head(struct pprof *pprof, const struct result *result)
{
	const struct profile *profile = &result->profile;
	bool has_live = result->window || profile->totals[MEASURE_LIVE];

	string_index(pprof, "");
	for (size_t i = 0; i < STACK_FIGURES; i++) {
		protobuf type = { 0 };

		protobuf_put_number(&type, VALUE_TYPE_NAME,
		                    string_index(pprof, sample_types[i].name));
		protobuf_put_number(&type, VALUE_TYPE_UNIT,
		                    string_index(pprof, sample_types[i].unit));
		put_entry(pprof, PROFILE_SAMPLE_TYPE, &type);
	}
	protobuf_put_number(
		&pprof->profile, PROFILE_DEFAULT_SAMPLE_TYPE,
		string_index(pprof,
	                     sample_types[has_live ? FIGURE_LIVE_BYTES : FIGURE_PEAK_BYTES].name));
	/* pprof takes the first mapping for the program's. */
	if (result->processes.count)
		mapping_id(pprof, result->processes.items[0].command[0]);
}

void write_pprof(FILE *out, const struct result *result, const struct report_style *style)
{
	struct pprof pprof = { .out = out };

	(void)style;
	if (deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		xmalloc_failed(BATCH_BYTES);
	put_head(&pprof, result);
	put_samples(&pprof, result);
	compress_fields(&pprof, Z_FINISH);
	deflateEnd(&pprof.gzip);
	array_free(&pprof.profile);
	array_free(&pprof.sample);
	array_free(&pprof.list);
	array_free(&pprof.has_location);
	text_map_free(&pprof.strings);
	id_map_free(&pprof.mappings);
	id_map_free(&pprof.functions);
}
