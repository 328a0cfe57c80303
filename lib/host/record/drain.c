#include "host/record/drain.h"

#include "host/record/errors.h"
#include "host/record/messages.h"
#include "host/trace/event_run.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	PREFETCH_DISTANCE = 64,
	MAP_DISTANCE = 16,
	/* In place of the map's spacing, for debug mode, whose frees name their blocks. */
	NO_MAP = 0
};

struct merge_item {
	uint64_t stamp;
	struct ring_reader *source;
};

static ALWAYS_INLINE const struct log_entry *entry_at(const struct ring_reader *source,
                                                      uint32_t position)
{
	return &source->ring->entries[position & source->mask];
}

static COLD void note_foreign_free(struct recorder *recorder, struct process *process,
                                   const struct ring_reader *source, const struct log_entry *entry)
{
	struct trace_note note = { .kind = NOTE_FOREIGN_FREE,
		                   .foreign_free = {
					   LOG_VALUE(entry->what),
					   numbering_get(&process->stacks, entry_stack(entry)) } };

	recorder_note(recorder, process, source, &note);
}

static COLD void take_bad_free(struct recorder *recorder, struct process *process,
                               const struct ring_reader *source, const struct log_entry *entry,
                               struct mapped_block *block)
{
	uint64_t address = LOG_VALUE(entry->what);
	bool is_its_block = mapped_start(block, address) == address;

	/*
	 * Other allocators have entry points that we do not see, and may have reused the address.
	 */
	if (!is_its_block || block->is_live || !block->request ||
	    !process->begin.uses_glibc_malloc) {
		block->is_live &= !is_its_block;
		note_foreign_free(recorder, process, source, entry);
		return;
	}
	struct heap_error error = { .kind = ERROR_DOUBLE_FREE,
		                    .request = block->request,
		                    .address = address,
		                    .size = address_map_size(&process->blocks, block, address),
		                    .stack = block->stack,
		                    .region = REGION_HEAP,
		                    .allocated_by = block->call,
		                    .released_by = entry_call(entry) };

	errors_take(recorder, process, source, &error);
}

/*
 * An address is allocated again while our map has it live. Another thread's realloc has freed it
 * and has yet to log that, so the free is written now and skipped when it arrives.
 */
static COLD void free_for_pending_realloc(struct recorder *recorder, struct process *process,
                                          const struct ring_reader *source, uint64_t address)
{
	struct mapped_block *block = address_map_at(&process->blocks, address);
	uint64_t start = mapped_start(block, address);

	for (size_t i = 0; i < process->sources.count; i++) {
		struct ring_reader *other = &process->sources.items[i];

		if (other->resizing == start) {
			other->resizing = 0;
			other->resize_was_freed = true;
			source = other;
		}
	}
	block->is_live = false;
	if (block->request)
		trace_stream_events(
			process->stream,
			&(struct trace_event){
				{ block->request, start,
		                  .size = address_map_size(&process->blocks, block, start) },
				recorder->time_us,
				source->thread,
				.kind = EVENT_FREE,
				.call = CALL_REALLOC },
			1);
}

/* A free that is no event. If it is half of a realloc, the other half then stands alone. */
static COLD void take_odd_free(struct recorder *recorder, struct process *process,
                               struct ring_reader *source, const struct log_entry *entry)
{
	bool resized = entry->what & LOG_IS_RESIZED;

	if (process->info.mode == MODE_DEBUG)
		note_foreign_free(recorder, process, source, entry);
	else if (!resized || !source->resize_was_freed)
		take_bad_free(recorder, process, source, entry,
		              address_map_at(&process->blocks, LOG_VALUE(entry->what)));
	if (resized) {
		source->resizing = 0;
		source->resize_was_freed = false;
	}
}

/* Why take_call() has left an entry. */
enum obstacle {
	NO_OBSTACLE,
	OTHER_ENTRY,
	ODD_FREE,
	ADDRESS_IS_LIVE,
	SECOND_ADDRESS_IS_LIVE
};

