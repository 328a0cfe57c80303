#include "guest/access/translator.h"

#include "guest/access/backend.h"
#include "guest/access/gate.h"
#include "guest/access/invalidation.h"
#include "guest/access/lookup_table.h"
#include "guest/access/overwritten_marks.h"
#include "guest/access/translator_lock.h"

enum {
	/* A stale copy leads to the next. After this many, all branches are linked anew. */
	LONGEST_STALE_CHAIN = 8
};

_Atomic bool translator_is_on;

bool translator_start(struct session *session)
{
	bool has_memory = code_cache_arena_for((uintptr_t)translator_start) && code_cache_start() &&
	                  lookup_table_start() && translator_lock_start();
	enum coverage_loss loss = has_memory ? backend_start(session) : LOSS_NO_EXECUTABLE_MEMORY;

	if (loss != LOSS_COUNT)
		coverage_note_loss(loss);
	translator_is_on = loss == LOSS_COUNT;
	return translator_is_on;
}

static void stop(void *loss)
{
	coverage_note_loss(*(const enum coverage_loss *)loss);
	translator_is_on = false;
	invalidate_all_copies();
}

void translator_stop(enum coverage_loss loss)
{
	if (translator_is_on)
		with_translator_lock(stop, &loss);
}

struct resolution {
	uintptr_t pc;
	enum entry_kind kind;
	const struct fragment_exit *exit; /* or NULL */
	bool is_looked_up;
	struct destination found;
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
	if (copied == COPY_WOULD_BE_NOTICED)
		stop(&(enum coverage_loss){ LOSS_LOAD_HARDENING });
	if (copied == COPY_IMPOSSIBLE)
		coverage_note_loss(LOSS_UNKNOWN_INSTRUCTION);
	return code_cache_find(pc, ENTRY_PLAIN);
}

/* Gives the generation of its successor. */
static uint8_t retire_stale(uintptr_t site)
{
	const struct fragment *stale = arena_fragment_at(code_cache_arena_at(site), site);
	uint8_t generation = stale->generation + 1;

	code_cache_remove(stale);
	if (generation % LONGEST_STALE_CHAIN == 0)
		invalidate_connections((struct range){ stale->pc, stale->pc + 1 });
	return generation;
}

/*
 * A process that is no longer short gets the wide lookup table. Its code is then copied anew, with
 * the quicker searches that this allows; most of what has run so far never runs again.
 */
static void widen_lookup_table(void)
{
	invalidate_all_copies();
	lookup_table_widen();
}

static bool connect_exit(const struct fragment_exit *exit, const uint8_t *entry)
{
	invalidation_note_connection(exit);
	return exits_connect(exit, entry);
}

static void resolve(void *argument)
{
	struct resolution *wanted = argument;
	uintptr_t pc = wanted->pc;
	const struct fragment_exit *exit = wanted->exit;
	uintptr_t detour = 0;
	/* A native function that has gone over to a copy meanwhile comes back to these. */
	bool is_ours = pc == (uintptr_t)gate_native_return || code_cache_arena_at(pc);
	const uint8_t *code = is_ours ? (const uint8_t *)pc : NULL;
	const uint8_t *hot = wanted->is_looked_up ? lookup_table_take_hot(pc, wanted->kind) : NULL;
	uint8_t generation = exit && exit->is_stale ? retire_stale((uintptr_t)exit->site) : 0;

	if (!lookup_table_is_wide && (hot || lookup_table_is_crowded()))
		widen_lookup_table();
	else if (hot)
		exits_favour(pc, wanted->kind, hot);
	if (!code && translator_is_on && !(code = code_cache_find(pc, ENTRY_PLAIN)))
		code = make_copy(pc, wanted->kind, generation, &detour);
	if (detour) {
		*wanted = (struct resolution){ .pc = detour };
		resolve(wanted);
		return;
	}
	const uint8_t *entry = code ? exits_make_entry(pc, wanted->kind, code) : NULL;

	/* Without memory a branch keeps going through the gate, which is slow but right. */
	if (entry && exit && !connect_exit(exit, entry))
		entry = NULL;
	if (entry && wanted->is_looked_up && !hot)
		lookup_table_add(pc, wanted->kind, entry);
	wanted->found = (struct destination){ code ? code : (const uint8_t *)pc, entry };
}

static struct destination resolve_locked(struct resolution *wanted)
{
	with_translator_lock(resolve, wanted);
	return wanted->found;
}

const uint8_t *translator_resume(uintptr_t pc)
{
	return resolve_locked(&(struct resolution){ .pc = pc }).code;
}

struct destination translator_look_up(uintptr_t pc, enum entry_kind kind)
{
	return resolve_locked(&(struct resolution){ pc, kind, .is_looked_up = true });
}

struct destination translator_follow(const struct fragment_exit *exit)
{
	return resolve_locked(&(struct resolution){ exit->target, exit->kind, .exit = exit });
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
		invalidate_copies(change->range);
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
		invalidate_all_copies();
}

void translator_note_stray_write(uintptr_t pc, uintptr_t address, size_t size)
{
	if (overwritten_marks_have_room(pc))
		with_translator_lock(add_stray_write, &(struct stray_write){ pc, address, size });
}
