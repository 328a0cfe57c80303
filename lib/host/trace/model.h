/*
 * What a trace holds: a catalog (modules, frames, stacks, processes), and for each process its
 * events in order. Catalog IDs count from 1; 0 means none, and entry 0 of each table is empty.
 */
#pragma once

#include "host/util/memory.h"
#include "shared/base/vocabulary.h"
#include "shared/session/test_framework.h"

#include <stdbool.h>

/* Readers refuse what lies beyond these, and writers never produce it. */
enum {
	TRACE_MAX_STACK_DEPTH = 4096,
	TRACE_MAX_INLINE_DEPTH = 256,
	TRACE_MAX_HOLDER_STEPS = 32,
	TRACE_MAX_TEXT = 1 << 20,
	TRACE_MAX_ALIGNMENT_LOG2 = 47,
	TRACE_STACK_BITS = 28
};
#define TRACE_MAX_BLOCK_SIZE (((uint64_t)1 << 48) - 1)

struct trace_module {
	const char *path;
	const char *build_id; /* hex, or NULL */
	const char
		*debug_problem; /* a clause on debug information that could not be used, or NULL */
};

struct trace_source {
	const char *name; /* as the compiler was given it: often relative */
	const char *path; /* absolute where the compiler's folder is known, else the name */
	/* The file as it was at recording; size 0 if it was missing or newer than the program. */
	uint64_t size;
	uint32_t crc32;
};

struct trace_location {
	const char *function;    /* demangled, or NULL */
	const char *symbol;      /* mangled, or NULL where it is the same as `function` */
	uint32_t source;         /* or 0 */
	uint32_t line;           /* or 0 */
	uint32_t line_hash;      /* from util/source_file.h, for fingerprints; or 0 */
	uint32_t statement_hash; /* likewise, for baselines */
	bool is_clone;           /* the symbol had a suffix such as .constprop.0 */
};

/* One code address. Its locations run from the innermost inlined function outwards. */
struct trace_frame {
	uint64_t address; /* within the instruction, as the module's ELF file counts */
	uint32_t module;  /* 0 for generated code, and for a bare __FILE__ and __LINE__ */
	uint32_t first_location, location_count; /* none if nothing is known */
};

/* A stack is its innermost frame and its caller's stack. Equal stacks have equal IDs. */
struct trace_stack {
	uint32_t frame;
	uint32_t caller; /* a smaller ID, or 0 */
};

enum process_ending {
	ENDING_UNKNOWN,  /* the file stops first: it is cut, or still being written */
	ENDING_EXIT,     /* `status` is the exit status */
	ENDING_SIGNAL,   /* `status` is the signal */
	ENDING_EXEC,     /* replaced by another image, which is another process here */
	ENDING_VANISHED, /* died unannounced, most likely by SIGKILL */
	ENDING_OUTLIVED, /* was still running when the recorder stopped */
	ENDING_DETACHED, /* the recorder had attached to it, and has stopped */
	ENDING_COUNT
};

/* Whether a process's loads and stores were checked as they were made. */
enum access_checks {
	ACCESSES_UNKNOWN, /* its recorder was of format version 1, or another tool */
	ACCESSES_OFF,     /* by --access=none, or in release mode */
	ACCESSES_UNCHECKED,
	ACCESSES_CHECKED,
	ACCESSES_UNAVAILABLE, /* its recorder was built without the checks */
	ACCESSES_COUNT
};

struct trace_reaped {
	uint32_t pid, signal;
};

/* A test case begins, and the one before it ends. */
struct trace_test {
	uint64_t events, errors; /* how many of the process's came before */
	enum test_framework framework;
	const char *name; /* NULL between tests */
};

/* What the resident memory was made of. The parts add up to the resident size at one moment. */
enum footprint_part {
	FOOTPRINT_BLOCKS,
	FOOTPRINT_SLACK,        /* the rest of the allocator's memory */
	FOOTPRINT_OLDER_BLOCKS, /* in its place: slack, and blocks from before a fork or attach */
	FOOTPRINT_MAPPINGS,
	FOOTPRINT_FILES,
	FOOTPRINT_STACKS_AND_GLOBALS,
	FOOTPRINT_HEAPTRACE, /* in debug mode with the guards, headers and quarantine */
	FOOTPRINT_PARTS
};

