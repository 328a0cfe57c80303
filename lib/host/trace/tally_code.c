/* A tally is stored as items: a kind, and a fixed count of numbers. */
#include "host/trace/tally_code.h"

#include "host/trace/block_table.h"
#include "host/trace/reader_private.h"
#include "host/trace/varint.h"
#include "host/trace/writer_private.h"

enum item_kind {
	ITEM_NOW,
	ITEM_PEAK,
	ITEM_STACK,
	ITEM_SIZES,
	ITEM_LIFETIMES,
	ITEM_NEWEST,
	ITEM_CHAIN,
	ITEM_SAMPLE,
	ITEM_HELD, /* by a stack, in the last sample */
	ITEM_KINDS
};

enum {
	MAX_NUMBERS = 8,
	ITEM_MAX_SIZE = (1 + MAX_NUMBERS) * VARINT_MAX,
	TALLY_CHUNK_SIZE = 256 << 10
};

static const uint8_t number_counts[ITEM_KINDS] = {
	[ITEM_NOW] = 4,   [ITEM_PEAK] = 4,      [ITEM_STACK] = 8,
	[ITEM_SIZES] = 3, [ITEM_LIFETIMES] = 3, [ITEM_NEWEST] = 2,
	[ITEM_CHAIN] = 2, [ITEM_SAMPLE] = 4,    [ITEM_HELD] = 2
};

struct item {
	enum item_kind kind;
	uint64_t numbers[MAX_NUMBERS];
};

/* An item's first number is stored as a step from that of the last item of its kind. */
struct item_output {
	struct trace_writer *writer;
	uint32_t process;
	ARRAY(uint8_t) bytes;
	uint64_t last_first[ITEM_KINDS];
};

static void send_items(struct item_output *out)
{
	struct raw_chunk chunk = {
		.header = { .type = CHUNK_TALLY,
		            .process = out->process,
		            .columns = { { .raw = (uint32_t)out->bytes.count } } },
		.columns[0] = out->bytes.items,
		.memory = out->bytes.items
	};

	writer_add_chunk(out->writer, &chunk);
	*out = (struct item_output){ out->writer, .process = out->process };
}

static void put(struct item_output *out, struct item item)
{
	if (out->bytes.count >= TALLY_CHUNK_SIZE)
		send_items(out);
	array_reserve(&out->bytes, out->bytes.count + ITEM_MAX_SIZE);
	uint8_t *at = varint_put(out->bytes.items + out->bytes.count, item.kind);

	at = varint_put(at, zigzag(item.numbers[0] - out->last_first[item.kind]));
	out->last_first[item.kind] = item.numbers[0];
	for (size_t i = 1; i < number_counts[item.kind]; i++)
		at = varint_put(at, item.numbers[i]);
	out->bytes.count = (size_t)(at - out->bytes.items);
}

static void put_moment(struct item_output *out, enum item_kind kind, struct moment moment)
{
	put(out, (struct item){ kind,
	                        { moment.time_us, moment.events, moment.allocations,
	                          moment.live_bytes } });
}

static void put_buckets(struct item_output *out, enum item_kind kind, const struct bucket *buckets,
                        size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (buckets[i].count)
			put(out, (struct item){ kind, { i, buckets[i].count, buckets[i].bytes } });
}

static void put_stacks(struct item_output *out, const struct tally *tally)
{
	for (size_t i = 0; i < tally->used.count; i++) {
		const struct stack_tally *stack = &tally->stacks[tally->used.items[i]];

		put(out,
		    (struct item){ ITEM_STACK,
		                   { tally->used.items[i], stack->allocations,
		                     stack->allocated_bytes, stack->level.now,
		                     level_at_high(&stack->level, tally->peak_number),
		                     stack->temporary, stack->reallocs, stack->longest_chain } });
	}
}

static void put_live_blocks(struct item_output *out, struct tally *tally,
                            const struct block_table *blocks)
{
	const struct trace_block *block;

	tally_switch_thread(tally, tally->thread);
	for (size_t i = 0; i < tally->newest_by_thread.capacity; i++) {
		struct id_map_entry entry = tally->newest_by_thread.entries[i];

		if (entry.key && block_table_find(blocks, entry.value))
			put(out, (struct item){ ITEM_NEWEST, { entry.key - 1, entry.value } });
	}
	/* The blocks come nearly in order, which the map's entries do not. */
	for (size_t position = 0;
	     tally->chains.count && (block = block_table_next(blocks, &position));) {
		const uint64_t *chain = id_map_find(&tally->chains, block->request);

		if (chain)
			put(out, (struct item){ ITEM_CHAIN, { block->request, *chain } });
	}
}

