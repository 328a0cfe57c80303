#include "host/record/drain.h"

#include "host/record/errors.h"
#include "host/record/messages.h"
#include "shared/base/invariant.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	PREFETCH_DISTANCE = 64,
	MAP_DISTANCE = 16
};

struct merge_item {
	uint64_t stamp;
	struct ring_reader *source;
};

static ALWAYS_INLINE const struct log_entry *entry_at(const struct ring_reader *source,
                                                      uint32_t position)
{
	return &source->ring->entries[position % RING_ENTRIES];
}

static ALWAYS_INLINE void add_event(struct recorder *recorder, const struct process *process,
                                    const struct ring_reader *source, const struct log_entry *entry,
                                    uint64_t size, uint64_t request, bool resized)
{
	struct trace_event *event = &recorder->batch[recorder->batch_count++];

	event->block.request = request;
	event->block.address = LOG_VALUE(entry->what);
	event->block.size = size;
	event->time_us = recorder->time_us;
	event->thread = source->thread;
	event->call_stack = numbering_get(&process->stacks, entry_stack(entry));
	event->kind = entry_kind(entry) == LOG_FREE ? EVENT_FREE : EVENT_ALLOC;
	event->call = entry_call(entry);
	event->alignment_log2 = entry_alignment_log2(entry);
	event->resized = resized;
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
	bool is_its_block = address_map_start(&process->blocks, block, address) == address;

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

/* Whether it became an event. */
static ALWAYS_INLINE bool take_free(struct recorder *recorder, struct process *process,
                                    struct ring_reader *source, const struct log_entry *entry,
                                    bool is_debug)
{
	bool resized = entry->what & LOG_IS_RESIZED;

	if (is_debug) {
		if (unlikely(LOG_VALUE(entry->request) <= process->begin.inherited_requests)) {
			note_foreign_free(recorder, process, source, entry);
			return false;
		}
		add_event(recorder, process, source, entry, LOG_VALUE(entry->size),
		          LOG_VALUE(entry->request), resized);
		return true;
	}
	if (unlikely(resized)) {
		source->resizing = 0;
		if (source->resize_was_freed)
			return source->resize_was_freed = false;
	}
	uint64_t address = LOG_VALUE(entry->what);
	struct mapped_block *block = address_map_at(&process->blocks, address);
	uint64_t request = block->request;

	if (unlikely(!block->is_live || !request ||
	             address_map_start(&process->blocks, block, address) != address)) {
		take_bad_free(recorder, process, source, entry, block);
		return false;
	}
	block->is_live = false;
	add_event(recorder, process, source, entry,
	          address_map_size(&process->blocks, block, address), request, resized);
	return true;
}

/*
 * An address is allocated again while our map has it live. Another thread's realloc has freed it
 * and has yet to log that, so the free is written now and skipped when it arrives.
 */
static COLD void free_for_pending_realloc(struct recorder *recorder, struct process *process,
                                          const struct ring_reader *source,
                                          const struct mapped_block *block, uint64_t start)
{
	struct log_entry entry = log_entry(LOG_TAG(LOG_FREE, CALL_REALLOC, 0), start, 0, 0, 0);

	for (size_t i = 0; i < process->sources.count; i++) {
		struct ring_reader *other = &process->sources.items[i];

		if (other->resizing == start) {
			other->resizing = 0;
			other->resize_was_freed = true;
			source = other;
		}
	}
	if (!block->request)
		return;
	/*
	 * The free written here may come between the two halves of this thread's own realloc, which
	 * then become a separate free and allocation.
	 */
	if (recorder->batch_count && recorder->batch[recorder->batch_count - 1].kind == EVENT_FREE)
		recorder->batch[recorder->batch_count - 1].resized = false;
	add_event(recorder, process, source, &entry,
	          address_map_size(&process->blocks, block, start), block->request, false);
}

static ALWAYS_INLINE void take_allocation(struct recorder *recorder, struct process *process,
                                          const struct ring_reader *source,
                                          const struct log_entry *entry, bool resized,
                                          bool is_debug)
{
	uint64_t size = LOG_VALUE(entry->size);
	uint64_t request = LOG_VALUE(entry->request);

	if (!is_debug) {
		struct address_map *map = &process->blocks;
		uint64_t address = LOG_VALUE(entry->what);
		struct mapped_block *block = address_map_at(map, address);

		if (unlikely(block->is_live)) {
			free_for_pending_realloc(recorder, process, source, block,
			                         address_map_start(map, block, address));
			resized &= !block->request;
		}
		address_map_set(map, block, address, size, request,
		                numbering_get(&process->stacks, entry_stack(entry)),
		                entry_call(entry), entry->what & LOG_IS_ROOT);
	}
	add_event(recorder, process, source, entry, size, request, resized);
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

static void take_message(struct recorder *recorder, struct process *process,
                         struct ring_reader *source, const struct log_entry *entry)
{
	size_t size = MIN(LOG_VALUE(entry->size), (size_t)MAX_MESSAGE_BYTES);

	for (size_t done = 0; done < size && source->tail != source->head; done += sizeof *entry)
		memcpy(recorder->message + done, entry_at(source, source->tail++), sizeof *entry);
	recorder->message[size] = '\0';
	recorder_write_batch(recorder, process);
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
		recorder_note(recorder, process, source,
		              &(struct trace_note){ NOTE_LOST, .lost = { request, size } });
	} else if (kind == LOG_LINK && takes_events(process)) {
		recorder_note(recorder, process, source,
		              &(struct trace_note){ NOTE_LINK, .link = { request, size } });
	}
}

/* Takes the source's entries up to `last_stamp`. */
static ALWAYS_INLINE void take_run(struct recorder *recorder, struct process *process,
                                   struct ring_reader *source, uint64_t last_stamp, bool is_debug)
{
	do {
		struct log_entry entry = *entry_at(source, source->tail++);
		enum log_kind kind = entry_kind(&entry);

		__builtin_prefetch(entry_at(source, source->tail + PREFETCH_DISTANCE));
		if (!is_debug && source->head - source->tail > MAP_DISTANCE)
			address_map_prefetch(
				&process->blocks,
				LOG_VALUE(entry_at(source, source->tail + MAP_DISTANCE)->what));
		if (unlikely(kind > LOG_FREE || !takes_events(process))) {
			take_other(recorder, process, source, entry_at(source, source->tail - 1));
			return;
		}
		bool resized = false;

		if (kind == LOG_FREE) {
			resized = take_free(recorder, process, source, &entry, is_debug);
			if (unlikely(entry.what & LOG_IS_RESIZED) && source->tail != source->head) {
				entry = *entry_at(source, source->tail++);
				kind = LOG_ALLOC;
			}
		}
		if (kind == LOG_ALLOC)
			take_allocation(recorder, process, source, &entry, resized, is_debug);
		if (unlikely(recorder->batch_count >= BATCH_EVENTS - 2))
			recorder_write_batch(recorder, process);
	} while (source->tail != source->head &&
	         entry_at(source, source->tail)->stamp <= last_stamp);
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

static void merge(struct recorder *recorder, struct process *process, struct merge_item *heap,
                  size_t count, uint64_t limit)
{
	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (heap[0].stamp < limit) {
		struct ring_reader *source = heap[0].source;
		uint64_t last_stamp = limit - 1;

		for (size_t i = 1; i < MIN(count, (size_t)3); i++)
			last_stamp = MIN(last_stamp, heap[i].stamp);
		if (process->info.mode == MODE_DEBUG)
			take_run(recorder, process, source, last_stamp, true);
		else
			take_run(recorder, process, source, last_stamp, false);
		heap[0].stamp = next_stamp(source);
		sift_down(heap, count, 0);
	}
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

size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit)
{
	struct merge_item *heap = NULL;
	size_t count = 0;
	size_t taken = 0;

	invariant(!recorder->batch_count);
	for (size_t i = 0; i < process->sources.count; i++) {
		struct ring_reader *source = &process->sources.items[i];
		source->head = source->ring->head;
		if (source->head - source->tail > RING_ENTRIES) {
			source->tail = source->head;
			process->lost_events = true;
		}
		if (source->head == source->tail)
			continue;
		if (!heap)
			heap = xmalloc(process->sources.count * sizeof *heap);
		heap[count++] = (struct merge_item){ next_stamp(source), source };
	}
	if (!count)
		return 0;
	/*
	 * Read after the heads. A thread sets this flag before it logs anything more, so no entry
	 * taken below can refer to a lost one unnoticed.
	 */
	for (size_t i = 0; i < process->sources.count; i++)
		process->lost_events |= process->sources.items[i].ring->events_lost;
	merge(recorder, process, heap, count, limit);
	recorder_write_batch(recorder, process);
	for (size_t i = 0; i < count; i++)
		taken += release_entries(heap[i].source);
	free(heap);
	return taken;
}
