#include "host/record/drain.h"

#include "host/record/errors.h"
#include "host/record/messages.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	/* Far above any real program; a number beyond it comes from a stray write into the ring. */
	MAX_NUMBER = 1 << 28,
	PREFETCH_DISTANCE = 64,
	MAP_DISTANCE = 16
};

struct waiting {
	uint64_t stamp;
	struct source *source;
};

static ALWAYS_INLINE const struct log_entry *entry_at(const struct source *source,
                                                      uint32_t position)
{
	return &source->ring->entries[position % RING_ENTRIES];
}

static void flush_batch(struct recorder *recorder, struct process *process)
{
	if (recorder->batch_count)
		trace_stream_events(process->stream, recorder->batch, recorder->batch_count);
	recorder->batch_count = 0;
}

void drain_note(struct recorder *recorder, struct process *process, const struct source *source,
                const struct trace_note *note)
{
	flush_batch(recorder, process);
	trace_stream_note(process->stream, source ? source->thread : 1, recorder->time_us, note);
}

static ALWAYS_INLINE void add_event(struct recorder *recorder, const struct process *process,
                                    const struct source *source, const struct log_entry *entry,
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
                                   const struct source *source, const struct log_entry *entry)
{
	struct trace_note note = { .kind = NOTE_FOREIGN_FREE,
		                   .foreign_free = {
					   LOG_VALUE(entry->what),
					   numbering_get(&process->stacks, entry_stack(entry)) } };

	drain_note(recorder, process, source, &note);
}

static COLD void take_bad_free(struct recorder *recorder, struct process *process,
                               const struct source *source, const struct log_entry *entry,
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
                                    struct source *source, const struct log_entry *entry,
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

/* The address is given out while we think it live: a realloc that has yet to log has freed it. */
static COLD void free_unseen(struct recorder *recorder, struct process *process,
                             const struct source *source, const struct mapped_block *block,
                             uint64_t start)
{
	struct log_entry entry = log_entry(LOG_TAG(LOG_FREE, CALL_REALLOC, 0), start, 0, 0, 0);

	for (size_t i = 0; i < process->sources.count; i++) {
		struct source *other = &process->sources.items[i];

		if (other->resizing == start) {
			other->resizing = 0;
			other->resize_was_freed = true;
			source = other;
		}
	}
	if (!block->request)
		return;
	/* The first half of this thread's own realloc can no longer lead straight to its second. */
	if (recorder->batch_count && recorder->batch[recorder->batch_count - 1].kind == EVENT_FREE)
		recorder->batch[recorder->batch_count - 1].resized = false;
	add_event(recorder, process, source, &entry,
	          address_map_size(&process->blocks, block, start), block->request, false);
}

static ALWAYS_INLINE void take_allocation(struct recorder *recorder, struct process *process,
                                          const struct source *source,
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
			free_unseen(recorder, process, source, block,
			            address_map_start(map, block, address));
			resized &= !block->request;
		}
		address_map_set(map, block, address, size, request,
		                numbering_get(&process->stacks, entry_stack(entry)),
		                entry_call(entry), entry->what & LOG_IS_ROOT);
	}
	add_event(recorder, process, source, entry, size, request, resized);
}

void numbering_set(struct numbering *numbering, uint64_t number, uint32_t id)
{
	if (number >= MAX_NUMBER)
		return;
	while (numbering->ids.count <= number)
		array_push(&numbering->ids, 0);
	numbering->ids.items[number] = id;
}

static void take_frame(struct recorder *recorder, struct process *process,
                       const struct log_entry *entry)
{
	uint32_t number = entry_stack(entry);
	struct module *module =
		number < process->modules.count ? process->modules.items[number] : NULL;

	numbering_set(&process->frames, LOG_VALUE(entry->request),
	              code_frame(recorder->code, module, LOG_VALUE(entry->size)));
}

static void take_message(struct recorder *recorder, struct process *process, struct source *source,
                         const struct log_entry *entry)
{
	size_t size = MIN(LOG_VALUE(entry->size), (size_t)MAX_MESSAGE_BYTES);

	for (size_t done = 0; done < size && source->tail != source->head; done += sizeof *entry)
		memcpy(recorder->message + done, entry_at(source, source->tail++), sizeof *entry);
	recorder->message[size] = '\0';
	flush_batch(recorder, process);
	messages_take(
		recorder, process, source,
		&(struct message){ entry_stack(entry), entry->stamp, recorder->message, size });
}

static NOINLINE void take_other(struct recorder *recorder, struct process *process,
                                struct source *source, const struct log_entry *entry)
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
		              code_stack(recorder->code, numbering_get(&process->frames, size),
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
		drain_note(recorder, process, source,
		           &(struct trace_note){ NOTE_LOST, .lost = { request, size } });
	} else if (kind == LOG_LINK && takes_events(process)) {
		drain_note(recorder, process, source,
		           &(struct trace_note){ NOTE_LINK, .link = { request, size } });
	}
}

/* Takes the source's entries up to `last_stamp`. */
static ALWAYS_INLINE void take_run(struct recorder *recorder, struct process *process,
                                   struct source *source, uint64_t last_stamp, bool is_debug)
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
			flush_batch(recorder, process);
	} while (source->tail != source->head &&
	         entry_at(source, source->tail)->stamp <= last_stamp);
}

static ALWAYS_INLINE void sift_down(struct waiting *heap, size_t count, size_t at)
{
	struct waiting moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].stamp < heap[child].stamp;
		if (moving.stamp <= heap[child].stamp)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static uint64_t next_stamp(const struct source *source)
{
	return source->tail == source->head ? UINT64_MAX : entry_at(source, source->tail)->stamp;
}

static void merge(struct recorder *recorder, struct process *process, struct waiting *heap,
                  size_t count, uint64_t limit)
{
	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (heap[0].stamp < limit) {
		struct source *source = heap[0].source;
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

/* Returns how many entries were read. */
static size_t give_room(const struct source *source)
{
	struct ring *ring = source->ring;
	uint32_t taken = source->tail - atomic_exchange(&ring->tail, source->tail);

	if (taken && atomic_exchange(&ring->writer_waits, false))
		kernel_wake(&ring->tail);
	return taken;
}

size_t drain_process(struct recorder *recorder, struct process *process, uint64_t limit)
{
	struct waiting *heap = NULL;
	size_t count = 0;
	size_t taken = 0;

	for (size_t i = 0; i < process->sources.count; i++) {
		struct source *source = &process->sources.items[i];

		source->head = source->ring->head;
		if (source->head - source->tail > RING_ENTRIES) {
			source->tail = source->head;
			process->lost_events = true;
		}
		if (source->head == source->tail)
			continue;
		if (!heap)
			heap = xmalloc(process->sources.count * sizeof *heap);
		heap[count++] = (struct waiting){ next_stamp(source), source };
	}
	if (!count)
		return 0;
	/* After the heads: a loss is marked before anything can depend on it. */
	for (size_t i = 0; i < process->sources.count; i++)
		process->lost_events |= process->sources.items[i].ring->events_lost;
	merge(recorder, process, heap, count, limit);
	flush_batch(recorder, process);
	for (size_t i = 0; i < count; i++)
		taken += give_room(heap[i].source);
	free(heap);
	return taken;
}