void tally_write(struct tally *tally, const struct block_table *blocks, struct trace_writer *writer,
                 uint32_t process)
{
	struct item_output out = { writer, .process = process };

	put_moment(&out, ITEM_NOW, tally->now);
	put_moment(&out, ITEM_PEAK, tally->peak);
	put_stacks(&out, tally);
	put_buckets(&out, ITEM_SIZES, tally->sizes, SIZE_BUCKETS);
	put_buckets(&out, ITEM_LIFETIMES, tally->lifetimes, LIFETIME_BUCKETS);
	put_live_blocks(&out, tally, blocks);
	for (size_t i = 0; i < tally->samples.count; i++) {
		const struct tally_sample *sample = &tally->samples.items[i];

		put_moment(&out, ITEM_SAMPLE, sample->moment);
		for (size_t j = 0; j < sample->stacks.count; j++)
			put(&out, (struct item){ ITEM_HELD,
			                         { sample->stacks.items[j].stack,
			                           sample->stacks.items[j].bytes } });
	}
	send_items(&out);
}

static struct moment moment_in(const uint64_t *numbers)
{
	return (struct moment){ numbers[0], numbers[1], numbers[2], numbers[3] };
}

static bool take_stack(struct tally *tally, const uint64_t *numbers)
{
	if (numbers[0] >= tally->stack_count || !numbers[1] || numbers[1] > INT64_MAX ||
	    tally->stacks[numbers[0]].allocations)
		return false;
	array_push(&tally->used, (uint32_t)numbers[0]);
	tally->stacks[numbers[0]] =
		(struct stack_tally){ .allocations = numbers[1],
		                      .allocated_bytes = numbers[2],
		                      .level = { numbers[3], numbers[4], tally->peak_number },
		                      .temporary = numbers[5],
		                      .reallocs = numbers[6],
		                      .longest_chain = numbers[7] };
	return true;
}

static bool take_bucket(struct bucket *buckets, size_t count, const uint64_t *numbers)
{
	if (numbers[0] < count)
		buckets[numbers[0]] = (struct bucket){ numbers[1], numbers[2] };
	return numbers[0] < count;
}

static bool take_held(struct tally *tally, const uint64_t *numbers)
{
	if (!tally->samples.count || numbers[0] >= tally->stack_count ||
	    !tally->stacks[numbers[0]].allocations)
		return false;
	array_push(&tally->samples.items[tally->samples.count - 1].stacks,
	           (struct stack_bytes){ (uint32_t)numbers[0], numbers[1] });
	return true;
}

static bool take_item(struct tally *tally, const struct item *item)
{
	const uint64_t *numbers = item->numbers;

	switch (item->kind) {
	case ITEM_NOW:
		tally->now = moment_in(numbers);
		return true;
	case ITEM_PEAK:
		tally->peak = moment_in(numbers);
		return true;
	case ITEM_STACK:
		return take_stack(tally, numbers);
	case ITEM_SIZES:
		return take_bucket(tally->sizes, SIZE_BUCKETS, numbers);
	case ITEM_LIFETIMES:
		return take_bucket(tally->lifetimes, LIFETIME_BUCKETS, numbers);
	case ITEM_NEWEST:
		*id_map_slot(&tally->newest_by_thread, (uint64_t)(uint32_t)numbers[0] + 1) =
			numbers[1];
		return true;
	case ITEM_CHAIN:
		if (numbers[0])
			*id_map_slot(&tally->chains, numbers[0]) = numbers[1];
		return numbers[0];
	case ITEM_SAMPLE:
		array_push(&tally->samples, (struct tally_sample){ .moment = moment_in(numbers) });
		return tally->samples.count <= TALLY_MAX_SAMPLES;
	default:
		return take_held(tally, numbers);
	}
}

static bool take_items(struct tally *tally, const uint8_t *at, const uint8_t *end)
{
	uint64_t last_first[ITEM_KINDS] = { 0 };

	while (at < end) {
		uint64_t kind = varint_get(&at);

		if (kind >= ITEM_KINDS)
			return false;
		struct item item = { .kind = (enum item_kind)kind };

		item.numbers[0] = last_first[kind] += unzigzag(varint_get(&at));
		for (size_t i = 1; i < number_counts[kind]; i++)
			item.numbers[i] = varint_get(&at);
		if (at > end || !take_item(tally, &item))
			return false;
	}
	return true;
}

void tally_read(struct tally *tally, struct trace *trace, uint32_t process)
{
	struct chunk_buffer chunk = { 0 };

	for (size_t i = 0; reader_load(trace, process, PART_TALLY, i, ITEM_MAX_SIZE, &chunk); i++) {
		if (!take_items(tally, chunk.start[0], chunk.end[0])) {
			reader_mark_damage(trace, chunk.offset);
			break;
		}
	}
	chunk_buffer_free(&chunk);
}
