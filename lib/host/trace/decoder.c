#include "host/trace/decoder.h"

#include "host/trace/predictions.h"

enum {
	NO_ODD_FREE = 2 * CALL_COUNT
};

/* All that changes within a batch. */
struct reading {
	struct position at;
	struct event_input *input;
	struct predictions *known;
	struct lane *lane;
	bool slots_ascend;
	bool is_resizing;       /* the last event was a realloc's free */
	uint8_t alignment_log2; /* of the next allocation */
	uint8_t odd_free;       /* as OP_ODD_FREE has it */
};

void decoder_free(struct decoder *decoder)
{
	if (decoder->known)
		predictions_free(decoder->known);
	free(decoder->known);
}

bool decoder_begin_chunk(struct decoder *decoder, struct event_input *input)
{
	const uint8_t **calls = &input->position.in[COLUMN_CALLS];
	uint8_t start = *calls < input->chunk.end[COLUMN_CALLS] ? *(*calls)++ : 0;

	if (start != START_REUSING && start != START_ASCENDING)
		return start == START_CONTINUED && decoder->known;
	decoder_free(decoder);
	*decoder = (struct decoder){ xcalloc(1, sizeof *decoder->known), start == START_ASCENDING };
	return true;
}

static ALWAYS_INLINE uint64_t get_split(struct position *at, enum column column)
{
	uint8_t first = *at->in[column]++;

	return varint_join(first, &at->in[COLUMN_TAILS]);
}

static ALWAYS_INLINE uint32_t get_stack(struct reading *reading, bool is_other)
{
	uint32_t last = reading->lane->last_stack;
	struct stack_history *history = stack_history_of(reading->known, last);

	if (is_other)
		history->next_stack =
			last + (uint32_t)unzigzag(get_number(&reading->at, COLUMN_CALLS));
	return reading->lane->last_stack = history->next_stack;
}

static ALWAYS_INLINE void get_shape(struct reading *reading, enum shape_code code,
                                    struct trace_block *block)
{
	struct stack_history *history = stack_history_of(reading->known, block->stack);

	block->call =
		(code == SHAPE_OTHER_CALL ? *reading->at.in[COLUMN_CALLS]++ : history->shape) %
		CALL_COUNT;
	block->size = code == SHAPE_SAME ? history->shape >> SHAPE_CALL_BITS
	                                 : get_number(&reading->at, COLUMN_CALLS);
	history->shape = (uint32_t)shape_of(block->size, block->call);
}

static ALWAYS_INLINE bool get_address(struct reading *reading, enum address_code code,
                                      struct trace_block *block)
{
	struct lane *lane = reading->lane;
	struct class_history *history = class_history_of(lane, block->size, reading->slots_ascend);
	uint64_t number = code >= ADDRESS_REUSED ? get_split(&reading->at, COLUMN_ADDRESSES) : 0;

	if (code == ADDRESS_EXPECTED && reading->slots_ascend) {
		block->address = history->last_placed + history->last_step;
	} else if (code == ADDRESS_FRESH) {
		block->address = lane->next_fresh;
	} else if (code == ADDRESS_DISTANT) {
		block->address = number ? history->last_placed + (unzigzag(number - 1)
		                                                  << address_unit_log2(block->size))
		                        : get_number(&reading->at, COLUMN_RARE);
	} else if (number >= SEARCHED_FREES) {
		lane->last_reused = decode_reused(reading->known, lane, number - SEARCHED_FREES);
		block->address = reading->known->ring[lane->last_reused];
	} else {
		if (unlikely(number >= freed_count(history)))
			return false;
		block->address = take_freed_address(history, number);
		return true;
	}
	remember_placed(lane, history, block, reading->slots_ascend);
	return true;
}

static ALWAYS_INLINE bool get_allocation(struct reading *reading, unsigned op,
                                         struct trace_event *event)
{
	uint32_t stack = get_stack(reading, op & OP_OTHER_STACK);
	struct trace_block block = { .request = ++reading->lane->last.allocated,
		                     .stack = stack,
		                     .born_ms = reading->at.time_ms };

	get_shape(reading, op >> OP_SHAPE_SHIFT, &block);
	if (unlikely(stack >= reading->input->stack_count ||
	             !get_address(reading, op & OP_ADDRESS_MASK, &block)))
		return false;
	event->block = block;
	event->call_stack = stack;
	event->kind = EVENT_ALLOC;
	event->call = block.call;
	event->alignment_log2 = reading->alignment_log2;
	event->resized = reading->is_resizing;
	reading->alignment_log2 = 0;
	reading->is_resizing = false;
	return add_block(reading->input, &block);
}