/* `mapped` is the address's entry, if `is_mapped`. */
static ALWAYS_INLINE void put_allocation(struct event_run *run, struct process *process,
                                         const struct log_entry *entry, struct mapped_block *mapped,
                                         bool is_mapped, bool resized)
{
	struct trace_event event = { { LOG_VALUE(entry->request), LOG_VALUE(entry->what),
		                       .size = LOG_VALUE(entry->size) },
		                     .call_stack =
		                             numbering_get(&process->stacks, entry_stack(entry)),
		                     .call = entry_call(entry),
		                     .alignment_log2 = entry_alignment_log2(entry),
		                     .resized = resized };

	if (is_mapped)
		address_map_set(&process->blocks, mapped, event.block.address, event.block.size,
		                event.block.request, event.call_stack, event.call,
		                entry->what & LOG_IS_ROOT);
	event_run_allocation(run, &event);
}

static ALWAYS_INLINE void put_free(struct event_run *run, struct process *process,
                                   const struct log_entry *entry, struct mapped_block *mapped,
                                   bool is_mapped, bool resized)
{
	struct trace_event event = { .block.address = LOG_VALUE(entry->what),
		                     .call = entry_call(entry),
		                     .resized = resized };

	if (is_mapped) {
		event.block.request = mapped->request;
		event.block.size = address_map_size(&process->blocks, mapped, event.block.address);
		mapped->is_live = false;
	} else {
		event.block.request = LOG_VALUE(entry->request);
		event.block.size = LOG_VALUE(entry->size);
		event.call_stack = numbering_get(&process->stacks, entry_stack(entry));
	}
	event_run_free(run, &event);
}

static ALWAYS_INLINE struct mapped_block *
mapped_at(struct process *process, const struct log_entry *entry, unsigned spacing_log2)
{
	uint64_t address = LOG_VALUE(entry->what);

	return spacing_log2 == NO_MAP
	               ? NULL
	               : region_entry(region_at(&process->blocks, address, spacing_log2), address,
	                              spacing_log2);
}

static ALWAYS_INLINE bool frees_known_block(const struct process *process,
                                            const struct log_entry *entry,
                                            const struct mapped_block *mapped, bool is_mapped)
{
	uint64_t address = LOG_VALUE(entry->what);

	if (!is_mapped)
		return LOG_VALUE(entry->request) > process->begin.inherited_requests;
	return mapped->is_live && mapped->request && mapped->start_byte == (uint8_t)address;
}

/* Takes the allocation, free or realloc at `*next` in the source's ring, and steps past it. */
static ALWAYS_INLINE enum obstacle take_call(struct event_run *run, struct process *process,
                                             struct ring_reader *source,
                                             const struct log_entry **next, unsigned spacing_log2)
{
	const struct log_entry *first = *next;
	struct log_entry entry = *first;
	bool is_mapped = spacing_log2 != NO_MAP;

	if (unlikely(entry_kind(&entry) > LOG_FREE))
		return OTHER_ENTRY;
	struct mapped_block *mapped = mapped_at(process, &entry, spacing_log2);

	if (entry_kind(&entry) == LOG_ALLOC) {
		if (is_mapped && unlikely(mapped->is_live))
			return ADDRESS_IS_LIVE;
		put_allocation(run, process, &entry, mapped, is_mapped, false);
	} else if (unlikely(!frees_known_block(process, &entry, mapped, is_mapped))) {
		return ODD_FREE;
	} else if (likely(!(entry.what & LOG_IS_RESIZED))) {
		put_free(run, process, &entry, mapped, is_mapped, false);
	} else {
		uint32_t position =
			source->tail + (uint32_t)(first - entry_at(source, source->tail));
		struct log_entry second = *entry_at(source, position + 1);

		if (unlikely(source->resize_was_freed || position + 1 == source->head))
			return ODD_FREE;
		struct mapped_block *second_mapped = mapped_at(process, &second, spacing_log2);

		if (is_mapped && unlikely(second_mapped != mapped && second_mapped->is_live))
			return SECOND_ADDRESS_IS_LIVE;
		source->resizing = 0;
		put_free(run, process, &entry, mapped, is_mapped, true);
		put_allocation(run, process, &second, second_mapped, is_mapped, true);
		++*next;
	}
	++*next;
	return NO_OBSTACLE;
}

