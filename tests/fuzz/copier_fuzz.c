/*
 * The input is a byte of options, and then code. Its copies must decode, branch only into the
 * arena, and lead back from each of their instructions to one of the original's. Nothing is run.
 */
#include "guest/access/backend.h"
#include "guest/access/invalidation.h"
#include "guest/access/lookup_table.h"
#include "guest/access/overwritten_marks.h"
#include "guest/access/x86_64/decoder.h"
#include "guest/access/x86_64/direct_tables.h"
#include "guest/access/x86_64/form_cache.h"
#include "guest/access/x86_64/gate_frame.h"
#include "guest/access/x86_64/source.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/private_library.h"
#include "guest/unwind/rules.h"
#include "shared/base/invariant.h"
#include "shared/session/session.h"
#include "shared/system/kernel.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	IS_VOLATILE = 1,
	IS_UNCHECKED = 2,
	HAS_FILTER = 4,
	HAS_UNWIND_ROWS = 8,
	HAS_FRAME_POINTER = 16,
	IS_WIDE = 32,
	ENTRY_KIND_SHIFT = 6,
	MAX_FRAGMENTS = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t options;

/* Stand-ins for the rest of the runtime. */

const void *gate_return_routine;
const uint8_t gate_system_calls[GATE_SYSTEM_CALLS * GATE_SYSTEM_CALL_BYTES];

void gate_entry(void)
{
}

void gate_system_call_entry(void)
{
}

void gate_call_native(void)
{
}

bool private_library_map(const char *path, struct link_map *library)
{
	library->l_addr = (uintptr_t)dlopen(path, RTLD_NOW);
	return library->l_addr;
}

void private_library_relocate(const struct link_map *library)
{
	(void)library;
}

void *dynamic_find(const struct link_map *map, const char *name)
{
	return dlsym((void *)map->l_addr, name);
}

bool rules_find_row(uintptr_t address, struct cfi_row *row)
{
	(void)address;
	*row = (struct cfi_row){ 0 };
	row->state.cfa_register = options & HAS_FRAME_POINTER ? REGISTER_FP : REGISTER_SP;
	return options & HAS_UNWIND_ROWS;
}

enum region_outcome code_regions_find(uintptr_t pc, struct code_region *region)
{
	(void)pc;
	(void)region;
	return REGION_NOT_EXECUTABLE;
}

/* Gives the end of a page for the code. The next cannot be read. */
static uint8_t *start(void)
{
	uint8_t *pages =
		mmap(NULL, 2 * (size_t)PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	invariant(mprotect(pages, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0);
	form_cache_start(kernel_map(FORM_CACHE_BYTES, PROT_READ | PROT_WRITE));
	invariant(decoder_start("libZydis.so") && code_cache_start() && lookup_table_start() &&
	          direct_tables_start());
	return pages + PAGE_BYTES;
}

static bool is_boundary(const struct source *source, uintptr_t pc)
{
	for (size_t i = 0; i < source->count; i++)
		if (source->instructions[i].pc == pc)
			return true;
	return pc == source->end;
}

/* A signal at `at` must show an address of the original, and a stack pointer near the real one. */
static void check_recovery(const struct source *source, const uint8_t *at)
{
	static greg_t stack[1 << 14];
	greg_t *top = stack + COUNT_OF(stack) / 4;
	mcontext_t machine = { .gregs = { [REG_RIP] = (greg_t)at,
		                          [REG_RSP] = (greg_t)top,
		                          [REG_RAX] = (greg_t)source->pc } };

	/* Where a branch has as good as happened, its target is on the stack. */
	top[0] = (greg_t)source->pc;
	invariant(program_state_recover(&machine));
	invariant(is_boundary(source, (uintptr_t)machine.gregs[REG_RIP]));
	invariant(labs(machine.gregs[REG_RSP] - (greg_t)top) <= 2 * (long)RED_ZONE);
}

static bool is_operand_of(const struct source *source, uintptr_t address)
{
	for (size_t i = 0; i < source->count; i++)
		if (source->instructions[i].rip_offset && source->instructions[i].target == address)
			return true;
	return false;
}

static void check_copy(const struct source *source, const struct arena *arena)
{
	const uint8_t *end = arena->areas[AREA_CODE].next;
	const struct fragment *fragment = arena_fragment_at(arena, (uintptr_t)end - 1);
	const struct position *position = fragment->positions;
	const struct position *last = position + fragment->position_count;
	struct instruction copied = { 0 };

	invariant(fragment->pc == source->pc && position->offset == 0);
	invariant(is_boundary(source, fragment->pc + fragment->source_size));
	for (const uint8_t *at = fragment->code; at < end; at += copied.length) {
		invariant(decode(at, (size_t)(end - at), (uintptr_t)at, &copied));
		invariant(copied.flow != FLOW_UNSUPPORTED);
		if (copied.flow >= FLOW_BRANCH && copied.flow <= FLOW_CALL)
			invariant(code_cache_arena_at(copied.target));
		if (copied.rip_offset)
			invariant(code_cache_arena_at(copied.target) ||
			          is_operand_of(source, copied.target));
		check_recovery(source, at);
		/* Each position is at the start of an instruction. */
		for (; position < last && fragment->code + position->offset <= at; position++)
			invariant(fragment->code + position->offset == at);
	}
	for (const struct area *area = arena->areas; area < arena->areas + AREA_COUNT; area++)
		invariant(area->next <= area->end);
}

/* The runtime never reuses an arena, because a thread may be running there. */
static void empty_arenas(struct range code)
{
	struct arena *arena;

	invalidate_copies(code);
	for (size_t i = 0; (arena = code_cache_arena(i)); i++) {
		for (struct area *area = arena->areas; area < arena->areas + AREA_COUNT; area++)
			area->next = area->start;
		arena->routines = NULL;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t *end;
	static struct source source;

	if (size < 2 || size > PAGE_BYTES)
		return 0;
	if (!end)
		end = start();
	options = data[0];
	lookup_table_is_wide = options & IS_WIDE;
	overwritten_filter = options & HAS_FILTER ? (uint8_t *)(1 << 30) : NULL;
	uintptr_t pc = (uintptr_t)memcpy(end - (size - 1), data + 1, size - 1);
	const struct code_region region = { { pc, (uintptr_t)end },
		                            .is_volatile = options & IS_VOLATILE,
		                            .is_checked = !(options & IS_UNCHECKED) };

	for (int i = 0; i < MAX_FRAGMENTS && pc < region.range.end; i++) {
		enum copy_outcome outcome =
			copy_fragment(&region, pc, (options >> ENTRY_KIND_SHIFT) % NO_ENTRY, 0,
		                      &(uintptr_t){ 0 });

		invariant(outcome != COPY_NO_MEMORY);
		source_read(&source, &region, pc, UINTPTR_MAX);
		if (outcome == COPY_MADE)
			check_copy(&source, code_cache_arena_for(pc));
		pc = MAX(source.end, pc + 1);
	}
	empty_arenas(region.range);
	return 0;
}
