/*
 * Reads heaptrace's traces; see heaptrace-reader(3). Build with `pkg-config heaptrace-trace`.
 * No call prints or exits, whatever the file holds. A reader serves one thread at a time.
 * Structures that the library hands out may gain members at their end.
 */
#ifndef HEAPTRACE_TRACE_H
#define HEAPTRACE_TRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct heaptrace_reader;

/* One program image: a fork or an exec begins another. */
struct heaptrace_process {
	uint32_t pid;
	const struct heaptrace_process *parent; /* or NULL */
	const char *mode;                       /* "debug", "release" or "imported" */
	/* "exit", "signal", "exec", "vanished", "outlived", "detached" or "unknown" */
	const char *ending;
	int status; /* the exit status or the signal */
	const char *const *arguments;
	size_t argument_count;
	const char *const *gaps; /* a sentence for each thing that was not measured */
	size_t gap_count;
	/* Its reads and writes: "checked", "unchecked", "off", "unavailable" or "unknown". */
	const char *accesses;
	const char *const *unchecked; /* the parts that those checks left out */
	size_t unchecked_count;
};

/* Later versions may add kinds. */
enum heaptrace_event_kind {
	HEAPTRACE_EVENT_ALLOC,
	HEAPTRACE_EVENT_FREE,
	HEAPTRACE_EVENT_ERROR,
	HEAPTRACE_EVENT_FAILED,       /* an allocation that returned NULL */
	HEAPTRACE_EVENT_FOREIGN_FREE, /* of a block older than the log */
	HEAPTRACE_EVENT_SCAN_BEGIN,
	HEAPTRACE_EVENT_LOST,
	HEAPTRACE_EVENT_LINK, /* one lost block points to another */
	HEAPTRACE_EVENT_SCAN_END,
	HEAPTRACE_EVENT_MMAP,   /* of the program's own anonymous memory: address, size and stack */
	HEAPTRACE_EVENT_MUNMAP, /* may cover part of a mapping, or several */
	HEAPTRACE_EVENT_MREMAP,
	HEAPTRACE_EVENT_RESIDENT /* a sample of the process's resident size, in `size` */
};

/* Numbers are 0, and texts NULL, where they are unknown or do not apply. */
struct heaptrace_event {
	enum heaptrace_event_kind kind;
	const struct heaptrace_process *process;
	uint32_t thread; /* 1, 2, 3 in the process */
	uint64_t time_us;
	uint64_t request, address, size; /* of the block */
	uint64_t alignment;
	const char *call; /* "malloc", "delete[]" */
	int is_resize;    /* a realloc is a free and then an allocation, both with this set */
	/* Stacks are numbers for heaptrace_reader_stack. */
	uint32_t allocation_stack, free_stack, detected_stack;
	const char *error_kind;  /* "overflow", "double-free" */
	const char *description; /* of an error */
	int64_t offset;          /* of an error's first bad byte or bad pointer, from the block */
	int is_indirect;         /* a lost block that another lost block holds */
	uint64_t linked_request;
	uint32_t snapshot;              /* of a scan; 0 is the one at the end */
	uint64_t old_address, old_size; /* what an mremap gave up */
	uint64_t peak_size;             /* the highest resident size so far */
};

struct heaptrace_frame {
	const char *function, *file, *module; /* or NULL */
	uint32_t line;
	uint64_t address; /* as the module's ELF file counts */
};

/* NULL on failure, with the reason in `message`, which may be NULL if `size` is 0. */
struct heaptrace_reader *heaptrace_reader_open(const char *path, char *message, size_t size);
/* Ends the life of every process and text that the reader gave. Takes NULL too. */
void heaptrace_reader_close(struct heaptrace_reader *reader);

/* In the order in which they began; NULL past the last. */
const struct heaptrace_process *heaptrace_reader_process(const struct heaptrace_reader *reader,
                                                         size_t index);

/* The events of each process in turn; NULL at the end. Valid until the next call. */
const struct heaptrace_event *heaptrace_reader_next(struct heaptrace_reader *reader);

/* Ask at the end: NULL if the whole file was read, else a sentence on why not. */
const char *heaptrace_reader_problem(const struct heaptrace_reader *reader);

/* Fills up to `room` frames, innermost first and inlined ones too; returns how many there are. */
size_t heaptrace_reader_stack(const struct heaptrace_reader *reader, uint32_t stack,
                              struct heaptrace_frame *frames, size_t room);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
