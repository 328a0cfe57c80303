#include "guest/core/log.h"

#include "guest/core/recording.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <string.h>
#include <sys/param.h>

enum {
	ENTRIES_PER_LOOK = RING_ENTRIES / 8,
	/* Waking the recorder costs microseconds, and it mostly comes by itself before this. */
	DOORBELL_ENTRIES = RING_ENTRIES / 2,
	/* Threads may be many, and the kernel limits a process's mappings. */
	LOGS_PER_MAPPING = 256,
	LOG_SPACING = 4 * CACHE_LINE, /* with room for the entry that drop_entries() adds */
	WAIT_MICROSECONDS = 100000
};

_Atomic bool log_has_threads;

static struct ring *first_ring;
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
		kernel_call(SYS_madvise, next, end - next, MADV_WIPEONFORK);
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
		             .room = UINT32_MAX };
}

static bool recorder_listens(void)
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
	bool wanted = recording.session && (is_first || first_ring) && recorder_listens();
	struct ring *ring = wanted ? claim_ring(recording.session) : NULL;

	if (is_first)
		first_ring = ring;
	if (ring) {
		*log = (struct log){ ring->entries, &ring->head, RING_ENTRIES - 1, .ring = ring };
		return;
	}
	drop_entries(log);
	if (wanted && is_first)
		recording.session->unlogged_processes++;
	else if (wanted)
		log_mark_loss();
}

/* Waits until at most `count` entries are unread. */
static bool wait_for_recorder(struct log *log, uint32_t count)
{
	struct ring *ring = log->ring;

	while (ring && recorder_listens()) {
		uint32_t tail = ring->tail;

		if (log->head - tail <= count)
			return true;
		ring->writer_waits = true;
		session_ring_doorbell(recording.session);
		kernel_wait(&ring->tail, tail, WAIT_MICROSECONDS);
	}
	drop_entries(log);
	return false;
}

void log_make_room(struct log *log, uint32_t count)
{
	uint32_t room = MAX(count, (uint32_t)ENTRIES_PER_LOOK);

	if (!log->entries)
		on_wiped();
	if (log->ring && log->head - log->ring->tail >= DOORBELL_ENTRIES)
		session_ring_doorbell(recording.session);
	if (wait_for_recorder(log, RING_ENTRIES - room))
		log->room = room;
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
	size_t ring_size = RING_ENTRIES * sizeof(struct log_entry);
	size_t at = (log->head * sizeof(struct log_entry) + offset) % ring_size;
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
	        session_stamp(recording.session));
	copy_in(log, 0, fields, size);
	copy_in(log, size, text, length);
	log->head += count;
	log_publish(log);
}

void log_text(struct log *log, enum message_kind kind, const char *text)
{
	log_message(log, kind, NULL, 0, text);
}
