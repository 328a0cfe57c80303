#include "host/analysis/fingerprint.h"

#include "host/util/hash.h"
#include "host/util/memory.h"

struct step step_make(const char *name, size_t name_length, uint32_t line_hash)
{
	return (struct step){ name, name_length, hash_bytes(0, name, name_length), line_hash };
}

struct step step_of_frame(const struct frame *frame)
{
	size_t length;
	const char *name = frame_short_name(frame, &length);

	if (!length) {
		const char *place = frame->file ? frame->file : frame->module;

		name = place ? lbasename(place) : "?";
		length = strlen(name);
	}
	return step_make(name, length, frame->is_own ? frame->line_hash : 0);
}

static bool has_step(const struct call_path *path, const struct step *step)
{
	for (size_t i = 0; i < path->count; i++)
		if (path->steps[i].name_hash == step->name_hash &&
		    path->steps[i].line_hash == step->line_hash)
			return true;
	return false;
}

void call_path_of(const struct stack *stack, struct call_path *path)
{
	stack = stack_past_wrappers(stack);
	bool own_only = stack && stack->frame->is_own;

	for (path->count = 0; stack && path->count < MAX_STEPS; stack = stack->caller) {
		if (own_only && !stack->frame->is_own)
			continue;
		struct step step = step_of_frame(stack->frame);

		if (!has_step(path, &step))
			path->steps[path->count++] = step;
	}
}

uint64_t call_path_fingerprint(const struct call_path *path, const char *kind)
{
	uint64_t hash = hash_text(0, kind);

	for (size_t i = 0; i < path->count; i++)
		hash = hash_number(hash_number(hash, path->steps[i].name_hash),
		                   path->steps[i].line_hash);
	return hash;
}

static bool steps_agree(const struct step *a, const struct step *b)
{
	return a->name_hash == b->name_hash &&
	       (a->line_hash == b->line_hash || !a->line_hash || !b->line_hash);
}

static bool is_part_of(const struct call_path *part, const struct call_path *whole)
{
	size_t found = 0;

	for (size_t i = 0; i < whole->count && found < part->count; i++)
		found += steps_agree(&part->steps[found], &whole->steps[i]);
	if (found == part->count)
		/* A bare name says too little to stand for a longer path. */
		return found == whole->count || found > 1 || (found && part->steps[0].line_hash);
	/* With frames missing, the part reaches further out than a full path can. */
	return whole->count == MAX_STEPS && found >= MAX_STEPS / 2 &&
	       steps_agree(&part->steps[found - 1], &whole->steps[MAX_STEPS - 1]);
}

bool call_paths_agree(const struct call_path *a, const struct call_path *b)
{
	return is_part_of(a, b) || is_part_of(b, a);
}

bool call_paths_differ_in_callers(const struct call_path *a, const struct call_path *b)
{
	if (a->count != b->count || !a->count || !steps_agree(&a->steps[0], &b->steps[0]))
		return false;
	for (size_t i = 1; i < a->count; i++)
		if (a->steps[i].name_hash != b->steps[i].name_hash)
			return false;
	return true;
}