/* How big a process got. */
struct footprint {
	uint64_t peak_mapped_bytes;
	uint64_t peak_rss_bytes;         /* 0 if it was never sampled */
	uint64_t parts[FOOTPRINT_PARTS]; /* of the biggest sample that has any; else all 0 */
};

/* The mapped and the resident bytes from this moment on. The latter are 0 until first sampled. */
struct footprint_point {
	uint64_t time_us, events;
	uint64_t mapped_bytes, resident_bytes;
};

/* The anonymous memory that one stack mapped. */
struct mapping_totals {
	uint32_t stack;
	uint64_t calls, mapped_bytes;
	uint64_t peak_bytes; /* when the process had most mapped */
	uint64_t live_bytes;
};

/* In a root's name, this comes before the other roots that reach the same blocks. */
#define TRACE_SHARED_MARK ", shared with "

/* A root, or a step of a path from one, with all the blocks that it alone keeps alive. */
struct trace_holder {
	uint32_t parent; /* 1 + the index of an earlier one; 0 for a root */
	uint32_t stack;  /* of a step: one of those of its call site */
	uint64_t bytes, count;
	const char *root; /* its name; NULL for a step */
};

/* Who kept the memory alive at one scan. */
struct trace_holders {
	uint32_t snapshot; /* 0 for the scan at the end */
	uint64_t time_us;
	uint64_t bytes, count;            /* of all the blocks that it reached */
	ARRAY(struct trace_holder) paths; /* only the biggest, and those first */
};

/* From this request on, a thread's allocations were made after so many of the tests had begun. */
struct test_run {
	uint64_t first_request;
	size_t tests_begun;
};

typedef ARRAY(struct test_run) test_run_array;

struct trace_totals {
	uint64_t allocations, frees, allocated_bytes, live_bytes, peak_bytes;
};

enum digest_kind {
	DIGEST_VERDICT, /* of all the events, for a reader that needs only the verdict */
	DIGEST_FOLDED,  /* of the oldest events, which are no longer in the file */
	DIGEST_KINDS
};

/* Stands for events, together with the few of them that it keeps. */
struct trace_digest {
	bool is_present;
	bool is_bare; /* folded without what a profile or a window needs */
	struct trace_totals totals;
	uint64_t time_us; /* of the last event, if folded */
	test_run_array test_runs;
};

/* One program image: a fork or an exec begins another. */
struct trace_process {
	uint32_t pid;
	uint32_t parent; /* the process that forked, spawned or exec'd it, or 0 */
	enum heap_mode mode;
	bool forked;       /* began with a copy of its parent's blocks, which are not its own */
	uint64_t start_us; /* all times count from the start of the recording */
	const char *executable, *directory; /* or NULL */
	ARRAY(const char *) command;
	ARRAY(uint32_t) modules;  /* all the code that it loaded */
	ARRAY(const char *) gaps; /* a sentence for each thing not measured, with the remedy */
	ARRAY(const char *) suppressions; /* texts in LeakSanitizer's format, from the program */
	enum access_checks accesses;
	ARRAY(const char *) unchecked; /* noun phrases: the parts that those checks left out */
	bool keeps_secrets;            /* its command and damaged bytes are not masked */
	const char *label;             /* of the recording, or NULL */
	ARRAY(struct trace_test) tests;
	ARRAY(struct trace_reaped)
	reaped;              /* children that it waited for, and a signal had killed */
	uint32_t own_signal; /* the last that it brought on itself, or 0 */
	struct footprint footprint;
	ARRAY(struct mapping_totals) mappings;
	ARRAY(struct footprint_point) footprint_points;
	ARRAY(struct trace_holders) holders;
	enum process_ending ending;
	int status;
	uint64_t end_us;
	uint64_t page_guarded; /* how many of its blocks had a page guard */
	struct trace_digest digests[DIGEST_KINDS];
	uint64_t
		event_count; /* allocations and frees in the readable part of the file, or folded */
	uint64_t error_count; /* likewise */
};

enum {
	/* More of an overflow's bytes could spell a password. */
	UNMASKED_ERROR_BYTES = 4
};

/* How many of the bytes of the process's errors are known, at most. */
static inline size_t process_error_bytes(const struct trace_process *process)
{
	return process->keeps_secrets ? ERROR_BYTES_KEPT : UNMASKED_ERROR_BYTES;
}

