/*
 * The modules and frames that stacks are made of. A frame is a code address in a loaded module; a
 * stack is a frame and its caller's stack. All three are numbered from 1, and announced to the
 * listener before their first use.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct link_map;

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

extern struct unwind_listener unwind_listener;

void unwind_start(const struct unwind_listener *listener);

/* A new frame, or 0 without memory. Call with the slow lock held. */
uint32_t unwind_add_label(const void *label);
/* Call all that follow with the slow lock held. */
const struct unwind_frame *unwind_frame_at(uint32_t id);
const struct unwind_module *unwind_module_at(uint32_t id);
/* Announces the module if it is new. 0 if the address lies in none. */
uint32_t unwind_module_of(const void *address);
/* A new frame for the call that returns to `pc`, or 0 without memory. */
uint32_t frames_add(uintptr_t pc);
/* If `memory` is a known module's link map, marks the module as unloaded and gives it; else NULL.
 */
const struct unwind_module *frames_unload(const void *memory);
/* Announces every module and frame again. */
void frames_repeat(void);
