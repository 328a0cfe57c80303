#include "guest/access/fragment_writer.h"

#include "shared/base/invariant.h"

struct emitter emitter_begin(struct arena *arena, uintptr_t pc)
{
	struct area *areas = arena->areas;
	struct fragment *fragment = (struct fragment *)areas[AREA_FRAGMENTS].next;

	arena->is_being_written = true;
	/* Filled in before it is counted: signal handlers search the fragments without a lock. */
	*fragment = (struct fragment){ pc, areas[AREA_CODE].next,
		                       (const struct position *)areas[AREA_POSITIONS].next,
		                       .next = NULL };
	area_take(&areas[AREA_FRAGMENTS], sizeof *fragment);
	return (struct emitter){ arena, fragment, fragment->code, pc };
}

struct fragment *emitter_end(struct emitter *emitter)
{
	struct fragment *fragment = emitter->fragment;
	struct area *areas = emitter->arena->areas;

	invariant(emitter->at - fragment->code < MAX_FRAGMENT_CODE);
	area_take(&areas[AREA_CODE], (size_t)(emitter->at - fragment->code));
	area_take(&areas[AREA_POSITIONS], fragment->position_count * sizeof(struct position));
	emitter->arena->is_being_written = false;
	return fragment;
}

void emit_entry(struct emitter *emitter, unsigned state, enum entry_kind kind)
{
	struct fragment *fragment = emitter->fragment;

	invariant(emitter->pc - fragment->pc < MAX_FRAGMENT_SOURCE);
	((struct position *)fragment->positions)[fragment->position_count++] =
		(struct position){ (uint32_t)(emitter->at - fragment->code),
		                   (uint32_t)(emitter->pc - fragment->pc), state, kind };
}

void emit_position(struct emitter *emitter, unsigned state)
{
	emit_entry(emitter, state, NO_ENTRY);
}
