#include "shared/heap/stray.h"

#include "shared/heap/bounds.h"
#include "shared/heap/damage.h"
#include "shared/heap/known_damage.h"
#include "shared/heap/page_guards.h"

enum {
	/* This near to a live block, an access is not taken for one of a freed neighbour. */
	LIVE_REACH = 16,
	/* Overflows are more common than underflows, and reach farther. */
	UNDERFLOW_HANDICAP = 4
};

/* Or the range's end. */
static uintptr_t first_invalid(struct range access)
{
	for (uintptr_t at = access.start; at < access.end;) {
		size_t valid = heap_valid_bytes(at);

		if (!valid)
			return at;
		if (valid == SIZE_MAX) {
			const struct span *span = span_between(at, access.end);

			return span ? (uintptr_t)span->start : access.end;
		}
		at += valid;
	}
	return access.end;
}

/* The slot that holds the address, or the nearest. */
static struct slot_ref nearest_slot(struct span *span, uintptr_t address)
{
	uint32_t slot = address < (uintptr_t)span->first
	                        ? 1
	                        : MIN(slot_of(span, (void *)address), span->slot_count);

	return (struct slot_ref){ span, &span->headers[slot], slot };
}

static struct range bytes_of(struct slot_ref ref)
{
	struct extent extent = extent_of(ref.span, ref.slot);

	return (struct range){ (uintptr_t)extent.start, (uintptr_t)extent.end };
}

static bool is_live(struct slot_ref ref)
{
	return state_of(ref.header) == STATE_LIVE;
}

/* For an access that begins between two blocks. */
static struct slot_ref likelier(struct slot_ref below, struct slot_ref above, struct range access)
{
	if (!below.span || !above.span)
		return below.span ? below : above;
	size_t past_end = access.start - bytes_of(below).end;
	size_t before_start = bytes_of(above).start - access.start;

	if (is_live(below) && !is_live(above) && past_end < LIVE_REACH)
		return below;
	if (is_live(above) && !is_live(below) && before_start <= LIVE_REACH)
		return above;
	/* Midway, it is the element before the block if it ends there, else a field of one too
	 * many. */
	if (before_start == past_end)
		return access.end >= bytes_of(above).start ? above : below;
	if (before_start <= MIN(past_end, (size_t)LIVE_REACH))
		return above;
	return before_start * UNDERFLOW_HANDICAP < past_end ? above : below;
}

/* The live block in which an access ends. One that began in a gap has then run into it from below.
 */
static struct slot_ref block_reached(struct range access)
{
	size_t valid = heap_valid_bytes(access.end - 1);

	if (!valid || valid == SIZE_MAX)
		return (struct slot_ref){ 0 };
	return nearest_slot(span_of((void *)(access.end - 1)), access.end - 1);
}

static struct slot_ref block_meant(struct range access, uintptr_t invalid)
{
	bool runs_out = invalid > access.start && span_of((void *)access.start);
	uintptr_t address = runs_out ? access.start : invalid;
	struct span *span = span_of((void *)address);

	if (!span || !span->slot_count)
		return (struct slot_ref){ 0 };
	struct slot_ref here = nearest_slot(span, address);

	struct slot_ref reached = block_reached(access);
	bool is_in_block =
		state_of(here.header) != STATE_UNUSED && range_holds(bytes_of(here), address);

	/* Unless it begins right at the end of a block, as an overflow does. */
	if (!is_in_block && reached.span && !heap_valid_bytes(address - 1))
		return reached;
	access.start = address;
	if (state_of(here.header) == STATE_UNUSED)
		return likelier(slot_neighbour(here, -1), slot_neighbour(here, 1), access);
	if (address < bytes_of(here).start)
		return likelier(slot_neighbour(here, -1), here, access);
	if (address >= bytes_of(here).end)
		return likelier(here, slot_neighbour(here, 1), access);
	return here;
}

bool heap_explain_access(struct range access, bool is_write, struct heap_error *error)
{
	uintptr_t invalid = first_invalid(access);
	struct slot_ref ref =
		invalid < access.end ? block_meant(access, invalid) : (struct slot_ref){ 0 };

	if (!ref.span)
		return false;
	struct range block = bytes_of(ref);
	enum error_kind kind = invalid < block.start ? ERROR_UNDERFLOW : ERROR_OVERFLOW;

	if (!is_live(ref))
		kind = is_write ? ERROR_WRITE_AFTER_FREE : ERROR_READ_AFTER_FREE;
	if (kind == ERROR_UNDERFLOW && access.end <= block.end)
		access.end = MIN(access.end, block.start);
	*error = error_about(ref.span, ref.slot, kind, MOMENT_ACCESS, 0);
	error->is_read = !is_write;
	error->offset = (int64_t)(invalid - block.start);
	error->length = MIN(access.end - invalid, MAX_BLOCK_SIZE);
	return true;
}

static void expect_in_span(struct span *span, struct range access, bool is_write)
{
	if (span->kind != SPAN_SLOTS)
		page_guards_expect_fault(span, access, is_write);
	if (!is_write)
		return;
	/* A block's front guard lies in the slot before its own. */
	uint32_t last = nearest_slot(span, MIN(access.end, (uintptr_t)span->end - 1)).slot;

	last = MIN(last + 1, span->slot_count);
	for (uint32_t slot = nearest_slot(span, access.start).slot; slot <= last; slot++)
		known_damage_add((struct slot_ref){ span, &span->headers[slot], slot }, access);
}

void heap_expect_access(struct range access, bool is_write)
{
	for (struct span *span = span_between(access.start, access.end); span;
	     span = span_between((uintptr_t)span->end, access.end))
		if (span->slot_count)
			expect_in_span(span, access, is_write);
}
