#include "host/trace/old_decoder.h"

/* The first byte of each entry in COLUMN_CALLS. Below OLD_FREE it has the call. */
enum {
	OLD_FREE = 0x10,
	OLD_RESIZED = 0x20,
	OLD_UNUSUAL = 0x40,
	OLD_TIME = 0x80,
	OLD_THREADS, /* from here on COLUMN_OLD_THREADS names each event's thread */
	OLD_NOTE
};

enum {
	OLD_LAST_FREED,
	OLD_NEXT_FRESH,
	OLD_UNALIGNED,
	OLD_FIRST_DISTANCE
};

static struct old_class *class_of(struct old_lane *lane, uint64_t size)
{
	return &lane->classes[class_of_granules(granules(size))];
}

static uint64_t get_address(struct position *at, struct old_lane *lane, uint64_t size)
{
	struct old_class *history = class_of(lane, size);
	uint64_t code = get_number(at, COLUMN_ADDRESSES);

	if (code == OLD_LAST_FREED)
		history->last_allocated = history->freed[history->top-- % OLD_RECENT_FREES];
	else if (code == OLD_NEXT_FRESH)
		history->last_allocated = lane->next_fresh;
	else if (code == OLD_UNALIGNED)
		history->last_allocated = get_number(at, COLUMN_RARE);
	else
		history->last_allocated += unzigzag(code - OLD_FIRST_DISTANCE) << 3;
	lane->next_fresh = history->last_allocated + 16 * granules(size);
	return history->last_allocated;
}

static bool get_allocation(struct event_input *input, struct old_lane *lane, unsigned op,
                           struct trace_event *event)
{
	struct position *at = &input->position;
	uint64_t alignment_log2 = op & OLD_UNUSUAL ? get_number(at, COLUMN_RARE) : 0;

	lane->last.allocated += op & OLD_UNUSUAL ? unzigzag(get_number(at, COLUMN_RARE)) : 1;
	event->alignment_log2 = (uint8_t)alignment_log2;
	event->block = (struct trace_block){ .request = lane->last.allocated,
		                             .size = get_number(at, COLUMN_CALLS),
		                             .stack = event->call_stack,
		                             .call = event->call,
		                             .born_ms = at->time_ms };
	event->block.address = get_address(at, lane, event->block.size);
	return alignment_log2 <= TRACE_MAX_ALIGNMENT_LOG2 && add_block(input, &event->block);
}

static bool get_event(struct old_decoder *decoder, struct event_input *input, unsigned op,
                      struct trace_event *event)
{
	struct position *at = &input->position;
	struct old_lane *lane = &decoder->lanes[at->thread % LANE_COUNT];
	uint64_t stack = get_number(at, COLUMN_CALLS);

	*event = (struct trace_event){ .time_us = at->time_us,
		                       .thread = at->thread,
		                       .call_stack = (uint32_t)stack,
		                       .kind = op & OLD_FREE ? EVENT_FREE : EVENT_ALLOC,
		                       .call = op % OLD_FREE,
		                       .resized = op & OLD_RESIZED };
	if (stack >= input->stack_count)
		return false;
	if (!(op & OLD_FREE))
		return get_allocation(input, lane, op, event);
	if (!take_block(input, &lane->last, get_number(at, COLUMN_FREED), &event->block))
		return false;
	struct old_class *history = class_of(lane, event->block.size);

	history->freed[++history->top % OLD_RECENT_FREES] = event->block.address;
	return true;
}

static bool get_setting(struct old_decoder *decoder, struct event_input *input, unsigned op)
{
	if (op == OLD_TIME)
		get_time(&input->position);
	decoder->names_each_thread |= op == OLD_THREADS;
	return op <= OLD_THREADS && is_within_rare(input, &input->position);
}

bool old_decoder_read_batch(struct old_decoder *decoder, struct event_input *input)
{
	struct position *at = &input->position;
	struct trace_event *event = input->events;
	bool is_resizing = false;
	bool sound = true;
	unsigned op = 0;

	while (sound && op != OLD_NOTE && batch_goes_on(input, at, event, is_resizing)) {
		op = *at->in[COLUMN_CALLS]++;
		if (op >= OLD_TIME && op != OLD_NOTE) {
			sound = get_setting(decoder, input, op);
			continue;
		}
		unsigned shape = op & (OLD_FREE | OLD_RESIZED);

		if (decoder->names_each_thread)
			at->thread = (uint32_t)get_number(at, COLUMN_OLD_THREADS);
		sound = is_resizing == (shape == OLD_RESIZED) &&
		        (op == OLD_NOTE ? get_note(input, at, event++)
		                        : get_event(decoder, input, op, event++));
		is_resizing = shape == (OLD_FREE | OLD_RESIZED);
	}
	input->event_count = (size_t)(event - input->events);
	return sound && !is_resizing;
}