static ALWAYS_INLINE bool get_free(struct reading *reading, unsigned op, struct trace_event *event)
{
	enum free_stack_code stack = op >> OP_STACK_SHIFT;
	unsigned call = op >> OP_CALL_SHIFT & OP_CALL_MASK;
	uint64_t number = op & OP_FAR_FREE;

	if (number == OP_FAR_FREE)
		number += get_split(&reading->at, COLUMN_FREED);
	event->call_stack = stack == FREE_WITHOUT_STACK
	                            ? 0
	                            : get_stack(reading, stack == FREE_WITH_OTHER_STACK);
	if (unlikely(reading->is_resizing || event->call_stack >= reading->input->stack_count ||
	             !take_block(reading->input, &reading->lane->last, number, &event->block)))
		return false;
	event->kind = EVENT_FREE;
	event->call = (uint8_t)(call == OP_CALL_RESIZES ? CALL_REALLOC : CALL_FREE + call);
	event->alignment_log2 = 0;
	reading->is_resizing = call == OP_CALL_RESIZES;
	if (unlikely(reading->odd_free != NO_ODD_FREE)) {
		event->call = reading->odd_free / 2;
		reading->is_resizing = reading->odd_free % 2;
		reading->odd_free = NO_ODD_FREE;
	}
	event->resized = reading->is_resizing;
	if (!reading->slots_ascend)
		remember_freed_address(reading->known, reading->lane, &event->block);
	return true;
}

static ALWAYS_INLINE bool skip_later_note(const struct event_input *input, struct position *at)
{
	uint64_t size = get_number(at, COLUMN_RARE);

	if (!is_within_rare(input, at) ||
	    size > (size_t)(input->chunk.end[COLUMN_RARE] - at->in[COLUMN_RARE]))
		return false;
	at->in[COLUMN_RARE] += size;
	return true;
}

static ALWAYS_INLINE bool get_setting(struct reading *reading, unsigned op)
{
	struct position *at = &reading->at;
	bool sound = true;

	if (op >= OP_LOW_THREAD || op == OP_THREAD) {
		at->thread = op == OP_THREAD ? (uint32_t)get_number(at, COLUMN_RARE)
		                             : op - OP_LOW_THREAD;
		reading->lane = lane_of(reading->known, at->thread);
	} else if (op == OP_UNUSUAL) {
		uint64_t alignment_log2 = get_number(at, COLUMN_RARE);

		reading->alignment_log2 = (uint8_t)alignment_log2;
		reading->lane->last.allocated += unzigzag(get_number(at, COLUMN_RARE));
		sound = alignment_log2 <= TRACE_MAX_ALIGNMENT_LOG2;
	} else if (op == OP_ODD_FREE) {
		reading->odd_free = get_number(at, COLUMN_RARE) % NO_ODD_FREE;
	} else if (op == OP_TIME) {
		get_time(at);
	} else {
		sound = op == OP_LATER_NOTE && skip_later_note(reading->input, at);
	}
	return sound && is_within_rare(reading->input, at);
}

bool decoder_read_batch(struct decoder *decoder, struct event_input *input)
{
	struct reading reading = {
		input->position,       input,
		decoder->known,        lane_of(decoder->known, input->position.thread),
		decoder->slots_ascend, .odd_free = NO_ODD_FREE
	};
	struct trace_event *event = input->events;

	while (batch_goes_on(input, &reading.at, event, reading.is_resizing)) {
		unsigned op = *reading.at.in[COLUMN_CALLS]++;

		if (unlikely(op == OP_NOTE)) {
			if (!get_note(input, &reading.at, event++))
				return false;
			break;
		}
		if (unlikely(op >= OP_TIME && op < OP_FIRST_FREE)) {
			if (!get_setting(&reading, op))
				return false;
			continue;
		}
		event->time_us = reading.at.time_us;
		event->thread = reading.at.thread;
		if (unlikely(!(op >= OP_FIRST_FREE ? get_free(&reading, op, event)
		                                   : get_allocation(&reading, op, event))))
			return false;
		event++;
	}
	input->position = reading.at;
	input->event_count = (size_t)(event - input->events);
	return !reading.is_resizing;
}
