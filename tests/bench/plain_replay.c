/* The yardstick for replay: decodes a trace's calls into an array, then times a bare loop on it. */
#include "host/trace/reader.h"
#include "host/util/id_map.h"

#include <malloc.h>
#include <stdio.h>
#include <time.h>

enum operation {
	DO_MALLOC,
	DO_CALLOC,
	DO_MEMALIGN,
	DO_REALLOC,
	DO_REALLOC_OF_NULL,
	DO_FREE
};

struct call {
	uint64_t size;
	uint32_t slot;
	uint8_t operation, alignment_log2;
};

/* Slots are reused, so that the loop's table of pointers is no larger than the live set. */
struct script {
	ARRAY(struct call) calls;
	ARRAY(uint32_t) spare_slots;
	struct id_map slot_of_request;
	uint32_t slot_count;
};

static enum operation operation_of(const struct trace_event *allocation)
{
	if (allocation->resized)
		return DO_REALLOC;
	if (allocation->alignment_log2)
		return DO_MEMALIGN;
	if (allocation->call == CALL_REALLOC)
		return DO_REALLOC_OF_NULL;
	return allocation->call == CALL_CALLOC ? DO_CALLOC : DO_MALLOC;
}

static void add_event(struct script *script, const struct trace_event *event)
{
	uint64_t slot;

	if (event->kind == EVENT_ALLOC) {
		/* A realloc gets back the slot that its free has just left. */
		slot = script->spare_slots.count
		               ? script->spare_slots.items[--script->spare_slots.count]
		               : script->slot_count++;
		*id_map_slot(&script->slot_of_request, event->block.request) = slot;
		array_push(&script->calls,
		           (struct call){ event->block.size, (uint32_t)slot, operation_of(event),
		                          event->alignment_log2 });
	} else if (event->kind == EVENT_FREE &&
	           id_map_take(&script->slot_of_request, event->block.request, &slot)) {
		array_push(&script->spare_slots, (uint32_t)slot);
		if (!event->resized)
			array_push(&script->calls, (struct call){ 0, (uint32_t)slot, DO_FREE, 0 });
	}
}

static void add_process(struct script *script, struct trace *trace, uint32_t process)
{
	struct trace_cursor *cursor = trace_cursor_open(trace, process);
	struct trace_batch batch;

	while (trace_cursor_next(cursor, &batch))
		for (size_t i = 0; i < batch.count; i++)
			add_event(script, &batch.events[i]);
	trace_cursor_close(cursor);
}

/* Called directly, realloc of NULL would be compiled as malloc. */
static void *(*volatile real_realloc)(void *block, size_t size) = realloc;

static void play(const struct call *call, size_t count, void **slots)
{
	for (; count; count--, call++) {
		void **slot = &slots[call->slot];

		switch (call->operation) {
		case DO_MALLOC:
			*slot = malloc(call->size);
			break;
		case DO_CALLOC:
			*slot = calloc(1, call->size);
			break;
		case DO_MEMALIGN:
			*slot = memalign((size_t)1 << call->alignment_log2, call->size);
			break;
		case DO_REALLOC:
			*slot = realloc(*slot, call->size);
			break;
		case DO_REALLOC_OF_NULL:
			*slot = real_realloc(NULL, call->size);
			break;
		default:
			free(*slot);
		}
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static struct script script;
	struct failure failure = { "usage: plain_replay TRACE" };
	struct trace *trace = argc == 2 ? trace_open(argv[1], &failure) : NULL;

	if (!trace) {
		fprintf(stderr, "%s\n", failure.message);
		return 2;
	}
	for (uint32_t process = 1; process < trace_catalog(trace)->processes.count; process++)
		add_process(&script, trace, process);
	void **slots = xcalloc(script.slot_count, sizeof *slots);
	double start = now();

	play(script.calls.items, script.calls.count, slots);
	printf("{\"operations\": %zu, \"seconds\": %.9f}\n", script.calls.count, now() - start);
	free(slots);
	trace_close(trace);
	return 0;
}
