#include "guest/core/source_lines.h"

#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	BUCKETS = 1 << 12
};

struct known_place {
	struct place place;
	uint32_t frame;
	struct known_place *next;
	char file[];
};

/* Readers take no lock. */
static _Atomic(struct known_place *) buckets[BUCKETS];

static uint32_t find_frame(const struct known_place *known, const struct place *place)
{
	for (; known; known = known->next)
		if (known->place.line == place->line && known->place.subtype == place->subtype &&
		    strcmp(known->file, place->file) == 0)
			return known->frame;
	return 0;
}

static uint32_t add_frame(_Atomic(struct known_place *) *bucket, const struct place *place)
{
	size_t size = strlen(place->file) + 1;
	struct known_place *known = pages_keep(sizeof *known + size);

	if (!known)
		return 0;
	known->place = *place;
	known->place.file = memcpy(known->file, place->file, size);
	known->frame = unwind_add_label(&known->place);
	known->next = *bucket;
	if (known->frame)
		*bucket = known;
	return known->frame;
}

uint32_t places_push(struct thread *thread, struct place place, uint32_t stack)
{
	size_t hash = place.line + 97 * strlen(place.file) + 389 * (size_t)place.subtype;
	_Atomic(struct known_place *) *bucket = &buckets[hash % BUCKETS];
	uint32_t frame = find_frame(*bucket, &place);

	if (!frame) {
		slow_lock();
		frame = find_frame(*bucket, &place);
		frame = frame ? frame : add_frame(bucket, &place);
		slow_unlock();
	}
	return frame ? unwind_push(thread->unwinder, frame, stack) : stack;
}

const struct place *places_on(uint32_t stack)
{
	const struct unwind_frame *top =
		stack ? unwind_frame_at(unwind_stack_at(stack)->frame) : NULL;

	return top && top->module == UNWIND_LABEL ? (const struct place *)top->address : NULL;
}