static void take_frame(struct recorder *recorder, struct process *process,
                       const struct log_entry *entry)
{
	uint32_t number = entry_stack(entry);
	struct module *module =
		number < process->modules.count ? process->modules.items[number] : NULL;

	numbering_set(&process->frames, LOG_VALUE(entry->request),
	              modules_add_frame(recorder->module_table, module, LOG_VALUE(entry->size)));
}

/* A block that was inherited at fork is not in this process's events, and so is left out. */
static void take_lost(struct recorder *recorder, struct process *process,
                      const struct ring_reader *source, const struct log_entry *entry)
{
	struct trace_block block = { LOG_VALUE(entry->request), LOG_VALUE(entry->what),
		                     LOG_VALUE(entry->size),
		                     numbering_get(&process->stacks, entry_stack(entry)),
		                     .call = entry_call(entry) };
	bool indirect = entry->what & LOG_IS_INDIRECT;
	bool is_known = block.address;

	if (process->info.mode == MODE_RELEASE) {
		const struct mapped_block *mapped = address_map_at(&process->blocks, block.address);

		is_known = mapped->is_live && mapped->request == block.request;
		block.size =
			is_known ? address_map_size(&process->blocks, mapped, block.address) : 0;
		block.stack = mapped->stack;
		block.call = mapped->call;
	} else if (block.request <= process->begin.inherited_requests) {
		return;
	}
	if (is_known)
		trace_stream_lost(process->stream, source->thread, recorder->time_us, &block,
		                  indirect);
	else
		recorder_note(
			recorder, process, source,
			&(struct trace_note){ NOTE_LOST, .lost = { block.request, indirect } });
}

static void take_message(struct recorder *recorder, struct process *process,
                         struct ring_reader *source, const struct log_entry *entry)
{
	size_t size = MIN(LOG_VALUE(entry->size), (size_t)MAX_MESSAGE_BYTES);

	for (size_t done = 0; done < size && source->tail != source->head; done += sizeof *entry)
		memcpy(recorder->message + done, entry_at(source, source->tail++), sizeof *entry);
	recorder->message[size] = '\0';
	messages_take(
		recorder, process, source,
		&(struct message){ entry_stack(entry), entry->stamp, recorder->message, size });
}

static NOINLINE void take_other(struct recorder *recorder, struct process *process,
                                struct ring_reader *source, const struct log_entry *entry)
{
	uint64_t address = LOG_VALUE(entry->what);
	uint64_t size = LOG_VALUE(entry->size);
	uint64_t request = LOG_VALUE(entry->request);
	enum log_kind kind = entry_kind(entry);
	struct mapped_block *block;

	if (kind == LOG_MESSAGE) {
		take_message(recorder, process, source, entry);
	} else if (kind == LOG_STACK) {
		numbering_set(&process->stacks, entry_stack(entry),
		              modules_add_stack(recorder->module_table,
		                                numbering_get(&process->frames, size),
		                                numbering_get(&process->stacks, address)));
	} else if (kind == LOG_FRAME) {
		take_frame(recorder, process, entry);
	} else if (kind == LOG_RESIZING) {
		source->resizing = address;
		source->resize_was_freed = false;
	} else if (kind == LOG_ROOT) {
		if ((block = address_map_find_holder(&process->blocks, address)))
			block->is_root = true;
	} else if (kind == LOG_LOST && takes_events(process)) {
		take_lost(recorder, process, source, entry);
	} else if (kind == LOG_LINK && takes_events(process)) {
		recorder_note(recorder, process, source,
		              &(struct trace_note){ NOTE_LINK, .link = { request, size } });
	}
}

