/*
 * The memory that the recorder shares with every process of a run. It outlives a killed process,
 * so nothing that was logged is lost. Nearly all of it is never touched.
 *
 *   [ struct session ][ ring 0 ][ ring 1 ] ...       each thread writes a ring of its own
 */
#pragma once

#include "shared/base/compiler.h"
#include "shared/base/options.h"
#include "shared/base/vocabulary.h"
#include "shared/session/entry.h"
#include "shared/session/environment.h"
#include "shared/session/graph.h"
#include "shared/system/cpu.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
	SESSION_VERSION = 1,
	MAX_RINGS = 1 << 16,
	RING_ENTRIES = 1 << 15, /* at most */
	FORM_CACHE_BYTES = 3 << 20,
	RING_REPLY_BYTES = 252 << 10
};

struct session {
	uint32_t version;
	enum heap_mode mode;
	struct heap_options options;
	enum holder_scans holders;
	bool stamps_are_ticks; /* else the cores' clocks may disagree, and stamps are counted */
	uint64_t pid_namespace;
	char secret[SESSION_SECRET_LENGTH + 1];
	char runtime_path[PATH_MAX];
	char working_folder[PATH_MAX]; /* the recorder's, for path_is_own() */
	char decoder_path[PATH_MAX];   /* of libZydis, for the checks of accesses */
	bool checks_helpers; /* also processes that run only the system's code have those checks */
	/* A process that a debugger has attached to, and that must go back to its original code; or
	 * 0. */
	_Atomic uint32_t debugged_process;
	/* Robust, and held by the recorder: the kernel marks it when the recorder dies. */
	pthread_mutex_t recorder;
	_Atomic bool closed;
	_Atomic uint32_t unlogged_processes; /* that found no ring */
	/* Snapshots are numbered from 1 across the whole run. */
	_Atomic uint32_t last_snapshot;
	_Atomic uint32_t wanted_snapshot; /* or 0 */

	_Alignas(CACHE_LINE) _Atomic uint32_t doorbell;
	_Atomic bool recorder_sleeps;
	_Alignas(CACHE_LINE) _Atomic uint64_t stamp_count;
	/* Processes are numbered from 1, and after any that caused them. */
	_Alignas(CACHE_LINE) _Atomic uint32_t last_process;
	_Atomic uint32_t rings_in_use; /* no ring from here up has ever been claimed */
	_Atomic uint32_t ring_owners[MAX_RINGS];

	/* The forms of instruction that have been decoded; only the checks of accesses use it. */
	_Alignas(SMALLEST_PAGE_BYTES) uint8_t form_cache[FORM_CACHE_BYTES];
};

/* Positions count entries, and wrap around. */
struct ring {
	_Alignas(CACHE_LINE) _Atomic uint32_t head;
	uint32_t mask; /* how many of the entries are in use, less 1; changes only while it is empty
	                */
	_Alignas(CACHE_LINE) _Atomic uint32_t tail;
	_Atomic bool writer_waits;
	/* In a process's first ring: one of its threads could not log. */
	_Alignas(CACHE_LINE) _Atomic bool events_lost;
	uint64_t reply_size;
	_Alignas(SMALLEST_PAGE_BYTES) struct log_entry entries[RING_ENTRIES];
	uint8_t reply[RING_REPLY_BYTES]; /* last, so that a reader may look past the entries */
};

static_assert(sizeof(struct ring) % LARGEST_PAGE_BYTES == 0, "each is mapped by itself");

#define SESSION_HEAD_BYTES ROUND_UP(sizeof(struct session), LARGEST_PAGE_BYTES)
#define SESSION_BYTES (SESSION_HEAD_BYTES + MAX_RINGS * sizeof(struct ring))

/* Needs no descriptor, and little address space beyond the ring. NULL on failure. */
struct ring *session_map_ring(struct session *session, uint32_t index);
void session_ring_doorbell(struct session *session);
uint64_t own_pid_namespace(void);

/* A stamp is later than that of everything that led to it. Never 0. */
static inline uint64_t session_stamp(struct session *session)
{
	return session->stamps_are_ticks ? cpu_ticks() : ++session->stamp_count;
}
