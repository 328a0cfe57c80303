#include "guest/access/translator.h"

#include "guest/access/lookup_table.h"
#include "guest/access/overwritten_marks.h"
#include "guest/access/return_cache.h"
#include "guest/access/translator_lock.h"
#include "guest/access/x86_64/copier.h"
#include "guest/access/x86_64/decoder.h"
#include "guest/access/x86_64/form_cache.h"
#include "guest/access/x86_64/indirect.h"
#include "guest/access/x86_64/links.h"

enum {
	/* A stale copy leads to the next. After this many, all branches are linked anew. */
	LONGEST_STALE_CHAIN = 8
};

static const struct range all_code = { 0, UINTPTR_MAX };

_Atomic bool translator_is_on;

bool translator_start(struct session *session)
{
	form_cache_start(session->form_cache);
	if (!decoder_start(session->decoder_path)) {
		coverage_note_loss(LOSS_NO_DECODER);
		return false;
	}
	struct arena *arena = code_cache_arena_for((uintptr_t)translator_start);

	if (!arena || !code_cache_start() || !lookup_table_start() || !return_cache_start() ||
	    !translator_lock_start()) {
		coverage_note_loss(LOSS_NO_EXECUTABLE_MEMORY);
		return false;
	}
	indirect_prepare_arena(arena);
	gate_return_routine = arena->routines->for_return;
	translator_is_on = true;
	return true;
}

static void stop(void *loss)
{
	coverage_note_loss(*(const enum coverage_loss *)loss);
	translator_is_on = false;
	links_invalidate(all_code);
}

void translator_stop(enum coverage_loss loss)
{
	if (translator_is_on)
		with_translator_lock(stop, &loss);
}

struct resolution {
	uintptr_t pc;
	enum entry_kind kind;
	const struct stub *stub; /* or NULL */
	bool is_looked_up;
	const uint8_t *code;
};

/* NULL if the original has to run. Where it is not executable, it then faults as it would have. */
static const uint8_t *make_copy(uintptr_t pc, enum entry_kind kind, uint8_t generation,
                                uintptr_t *detour)
{
	struct code_region region;
	enum region_outcome found = code_regions_find(pc, &region);

	if (found == REGION_UNREADABLE)
		coverage_note_loss(LOSS_UNREADABLE_CODE);
	if (found != REGION_FOUND)
		return NULL;
	if (region.is_generated)
		coverage_note_loss(LOSS_GENERATED_CODE);
	enum copy_outcome copied = copy_fragment(&region, pc, kind, generation, detour);

	if (copied == COPY_NO_MEMORY)
		stop(&(enum coverage_loss){ LOSS_NO_EXECUTABLE_MEMORY });
	if (copied == COPY_IMPOSSIBLE)
		coverage_note_loss(LOSS_UNKNOWN_INSTRUCTION);
	return code_cache_find(pc, ENTRY_PLAIN);
}

/* Gives the generation of its successor. */
static uint8_t retire_stale(const struct stub *stub)
{
	const struct fragment *stale =
		arena_fragment_at(code_cache_arena_at((uintptr_t)stub), (uintptr_t)stub_site(stub));
	uint8_t generation = stale->generation + 1;

	code_cache_remove(stale);
	if (generation % LONGEST_STALE_CHAIN == 0)
		links_disconnect((struct range){ stale->pc, stale->pc + 1 });
	return generation;
}

static void resolve(void *argument)
{
	struct resolution *wanted = argument;
	uintptr_t pc = wanted->pc;
	const struct stub *stub = wanted->stub;
	uintptr_t detour = 0;
	/* A native function that has gone over to a copy meanwhile comes back to these. */
	bool is_ours = pc == (uintptr_t)gate_native_return || code_cache_arena_at(pc);
	const uint8_t *code = is_ours ? (const uint8_t *)pc : NULL;
	uint8_t generation = stub && stub->kind == STUB_STALE ? retire_stale(stub) : 0;

	if (!code && translator_is_on && !(code = code_cache_find(pc, ENTRY_PLAIN)))
		code = make_copy(pc, wanted->kind, generation, &detour);
	if (detour) {
		*wanted = (struct resolution){ .pc = detour };
		resolve(wanted);
		return;
	}
	wanted->code = code ? code : (const uint8_t *)pc;
	const uint8_t *entry = code ? links_make_entry(pc, wanted->kind, code) : NULL;

	if (entry && stub)
		links_connect(stub, entry);
	if (entry && wanted->is_looked_up)
		lookup_table_add(pc, wanted->kind, entry);
}

static const uint8_t *resolve_locked(struct resolution *wanted)
{
	with_translator_lock(resolve, wanted);
	return wanted->code;
}

const uint8_t *translator_resume(uintptr_t pc)
{
	return resolve_locked(&(struct resolution){ .pc = pc });
}

const uint8_t *translator_look_up(uintptr_t pc, enum entry_kind kind)
{
	return resolve_locked(&(struct resolution){ pc, kind, .is_looked_up = true });
}

const uint8_t *translator_follow(const struct stub *stub)
{
	return resolve_locked(
		&(struct resolution){ stub->pc_plus_one - 1, stub->entry_kind, .stub = stub });
}

struct change {
	enum code_change change;
	struct range range;
	int protection;
};

static void apply_change(void *argument)
{
	const struct change *change = argument;
	bool voids_copies;

	if (change->change == CODE_UNMAPPED)
		voids_copies = code_regions_unmap(change->range);
	else if (change->change == CODE_PROTECTED)
		voids_copies = code_regions_protect(change->range, change->protection);
	else
		voids_copies = code_regions_make_volatile(change->range);
	if (voids_copies)
		links_invalidate(change->range);
}

void translator_note_change(enum code_change change, struct range range, int protection)
{
	if (range.start < range.end)
		with_translator_lock(apply_change, &(struct change){ change, range, protection });
}

static void confine(void *unused)
{
	(void)unused;
	code_cache_stop_growing();
	code_regions_avoid_proc();
}

void translator_confine(void)
{
	with_translator_lock(confine, NULL);
}

struct stray_write {
	uintptr_t pc, address;
	size_t size;
};

static void add_stray_write(void *argument)
{
	const struct stray_write *write = argument;

	if (overwritten_marks_add(write->pc, write->address, write->size))
		links_invalidate(all_code);
}

void translator_note_stray_write(uintptr_t pc, uintptr_t address, size_t size)
{
	if (overwritten_marks_have_room(pc))
		with_translator_lock(add_stray_write, &(struct stray_write){ pc, address, size });
}
