#include "guest/core/log.h"

#include "guest/core/recording.h"
#include "guest/core/stack_wipe.h"
#include "shared/system/fork_wipe.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <string.h>
#include <sys/param.h>

enum {
	LOOKS_PER_LAP = 8,
	ENTRIES_PER_CLAIM = 1024,
	/* Beyond a process's first rings, each begins small, and grows if it stays busy. */
	RINGS_OF_FULL_SIZE = 8,
	SMALL_RING_ENTRIES = 1024,
	LAPS_BEFORE_GROWTH = 8,
	GROWTH_FACTOR = 4,
	GROWTH_ENTRIES = 64 * RING_ENTRIES, /* for all of them */
	/* Threads may be many, and the kernel limits a process's mappings. */
	LOGS_PER_MAPPING = 256,
	LOG_SPACING = 4 * CACHE_LINE, /* with room for the entry that drop_entries() adds */
	/* Only to notice the recorder's death. A thousand threads may be waiting at once. */
	FIRST_WAIT_MICROSECONDS = 100000,
	LONGEST_WAIT_MICROSECONDS = 1600000
};

_Atomic bool log_has_threads;
_Alignas(CACHE_LINE) _Atomic(const struct log *) log_sole_writer;

static struct ring *first_ring;
static _Atomic uint32_t ring_count, grown_entries;
static void (*on_wiped)(void);

void log_start(void (*reopen)(void))
{
	on_wiped = reopen;
}

void log_set_threaded(bool is_threaded)
{
	log_has_threads = is_threaded && recording.session;
}

struct log *log_create(void)
{
	static char *next;
	static char *end;

	slow_lock();
	if (next == end && (next = end = pages_map(LOGS_PER_MAPPING * LOG_SPACING))) {
		end += LOGS_PER_MAPPING * LOG_SPACING;
		fork_wipe_add(next, (size_t)(end - next));
	}
	struct log *log = (struct log *)next;

	if (log)
		next += LOG_SPACING;
	slow_unlock();
	return log;
}

static void drop_entries(struct log *log)
{
	struct {
		struct log log;
		struct log_entry entry;
		_Atomic uint32_t head;
	} *page = (void *)log;

	*log = (struct log){ .entries = &page->entry,
		             .published = &page->head,
		             .room = UINT32_MAX,
		             .attachment = log->attachment,
		             .mapped_ring = log->mapped_ring };
}

bool log_recorder_listens(void)
{
	return !recording.session->closed && !glibc_mutex_owner_died(&recording.session->recorder);
}

static struct ring *claim_ring(struct session *session)
{
	for (uint32_t index = 0; index < MAX_RINGS; index++) {
		uint32_t owner = session->ring_owners[index];

		if (owner)
			continue;
		/* Mapped first: a claimed ring would make the recorder wait for us. */
		struct ring *ring = session_map_ring(session, index);

		if (!ring)
			return NULL;
		for (uint32_t used = session->rings_in_use;
		     used <= index &&
		     !atomic_compare_exchange_weak(&session->rings_in_use, &used, index + 1);)
			;
		if (atomic_compare_exchange_strong(&session->ring_owners[index], &owner,
		                                   recording.process)) {
			kernel_call(SYS_madvise, ring, sizeof *ring, MADV_DONTFORK);
			return ring;
		}
		kernel_call(SYS_munmap, ring, sizeof *ring);
	}
	return NULL;
}

void log_mark_loss(void)
{
	if (first_ring)
		first_ring->events_lost = true;
}

void log_open(struct log *log, bool is_first)
{
	bool wanted = recording.session && (is_first || first_ring) && log_recorder_listens();
	struct ring *ring = wanted ? claim_ring(recording.session) : NULL;

	if (is_first) {
		first_ring = ring;
		ring_count = grown_entries = 0;
	}
	log_sole_writer = NULL;
	if (ring) {
		ring->mask =
			(ring_count++ < RINGS_OF_FULL_SIZE ? RING_ENTRIES : SMALL_RING_ENTRIES) - 1;
		*log = (struct log){ ring->entries, &ring->head,
			             ring->mask,    .attachment = recording.attachments,
			             .ring = ring,  .mapped_ring = ring };
		return;
	}
	log->attachment = recording.attachments;
	drop_entries(log);
	if (wanted && is_first)
		recording.session->unlogged_processes++;
	else if (wanted)
		log_mark_loss();
}