static void clear_obstacle(struct recorder *recorder, struct process *process,
                           struct ring_reader *source, enum obstacle obstacle)
{
	if (obstacle == ODD_FREE) {
		take_odd_free(recorder, process, source, entry_at(source, source->tail++));
	} else if (obstacle != OTHER_ENTRY) {
		uint32_t position = source->tail + (obstacle == SECOND_ADDRESS_IS_LIVE);

		free_for_pending_realloc(recorder, process, source,
		                         LOG_VALUE(entry_at(source, position)->what));
	} else {
		take_other(recorder, process, source, entry_at(source, source->tail++));
	}
}

static ALWAYS_INLINE void sift_down(struct merge_item *heap, size_t count, size_t at)
{
	struct merge_item moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].stamp < heap[child].stamp;
		if (moving.stamp <= heap[child].stamp)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static uint64_t next_stamp(const struct ring_reader *source)
{
	return source->tail == source->head ? UINT64_MAX : entry_at(source, source->tail)->stamp;
}

/* Merges calls into one run, up to an obstacle, which is then first in the heap's first source. */
static ALWAYS_INLINE enum obstacle merge_run(const struct recorder *recorder,
                                             struct process *process, struct merge_item *heap,
                                             size_t count, uint64_t limit, unsigned spacing_log2)
{
	struct event_run run = trace_stream_begin_run(process->stream, recorder->time_us);
	enum obstacle obstacle = NO_OBSTACLE;

	/* It has that value already, and now the compiler knows. */
	run.end.slots_ascend = spacing_log2 == NO_MAP;

	for (int room = RUN_EVENTS; room > 0 && heap[0].stamp < limit;) {
		struct ring_reader *source = heap[0].source;
		const struct log_entry *first = entry_at(source, source->tail);
		const struct log_entry *entry = first;
		uint32_t before_wrap = source->mask + 1 - (source->tail & source->mask);
		const struct log_entry *end =
			first + MIN(MIN(source->head - source->tail, before_wrap), (uint32_t)room);
		uint64_t last_stamp = limit - 1;

		for (size_t i = 1; i < MIN(count, (size_t)3); i++)
			last_stamp = MIN(last_stamp, heap[i].stamp);
		event_run_thread(&run, source->thread);
		do {
			__builtin_prefetch((const char *)entry + PREFETCH_DISTANCE * sizeof *entry);
			if (spacing_log2 != NO_MAP)
				region_prefetch(&process->blocks, entry[MAP_DISTANCE].what,
				                spacing_log2);
			obstacle = take_call(&run, process, source, &entry, spacing_log2);
		} while (!obstacle && entry < end && entry->stamp <= last_stamp);
		room -= (int)(entry - first);
		source->tail += (uint32_t)(entry - first);
		if (obstacle)
			break;
		heap[0].stamp = next_stamp(source);
		sift_down(heap, count, 0);
	}
	trace_stream_end_run(process->stream, run);
	return obstacle;
}

static NOINLINE enum obstacle merge_calls(const struct recorder *recorder, struct process *process,
                                          struct merge_item *heap, size_t count, uint64_t limit)
{
	if (process->info.mode == MODE_DEBUG)
		return merge_run(recorder, process, heap, count, limit, NO_MAP);
	if (process->blocks.spacing_log2 == GLIBC_SPACING_LOG2)
		return merge_run(recorder, process, heap, count, limit, GLIBC_SPACING_LOG2);
	return merge_run(recorder, process, heap, count, limit, ANY_SPACING_LOG2);
}

/* Lets the writing thread reuse the entries that were read. Returns how many there were. */
static size_t release_entries(const struct ring_reader *source)
{
	struct ring *ring = source->ring;
	uint32_t taken = source->tail - atomic_exchange(&ring->tail, source->tail);

	if (taken && atomic_exchange(&ring->writer_waits, false))
		kernel_wake(&ring->tail);
	return taken;
}

