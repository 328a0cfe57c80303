/* The writing end of one ring. With no recorder to read them, entries are dropped. */
#pragma once

#include "guest/core/recording.h"
#include "shared/base/compiler.h"
#include "shared/system/kernel.h"
#include "shared/system/pages.h"

enum {
	LOG_LOOKAHEAD = 32,
	/* So that the merged order, and with it the peak, stays close to the true one. */
	LOG_ENTRIES_PER_STAMP = 128
};

/* The kernel zeroes this in a child of fork, so that even a fork that libc never saw is noticed. */
struct log {
	struct log_entry *entries;
	_Atomic uint32_t *published;
	uint32_t mask;
	uint32_t head;
	uint32_t room;       /* entries until the next look at the ring */
	uint32_t attachment; /* `recording.attachments` when it was opened */
	struct ring *ring;
	uint64_t stamp;           /* the last one taken */
	uint32_t grown_at;        /* the head when the ring got its size */
	struct ring *mapped_ring; /* stays when `ring` is given up */
};

/* More than one log is in use, so entries need stamps. */
extern _Atomic bool log_has_threads;
/*
 * The log that alone has been written since it took its last stamp, which therefore still holds; or
 * NULL. Reading the clock costs more than the rest of an entry, and threads often take turns.
 */
extern _Atomic(const struct log *) log_sole_writer;

/*
 * `reopen` is called for a log that a fork has wiped in the middle of a heap call, which happens
 * when a signal handler forks without libc. It must open the calling thread's logs again.
 */
void log_start(void (*reopen)(void));
void log_set_threaded(bool is_threaded);
/* NULL without memory. */
struct log *log_create(void);
/* Claims a ring for the process `recording.process`. The first also carries its losses. */
void log_open(struct log *log, bool is_first);
/* Unmaps its ring. It must be opened again before it is used. */
void log_close(struct log *log);
/* False once the recorder has ended or died. */
bool log_recorder_listens(void);
void log_make_room(struct log *log, uint32_t count);

static ALWAYS_INLINE void log_reserve(struct log *log, uint32_t count)
{
	if (unlikely(log->room < count))
		log_make_room(log, count);
	log->room -= count;
}

static ALWAYS_INLINE bool log_is_threaded(void)
{
	return atomic_load_explicit(&log_has_threads, memory_order_relaxed);
}

static ALWAYS_INLINE uint64_t log_new_stamp(struct log *log)
{
	uint64_t stamp = log->stamp = session_stamp(recording.session);
	uint64_t copy = stamp;

	/*
	 * The load must not pass the clock, so its address is made to depend on it. A log that
	 * becomes the sole writer unseen by it then gets a later stamp than this one.
	 */
	__asm__("" : "+r"(copy));
	const struct log *sole =
		atomic_load_explicit(&log_sole_writer + (copy - stamp), memory_order_relaxed);

	if (unlikely(sole) && sole != log)
		log_sole_writer = NULL;
	return stamp;
}

static ALWAYS_INLINE uint64_t log_stamp(struct log *log)
{
	if (!log_is_threaded())
		return 0;
	/* After whatever told this thread of another's block. */
	atomic_thread_fence(memory_order_acquire);
	return atomic_load_explicit(&log_sole_writer, memory_order_relaxed) == log
	               ? log->stamp
	               : log_new_stamp(log);
}

static ALWAYS_INLINE void log_put(struct log *log, struct log_entry entry, uint64_t stamp)
{
	struct log_entry *place = &log->entries[log->head++ & log->mask];

	/* The recorder's core has read these lines, and must give them up before we can write. */
	cpu_prefetch_for_write(place + LOG_LOOKAHEAD);
	place->what = entry.what;
	place->size = entry.size;
	place->request = entry.request;
	place->stamp = stamp;
}

static ALWAYS_INLINE void log_publish(struct log *log)
{
	atomic_store_explicit(log->published, log->head, memory_order_release);
}

static ALWAYS_INLINE void log_write(struct log *log, struct log_entry entry)
{
	log_reserve(log, 1);
	log_put(log, entry, log_stamp(log));
	log_publish(log);
}

/*
 * For an entry that needs a new stamp only if `crossed_threads`. Reusing the last stamp spares the
 * clock, and lets the recorder take long runs from one ring.
 */
static ALWAYS_INLINE void log_write_after(struct log *log, struct log_entry entry,
                                          bool crossed_threads)
{
	log_reserve(log, 1);
	if (crossed_threads || unlikely(log->head % LOG_ENTRIES_PER_STAMP == 0))
		log_stamp(log);
	log_put(log, entry, log->stamp);
	log_publish(log);
}

/* A realloc: the recorder sees both halves or neither. */
static ALWAYS_INLINE void log_write_resize(struct log *log, struct log_entry freed,
                                           struct log_entry allocated)
{
	log_reserve(log, 2);
	uint64_t stamp = log_stamp(log);

	freed.what |= LOG_IS_RESIZED;
	allocated.what |= LOG_IS_RESIZED;
	log_put(log, freed, stamp);
	log_put(log, allocated, stamp);
	log_publish(log);
}

/* `text` may be NULL; one too long is cut. */
void log_message(struct log *log, enum message_kind kind, const void *fields, size_t size,
                 const char *text);
void log_text(struct log *log, enum message_kind kind, const char *text);
/* Wakes the recorder, and gives the position that the log has reached. */
uint32_t log_notify(struct log *log);
/* Waits until the recorder has dealt with all up to there. False if there is none. */
bool log_await(struct log *log, uint32_t position);
/* The same for all so far. */
bool log_sync(struct log *log);
/* Says that the trace lacks some of this process's events. */
void log_mark_loss(void);
