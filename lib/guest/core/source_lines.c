#include "guest/core/source_lines.h"

#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	BUCKETS = 1 << 12
};

struct known_line {
	struct source_line source;
	uint32_t frame;
	struct known_line *next;
	char file[];
};

/* Readers take no lock. */
static _Atomic(struct known_line *) buckets[BUCKETS];

static uint32_t find_frame(const struct known_line *known, const struct source_line *source)
{
	for (; known; known = known->next)
		if (known->source.line == source->line &&
		    known->source.subtype == source->subtype &&
		    strcmp(known->file, source->file) == 0)
			return known->frame;
	return 0;
}

static uint32_t add_frame(_Atomic(struct known_line *) *bucket, const struct source_line *source)
{
	size_t size = strlen(source->file) + 1;
	struct known_line *known = pages_keep(sizeof *known + size);

	if (!known)
		return 0;
	known->source = *source;
	known->source.file = memcpy(known->file, source->file, size);
	known->frame = unwind_add_label(&known->source);
	known->next = *bucket;
	if (known->frame)
		*bucket = known;
	return known->frame;
}

uint32_t source_lines_push(struct thread *thread, struct source_line source, uint32_t stack)
{
	size_t hash = source.line + 97 * strlen(source.file) + 389 * (size_t)source.subtype;
	_Atomic(struct known_line *) *bucket = &buckets[hash % BUCKETS];
	uint32_t frame = find_frame(*bucket, &source);

	if (!frame) {
		slow_lock();
		frame = find_frame(*bucket, &source);
		frame = frame ? frame : add_frame(bucket, &source);
		slow_unlock();
	}
	return frame ? unwind_push(thread->unwinder, frame, stack) : stack;
}

const struct source_line *source_lines_top_of(uint32_t stack)
{
	const struct unwind_frame *top =
		stack ? unwind_frame_at(unwind_stack_at(stack)->frame) : NULL;

	invariant(slow_lock_is_held());
	return top && top->module == UNWIND_LABEL ? (const struct source_line *)top->address : NULL;
}