struct trace_catalog {
	ARRAY(struct trace_module) modules;
	ARRAY(struct trace_source) sources;
	ARRAY(struct trace_location) locations;
	ARRAY(struct trace_frame) frames;
	ARRAY(struct trace_stack) stacks;
	ARRAY(struct trace_process) processes;
};

struct trace_block {
	uint64_t request; /* never 0; unique among a process's blocks */
	uint64_t address;
	uint64_t size;
	uint32_t stack : TRACE_STACK_BITS;
	uint32_t call : 32 - TRACE_STACK_BITS; /* the enum heap_call that allocated it */
	uint32_t born_ms;
};

enum event_kind {
	EVENT_ALLOC,
	EVENT_FREE, /* always of a live block, which comes back whole */
	EVENT_NOTE
};

/* A realloc is a free and then at once an allocation, both `resized`, in one batch. */
struct trace_event {
	struct trace_block block;
	uint64_t time_us;
	uint32_t thread;        /* 1, 2, 3 in order of appearance in the process */
	uint32_t call_stack;    /* of this call; frees have none in release mode */
	uint8_t kind;           /* enum event_kind */
	uint8_t call;           /* enum heap_call */
	uint8_t alignment_log2; /* 0 unless the call asked for one */
	bool resized;
};

enum note_kind {
	/* Follows the free only for MOMENT_REUSE and later; a bad free has no EVENT_FREE. */
	NOTE_ERROR,
	/* An allocation that returned NULL. */
	NOTE_FAILED,
	/* A free of a block older than the log, such as one inherited at fork. Not an error. */
	NOTE_FOREIGN_FREE,
	/* A scan: SCAN_BEGIN, every LOST, every LINK, SCAN_END. Without its end it is void. */
	NOTE_SCAN_BEGIN,
	NOTE_LOST,
	NOTE_LINK,
	NOTE_SCAN_END,
	/* The program's own anonymous memory; not what its allocator maps. */
	NOTE_MMAP,
	NOTE_MUNMAP,
	NOTE_MREMAP,
	NOTE_RESIDENT,
	NOTE_KIND_COUNT
};

/* Addresses and sizes are at most TRACE_MAX_BLOCK_SIZE. */
struct trace_mapping {
	uint64_t address, size;
	uint64_t old_address, old_size; /* what an mremap gave up */
	uint32_t stack;
};

enum resident_part {
	RESIDENT_ALLOCATOR, /* all anonymous memory that is in no other part */
	RESIDENT_MAPPINGS,
	RESIDENT_FILES, /* code, constants, mapped files and shared memory */
	RESIDENT_STACKS_AND_GLOBALS,
	RESIDENT_HEAPTRACE, /* but for the debug heap, which is the allocator */
	RESIDENT_PARTS
};

/* Sizes are at most TRACE_MAX_BLOCK_SIZE. */
struct resident_sample {
	uint64_t bytes;
	uint64_t peak_bytes;            /* so far, by the kernel's count; 0 if unknown */
	uint64_t parts[RESIDENT_PARTS]; /* all 0 in most samples, since they take time to measure */
	bool has_older_blocks;          /* the allocator holds some that the trace does not know */
};

struct trace_note {
	enum note_kind kind;
	union {
		struct heap_error error;
		struct {
			uint64_t size;
			uint64_t request; /* 0 unless heaptrace made it fail */
			uint32_t stack;
		} failed;
		struct {
			uint64_t address;
			uint32_t stack;
		} foreign_free;
		struct {
			uint32_t snapshot; /* 1, 2, 3 in the run; 0 is the scan at the end */
		} scan;
		struct {
			uint64_t request;
			bool indirect; /* held by another lost block; a ring has one direct block */
		} lost;
		struct {
			uint64_t from, to; /* requests: one lost block points into another */
		} link;
		struct trace_mapping mapping;
		struct resident_sample resident;
	};
};

static inline bool note_is_of_mapping(const struct trace_note *note)
{
	return note->kind >= NOTE_MMAP && note->kind <= NOTE_MREMAP;
}

/* Whether a verdict depends on the note, whatever a later scan finds. */
static inline bool note_outlasts_scans(const struct trace_note *note)
{
	return note->kind == NOTE_ERROR || (note->kind == NOTE_FAILED && note->failed.request);
}
