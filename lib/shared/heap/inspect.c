#include "shared/heap/inspect.h"

#include "shared/heap/damage.h"
#include "shared/heap/page_guards.h"

bool heap_owns(const void *pointer)
{
	return span_of(pointer);
}

bool heap_first_span(struct range range, struct range *span)
{
	const struct span *found = span_between(range.start, range.end);

	*span = found ? (struct range){ (uintptr_t)found->start, (uintptr_t)found->end }
	              : (struct range){ range.end, range.end };
	range_take_if_lower(span, page_guards_reserve(), range);
	return span->start < range.end;
}

static struct span *next_span(const struct span *span)
{
	return span_between(span ? (uintptr_t)span->end : 0, UINTPTR_MAX);
}

/* The header of the slot whose bytes or guards hold the address, or NULL. */
static ALWAYS_INLINE struct header *header_near(const void *pointer, struct heap_block *block)
{
	struct span *span = span_of(pointer);

	if (!span)
		return NULL;
	uint32_t slot = slot_of(span, (const char *)pointer + front_guard_of(span));

	if (slot > span->slot_count || state_of(&span->headers[slot]) == STATE_UNUSED)
		return NULL;
	describe_block(span, &span->headers[slot], extent_of(span, slot).start, block);
	return &span->headers[slot];
}

bool heap_find(const void *pointer, struct heap_block *block)
{
	return header_near(pointer, block);
}

bool heap_find_live(const void *pointer, struct heap_block *block)
{
	return heap_find(pointer, block) && block->is_live && block->address == (uintptr_t)pointer;
}

unsigned heap_alignment_log2(const void *start)
{
	const struct span *span = span_of(start);

	return span->headers[slot_of(span, start)].is.alignment_log2;
}

bool heap_set_type(const void *pointer, enum block_type type)
{
	struct heap_block block;
	struct header *header = header_near(pointer, &block);

	if (!header || !block.is_live || block.address != (uintptr_t)pointer)
		return false;
	header->is.type = type;
	return true;
}

void heap_set_scan_mark(const void *start, unsigned mark)
{
	struct span *span = span_of(start);

	span->headers[slot_of(span, start)].is.scan_mark = mark;
}

size_t heap_check(enum error_moment moment, uint32_t stack)
{
	size_t damaged = 0;

	for (struct span *span = next_span(NULL); span; span = next_span(span))
		damaged += damage_check_span(span, moment, stack);
	return damaged;
}

void heap_walk(void (*visit)(const struct heap_block *block, void *context), void *context)
{
	for (struct span *span = next_span(NULL); span; span = next_span(span)) {
		for (uint32_t slot = 1; slot <= span->slot_count; slot++) {
			struct header_version seen = header_version(&span->headers[slot]);

			if (seen.state != STATE_LIVE)
				continue;
			struct heap_block block = block_at(span, slot, extent_of(span, slot).start);

			if (header_is_unchanged(&span->headers[slot], seen))
				visit(&block, context);
		}
	}
}
