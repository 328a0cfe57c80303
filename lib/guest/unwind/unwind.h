/*
 * The calling thread's stack, as one ID. A frame is a code address in a loaded module; a stack is
 * a frame and its caller's stack. All three are numbered from 1 and announced before first use.
 */
#pragma once

#include "shared/system/cpu.h"

#include <stddef.h>

enum {
	UNWIND_MAX_DEPTH = 1024,
	UNWIND_CUT_DEPTH = 256 /* the innermost frames that are kept of a deeper stack */
};

struct link_map;
struct unwinder;

struct unwind_module {
	const struct link_map *map; /* NULL once unloaded */
	uintptr_t start, end, bias;
};

struct unwind_frame {
	uintptr_t address; /* within the instruction, less the module's bias */
	uint32_t module;   /* 0 for generated code */
};

/* In place of a module: the frame is no code, and its address is what unwind_add_label() got. */
#define UNWIND_LABEL UINT32_MAX

struct unwind_stack {
	uint32_t frame, caller;
};

/* Called in the thread that meets something new; for modules and frames, under the slow lock. */
struct unwind_listener {
	void (*module)(uint32_t id, const struct unwind_module *module);
	void (*frame)(uint32_t id, const struct unwind_frame *frame);
	void (*stack)(uint32_t id, const struct unwind_stack *stack);
};

struct unwound {
	uint32_t stack; /* 0 without memory */
	uint32_t seen;  /* how often this unwinder has given it; exact below UNWIND_SEEN_OFTEN */
};

enum {
	UNWIND_SEEN_OFTEN = 8
};

void unwind_start(const struct unwind_listener *listener);

/* For one thread at a time, and not re-entrant. NULL without memory. */
struct unwinder *unwinder_create(void);
/* Before another thread takes it over. */
void unwinder_reset(struct unwinder *unwinder);

/* A new frame, or 0 without memory. Call with the slow lock held. */
uint32_t unwind_add_label(const void *label);
/* The stack with that frame on top; the same stack without memory. */
uint32_t unwind_push(struct unwinder *unwinder, uint32_t label_frame, uint32_t stack);

const struct unwind_stack *unwind_stack_at(uint32_t id);
/* These three under the slow lock. */
const struct unwind_frame *unwind_frame_at(uint32_t id);
const struct unwind_module *unwind_module_at(uint32_t id);
/* Announces the module if it is new. 0 if the address lies in none. */
uint32_t unwind_module_of(const void *address);

/* The loader is freeing `memory`: if that is a module's link map, the module is gone: true. */
bool unwind_loader_frees(const void *memory);
/* Announces everything again, for a listener that has lost track. */
void unwind_repeat(void);

/*
 * Rewinds `registers`, from cpu_capture(), to the caller of the running function `function`: its
 * stack pointer and callee-saved registers. False, with nothing changed, if that is not found.
 */
bool unwind_to_caller_of(uintptr_t function, uintptr_t registers[REGISTER_COUNT]);
/* Moves the site up as far as it can. True if that frame says of itself that it has no caller. */
bool unwind_to_outermost(struct call_site *site);
