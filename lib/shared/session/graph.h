/*
 * The pointers that a scan finds, as it hands them to the recorder, which works out from them who
 * keeps the memory alive. They are addresses only: no other contents of a block leave the process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Which scans do that. Each includes those before it. */
enum holder_scans {
	HOLDERS_NEVER,
	HOLDERS_SNAPSHOTS,
	HOLDERS_AUTO, /* also the scan at exit, if it is cheap and there is something to show */
	HOLDERS_ALWAYS,
	HOLDERS_CHOICES
};

/*
 * A graph is a sequence of words. Those with a tag of GRAPH_FROM_ say where the pointers that
 * follow them lie. Blocks are numbered from 0, in the order of their GRAPH_TO_NEW.
 *
 *   | value 49 | for GRAPH_TO_NEW, bits 32 to 43 of the size | tag 3 |      low to high
 */
enum graph_tag {
	GRAPH_FROM_ROOT,   /* the pointer's address; 0 for a block that counts as a root itself */
	GRAPH_FROM_NUMBER, /* a block's number */
	GRAPH_FROM_KEY,    /* a block's key */
	GRAPH_TO_NEW,  /* a key; the next word has the size's low half, and above it the stack */
	GRAPH_TO_KNOWN /* a key */
};

enum {
	GRAPH_VALUE_BITS = 49,
	GRAPH_TAG_SHIFT = 61
};

#define GRAPH_VALUE(word) ((word) & (((uint64_t)1 << GRAPH_VALUE_BITS) - 1))
#define GRAPH_MAX_SIZE (((uint64_t)1 << (32 + GRAPH_TAG_SHIFT - GRAPH_VALUE_BITS)) - 1)

static inline uint64_t graph_word(enum graph_tag tag, uint64_t value)
{
	return (uint64_t)tag << GRAPH_TAG_SHIFT | value;
}

/* A pool's first piece may begin where its block does. */
static inline uint64_t graph_key(uint64_t address, bool is_piece)
{
	return 2 * address + is_piece;
}

static inline uint64_t graph_key_address(uint64_t key)
{
	return key / 2;
}

static inline bool graph_key_is_piece(uint64_t key)
{
	return key % 2;
}

struct graph_message {
	uint64_t block_count; /* no more will follow */
	uint32_t snapshot;
	bool is_unasked; /* it is there only by HOLDERS_AUTO, and must not take long */
};

enum root_use {
	USE_GLOBALS,      /* `address` is the module's bias */
	USE_THREAD_LOCAL, /* with a module, `address` is where its thread-local data begins */
	USE_REGISTERS,    /* they come before the thread's frames */
	USE_FRAME,        /* `address` is the code's, as in LOG_FRAME; the innermost comes first */
	USE_STACK,        /* a signal stack, or what lies above the last frame that was found */
	USE_MAPPING, /* `address` is that of the code that mapped it; the recorder adds these */
	USE_KERNEL   /* copies of the pointers that the kernel holds */
};

/* What some of the roots' memory is. Where regions overlap, the smallest holds. */
struct root_region {
	uint64_t start, end, address;
	uint32_t use;    /* enum root_use */
	uint32_t module; /* or 0 */
	uint32_t tid;    /* 0 for the main thread */
};