void log_close(struct log *log)
{
	if (log->mapped_ring)
		kernel_call(SYS_munmap, log->mapped_ring, sizeof *log->mapped_ring);
	log->mapped_ring = NULL;
}

/* Waits until at most `count` entries are unread. */
static bool wait_for_recorder(struct log *log, uint32_t count)
{
	struct ring *ring = log->ring;

	for (long wait = FIRST_WAIT_MICROSECONDS;
	     ring && log->attachment == recording.attachments && log_recorder_listens();
	     wait = MIN(2 * wait, (long)LONGEST_WAIT_MICROSECONDS)) {
		uint32_t tail = ring->tail;

		if (log->head - tail <= count)
			return true;
		ring->writer_waits = true;
		session_ring_doorbell(recording.session);
		kernel_wait(&ring->tail, tail, wait);
	}
	drop_entries(log);
	return false;
}

static void grow_ring(struct log *log, uint32_t size)
{
	if (!wait_for_recorder(log, 0))
		return;
	grown_entries += size - (log->mask + 1);
	log->ring->mask = log->mask = size - 1;
	log->grown_at = log->head;
}

static NOINLINE void make_room(struct log *log, uint32_t count)
{
	if (!log->entries)
		on_wiped();
	uint32_t size = log->mask + 1;
	bool is_half_full = log->ring && log->head - log->ring->tail >= size / 2;

	/* Waking the recorder costs microseconds, and it mostly comes by itself before this. */
	if (is_half_full)
		session_ring_doorbell(recording.session);
	if (count > size)
		grow_ring(log, RING_ENTRIES);
	else if (is_half_full && size < RING_ENTRIES && grown_entries < GROWTH_ENTRIES &&
	         log->head - log->grown_at > LAPS_BEFORE_GROWTH * size)
		grow_ring(log, MIN(GROWTH_FACTOR * size, (uint32_t)RING_ENTRIES));
	uint32_t room = MAX(count, MIN(size / LOOKS_PER_LAP, (uint32_t)ENTRIES_PER_CLAIM));

	if (!wait_for_recorder(log, log->mask + 1 - room))
		return;
	log->room = room;
	if (log->head % ENTRIES_PER_CLAIM < room && log_is_threaded() && log_sole_writer != log) {
		log_sole_writer = log;
		log_new_stamp(log);
	}
}

/* The registers that were saved on the way may hold the address that is about to be logged. */
void log_make_room(struct log *log, uint32_t count)
{
	make_room(log, count);
	after_wiping_stack(NULL);
}

uint32_t log_notify(struct log *log)
{
	if (log->ring)
		session_ring_doorbell(recording.session);
	return log->head;
}

bool log_await(struct log *log, uint32_t position)
{
	return wait_for_recorder(log, log->head - position);
}

bool log_sync(struct log *log)
{
	return wait_for_recorder(log, 0);
}

static void copy_in(struct log *log, size_t offset, const void *data, size_t size)
{
	size_t ring_size = ((size_t)log->mask + 1) * sizeof(struct log_entry);
	size_t at = (log->head * sizeof(struct log_entry) + offset) & (ring_size - 1);
	size_t before_end = MIN(size, ring_size - at);

	if (!size)
		return;
	memcpy((char *)log->entries + at, data, before_end);
	memcpy(log->entries, (const char *)data + before_end, size - before_end);
}

void log_message(struct log *log, enum message_kind kind, const void *fields, size_t size,
                 const char *text)
{
	size_t length = text ? strnlen(text, MAX_MESSAGE_BYTES - size) : 0;
	uint32_t count = (uint32_t)howmany(size + length, sizeof(struct log_entry));

	log_reserve(log, 1 + count);
	if (!log->ring)
		return;
	/* Always stamped: messages also order one process against another. */
	log_put(log, log_entry(LOG_TAG(LOG_MESSAGE, 0, 0), 0, size + length, 0, kind),
	        log_new_stamp(log));
	copy_in(log, 0, fields, size);
	copy_in(log, size, text, length);
	log->head += count;
	log_publish(log);
}

void log_text(struct log *log, enum message_kind kind, const char *text)
{
	log_message(log, kind, NULL, 0, text);
}
