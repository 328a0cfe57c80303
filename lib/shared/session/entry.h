/* What a process tells the recorder. Numbers of modules, frames and stacks are the unwinder's. */
#pragma once

#include "shared/base/vocabulary.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

enum log_kind {
	LOG_ALLOC,
	LOG_FREE,     /* in release mode it has only the address */
	LOG_STACK,    /* stack: its number; address: the caller; size: the frame */
	LOG_FRAME,    /* request: its number; size: the address; stack: the module */
	LOG_LOST,     /* as LOG_ALLOC, or only address and request; address 0 if unknown */
	LOG_LINK,     /* request: from; size: to */
	LOG_RESIZING, /* address: realloc may free it before the pair of entries is logged */
	LOG_ROOT,     /* address: the program wants this block never reported */
	LOG_MESSAGE,  /* stack: enum message_kind; size: the bytes that follow, in whole entries */
	LOG_KIND_COUNT
};

/*
 *   what:    | address 48 | kind 4 | call 4 | alignment_log2 6 | resized 1 | root 1 |   low to high
 *   size:    | size 48    | low half of stack 16 |
 *   request: | request 48 | high half of stack 16 |
 *
 * The stamp orders the rings of a process. It is 0 while there is only one.
 */
struct log_entry {
	uint64_t what, size, request, stamp;
};

static_assert(sizeof(struct log_entry) == 32, "two to a cache line");
static_assert(CALL_COUNT <= 1 << 4, "an entry holds the call in four bits");
static_assert(LOG_KIND_COUNT <= 1 << 4, "an entry holds its kind in four bits");

#define LOG_VALUE(word) ((word) & (((uint64_t)1 << 48) - 1))
#define LOG_TAG(kind, call, alignment_log2)                                                        \
	((uint64_t)(kind) << 48 | (uint64_t)(call) << 52 | (uint64_t)(alignment_log2) << 56)
#define LOG_IS_RESIZED ((uint64_t)1 << 62)
#define LOG_IS_INDIRECT LOG_IS_RESIZED /* of LOG_LOST */
#define LOG_IS_ROOT ((uint64_t)1 << 63)

static inline struct log_entry log_entry(uint64_t tag, uint64_t address, uint64_t size,
                                         uint64_t request, uint32_t stack)
{
	return (struct log_entry){ tag | address, size | (uint64_t)stack << 48,
		                   request | (uint64_t)(stack >> 16) << 48, 0 };
}

static inline enum log_kind entry_kind(const struct log_entry *entry)
{
	return entry->what >> 48 & 15;
}

static inline uint8_t entry_call(const struct log_entry *entry)
{
	return entry->what >> 52 & 15;
}

static inline uint8_t entry_alignment_log2(const struct log_entry *entry)
{
	return entry->what >> 56 & 63;
}

static inline uint32_t entry_stack(const struct log_entry *entry)
{
	return (uint32_t)(entry->size >> 48 | entry->request >> 48 << 16);
}