static bool is_own_obstacle(const struct ring_reader *source, enum obstacle obstacle)
{
	return obstacle != ODD_FREE && entry_kind(entry_at(source, source->tail)) != LOG_MESSAGE;
}

/* Counts only the entries that it has released already. */
static struct drained merge(struct recorder *recorder, struct process *process,
                            struct merge_item *heap, size_t count, uint64_t limit,
                            bool takes_only_own)
{
	size_t released = 0;

	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (heap[0].stamp < limit) {
		const struct ring_reader *first = heap[0].source;
		enum obstacle obstacle = OTHER_ENTRY;

		/* A thread that waits for room can go on while we read the other half. */
		if (first->tail - first->ring->tail > first->mask / 2)
			released += release_entries(first);
		if (takes_events(process) && entry_kind(entry_at(first, first->tail)) <= LOG_FREE)
			obstacle = merge_calls(recorder, process, heap, count, limit);
		if (!obstacle)
			continue;
		if (takes_only_own && !is_own_obstacle(heap[0].source, obstacle))
			return (struct drained){ released, true };
		clear_obstacle(recorder, process, heap[0].source, obstacle);
		heap[0].stamp = next_stamp(heap[0].source);
		sift_down(heap, count, 0);
	}
	return (struct drained){ released, false };
}

/*
 * An entry whose stamp is older than itself may depend on one that reached another ring just after
 * we had read that ring's head. So nothing later than such a latecomer is taken in this round.
 */
static uint64_t before_latecomers(const struct process *process, uint64_t limit)
{
	for (size_t i = 0; process->sources.count > 1 && i < process->sources.count; i++) {
		const struct ring_reader *source = &process->sources.items[i];
		const struct ring *ring = source->ring;

		if (ring->head != source->head) {
			uint64_t stamp =
				ring->entries[source->head & ring->mask % RING_ENTRIES].stamp;

			limit = stamp < limit ? stamp + 1 : limit;
		}
	}
	return limit;
}

static struct drained drain(struct recorder *recorder, struct process *process, uint64_t limit,
                            bool takes_only_own)
{
	struct merge_item *heap = NULL;
	size_t count = 0;

	for (size_t i = 0; i < process->sources.count; i++) {
		struct ring_reader *source = &process->sources.items[i];
		source->head = source->ring->head;
		if (source->head == source->tail)
			continue;
		source->mask = source->ring->mask % RING_ENTRIES;
		if (source->head - source->tail > source->mask + 1) {
			source->tail = source->head;
			process->lost_events = true;
			continue;
		}
		if (!heap)
			heap = xmalloc(process->sources.count * sizeof *heap);
		heap[count++] = (struct merge_item){ next_stamp(source), source };
	}
	if (!count)
		return (struct drained){ 0 };
	/*
	 * Read after the heads. A thread sets this flag before it logs anything more, so no entry
	 * taken below can refer to a lost one unnoticed.
	 */
	for (size_t i = 0; i < process->sources.count; i++)
		process->lost_events |= process->sources.items[i].ring->events_lost;
	struct drained drained = merge(recorder, process, heap, count,
	                               before_latecomers(process, limit), takes_only_own);

	for (size_t i = 0; i < count; i++)
		drained.count += release_entries(heap[i].source);
	free(heap);
	return drained;
}

size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit)
{
	return drain(recorder, process, limit, false).count;
}

struct drained drain_own_entries(struct recorder *recorder, struct process *process, uint64_t limit)
{
	return drain(recorder, process, limit, true);
}

size_t drain_backlog(const struct process *process)
{
	size_t backlog = 0;

	for (size_t i = 0; i < process->sources.count; i++)
		backlog += process->sources.items[i].ring->head - process->sources.items[i].tail;
	return backlog;
}