/* Each names its structure; a text, where there is one, follows that. */
enum message_kind {
	MESSAGE_BEGIN,            /* begin_message */
	MESSAGE_EXECUTABLE,       /* text */
	MESSAGE_DIRECTORY,        /* text */
	MESSAGE_ARGUMENT,         /* text */
	MESSAGE_SECRET,           /* text: a variable's value, to be masked in commands */
	MESSAGE_STARTED,          /* nothing: the process has been described */
	MESSAGE_THREAD,           /* uint32_t: the tid that writes this ring from now on */
	MESSAGE_MODULE,           /* module_message, and the path */
	MESSAGE_LOADING,          /* text: the path of a file that may become a module */
	MESSAGE_PLACE,            /* place_message, and the file */
	MESSAGE_ERROR,            /* heap_error; the reply's size is 1 if it is a false alarm */
	MESSAGE_FAILED,           /* failed_message */
	MESSAGE_MAPPING,          /* mapping_message */
	MESSAGE_RESIDENT,         /* resident_message */
	MESSAGE_HEAP_GROWS,       /* uint64_t: a huge page that the debug heap will soon use */
	MESSAGE_GAP,              /* text */
	MESSAGE_ACCESSES_CHECKED, /* nothing: its loads and stores have been checked so far */
	MESSAGE_UNCHECKED,        /* text: names a part of it whose accesses were not */
	MESSAGE_SUPPRESSIONS,     /* text */
	MESSAGE_FORK,             /* uint32_t: the child's process number */
	MESSAGE_FORK_FAILED,      /* likewise */
	MESSAGE_LAUNCH,           /* launch_message, and the program's path */
	MESSAGE_LAUNCH_FAILED,    /* launch_message */
	MESSAGE_OWN_SIGNAL, /* uint32_t: a signal that it has brought on itself; 0 for another's */
	MESSAGE_REAPED,     /* reaped_message */
	MESSAGE_TEST, /* uint32_t: enum test_framework; and the test's name, empty at its end */
	MESSAGE_LIST_BLOCKS,  /* uint64_t: 0 to start again; replies with live_blocks until none */
	MESSAGE_READ_PROC,    /* read_message, and the name of a task's file; replies with bytes */
	MESSAGE_SCAN_BEGIN,   /* uint32_t: the snapshot */
	MESSAGE_SCAN_END,     /* likewise */
	MESSAGE_GRAPH_BEGIN,  /* graph_message */
	MESSAGE_GRAPH_WORDS,  /* some of the words that graph.h describes */
	MESSAGE_GRAPH_REGION, /* root_region */
	MESSAGE_GRAPH_END,    /* nothing */
	MESSAGE_SNAPSHOT_BEGIN, /* likewise: the process has got the request */
	MESSAGE_SNAPSHOT_END,   /* likewise, and a text if there is no scan */
	MESSAGE_END             /* end_message */
};

enum {
	MAX_MESSAGE_BYTES = 256 << 10,
	MAX_BUILD_ID_BYTES = 64
};

struct begin_message {
	uint64_t inherited_requests; /* requests up to this one are from before the fork */
	uint64_t pid_namespace;
	uint64_t pages_table; /* the address of pages_table() */
	uint32_t pid, parent_pid;
	uint32_t forked_from; /* a process number, or 0 after exec */
	bool fork_was_announced;
	bool pid_is_foreign; /* it is from another pid namespace */
	bool uses_glibc_malloc;
	uint8_t mode;
};

struct module_message {
	uint32_t number;   /* 0 if no frame refers to it */
	bool is_allocator; /* it has the malloc of release mode, and is not libc */
	uint8_t build_id_size;
	uint8_t build_id[MAX_BUILD_ID_BYTES];
};

/* A frame that is only a __FILE__ and a __LINE__. */
struct place_message {
	uint32_t frame, line;
};

struct failed_message {
	uint64_t size, request;
	uint32_t stack;
};

enum mapping_step {
	MAPPING_MADE,    /* anonymous memory has been mapped */
	MAPPING_GONE,    /* the range is about to be unmapped, or now holds something else */
	MAPPING_TO_MOVE, /* mremap is about to give up the range; its size is 0 if it stays */
	MAPPING_MOVED    /* and has made this one; its size is 0 if the call failed */
};

struct mapping_message {
	uint64_t address, size;
	uint32_t stack;
	uint32_t step; /* enum mapping_step */
};

enum {
	/* A process that ends at this size lets the recorder measure its parts first. */
	RESIDENT_BYTES_WORTH_PARTS = 16 << 20
};

/* As the process begins to end. The recorder would mostly come too late to see that. */
struct resident_message {
	uint64_t bytes, peak_bytes;
};

/* An exec, or a spawn: the process `pid` should begin with a later stamp than this. */
struct launch_message {
	uint64_t stamp;
	uint32_t pid;
};

/* A child that a signal killed, and that this process has waited for. */
struct reaped_message {
	uint32_t pid, signal;
};

/* On failure the reply's size is more than was asked for. */
struct read_message {
	uint64_t offset;
	uint32_t size, tid;
};

struct live_block {
	uint64_t address, size;
	uint64_t request; /* 0 if it was inherited at fork; may have LOG_IS_ROOT */
};

struct end_message {
	uint64_t page_guarded;
	int32_t status;
	bool by_signal;
};
