#include "shared/heap/damage.h"

#include "shared/heap/known_damage.h"
#include "shared/heap/small_fill.h"

#include <string.h>

enum {
	/* A run of damage may have this many bytes at an end that happen to equal the guard's. */
	UNCHANGED_ENDS = 4
};

static heap_error_handler *error_handler;

void damage_set_handler(heap_error_handler *handler)
{
	error_handler = handler;
}

void heap_report(const struct heap_error *error)
{
	error_handler(error);
}

/* The first and last changed byte in a part of a block. NULL if there is none. */
struct changes {
	char *first, *last;
};

/*
 * What has changed in a block's front guard, and behind that: in its rear guard or, if it is freed,
 * in all of its bytes.
 */
struct damage {
	struct slot_ref ref;
	struct extent extent;
	bool is_live;
	struct changes front, behind;
};

char *first_byte_not(char *start, char *end, uint8_t value)
{
	/* A short memcmp reads under a mask, which is slow beside a page guard. */
	if (end - start > CACHE_LINE && (uint8_t)*start == value &&
	    memcmp(start, start + 1, (size_t)(end - start) - 1) == 0)
		return NULL;
	while (end - start >= 8 && memcmp(start, &(uint64_t){ REPEATED(value) }, 8) == 0)
		start += 8;
	while (start < end && (uint8_t)*start == value)
		start++;
	return start < end ? start : NULL;
}

static struct changes changes_in(char *start, char *end, uint8_t value)
{
	struct changes changes = { first_byte_not(start, end, value), NULL };

	if (changes.first)
		for (changes.last = end - 1;
		     changes.last > changes.first && (uint8_t)*changes.last == value;)
			changes.last--;
	return changes;
}

static struct changes both(struct changes below, struct changes above)
{
	return (struct changes){ below.first ? below.first : above.first,
		                 above.last ? above.last : below.last };
}

static struct changes new_changes_in(char *start, char *end, uint8_t value, struct range known)
{
	char *known_start = MIN(MAX((char *)known.start, start), end);
	char *known_end = MIN(MAX((char *)known.end, start), end);

	return both(changes_in(start, known_start, value), changes_in(known_end, end, value));
}

static struct damage damage_of(struct slot_ref ref)
{
	struct damage damage = { .ref = ref };
	struct header_version seen =
		ref.span ? header_version(ref.header) : (struct header_version){ 0 };
	enum block_state state = seen.state;
	bool is_protected = state == STATE_FREED && ref.span->kind != SPAN_SLOTS;

	if ((state != STATE_LIVE && state != STATE_FREED) || is_protected)
		return damage;
	struct extent extent = extent_of(ref.span, ref.slot);
	struct range known = known_damage_of(ref.header);

	damage.extent = extent;
	damage.is_live = state == STATE_LIVE;
	damage.front = new_changes_in(extent.front, extent.start, GUARD_BYTE, known);
	damage.behind = new_changes_in(extent.end, extent.rear_end, GUARD_BYTE, known);
	if (!damage.is_live)
		damage.behind = both(new_changes_in(extent.start, extent.end, FREED_BYTE, known),
		                     damage.behind);
	/* Another thread may have freed, reused or resized the block meanwhile. */
	if (!header_is_unchanged(ref.header, seen) ||
	    (seen.reported_parts & ALL_PARTS) == ALL_PARTS)
		return (struct damage){ .ref = ref };
	return damage;
}

/* Whether one run of damage leaves the lower block and enters the upper. */
static bool joined(const struct damage *lower, const struct damage *upper)
{
	return lower->behind.last &&
	       lower->behind.last + UNCHANGED_ENDS >= lower->extent.rear_end && upper->front.first;
}

/* Whether the damage begins just where an overflow of the block would. */
static bool looks_overrun(const struct damage *damage)
{
	return damage->is_live && damage->behind.first &&
	       damage->behind.first < damage->extent.end + UNCHANGED_ENDS;
}

struct heap_error error_about(const struct span *span, uint32_t slot, enum error_kind kind,
                              enum error_moment moment, uint32_t stack)
{
	struct heap_block block = block_at(span, slot, extent_of(span, slot).start);

	return (struct heap_error){ .kind = kind,
		                    .moment = moment,
		                    .request = block.request,
		                    .address = block.address,
		                    .size = block.size,
		                    .stack = block.stack,
		                    .free_stack = block.free_stack,
		                    .detected_stack = stack,
		                    .allocated_by = block.call,
		                    .region = REGION_HEAP };
}

struct check_context {
	struct slot_ref ref; /* the block that was being checked */
	enum error_moment moment;
	uint32_t stack;
	enum heap_call call;
};

static void blame(const struct damage *culprit, enum error_kind kind, struct changes changes,
                  const struct check_context *check)
{
	struct header *header = culprit->ref.header;
	uint8_t part = kind == ERROR_OVERFLOW ? PART_REAR : PART_FRONT;

	if (!culprit->is_live) {
		kind = ERROR_WRITE_AFTER_FREE;
		part = PART_FILL;
	}
	if (header->reported_parts & part)
		return;
	header->reported_parts |= part;
	bool is_neighbour = check->moment == MOMENT_FREE && header != check->ref.header;
	struct heap_error error =
		error_about(culprit->ref.span, culprit->ref.slot, kind,
	                    is_neighbour ? MOMENT_REUSE : check->moment, check->stack);

	error.offset = changes.first - culprit->extent.start;
	error.length = (uint64_t)(changes.last - changes.first) + 1;
	error.released_by = error.moment == MOMENT_FREE ? check->call : CALL_FREE;
	memcpy(error.bytes, changes.first, MIN(error.length, sizeof error.bytes));
	heap_report(&error);
}

static void mark_reported(const struct damage *victim, uint8_t part)
{
	victim->ref.header->reported_parts |= victim->is_live ? part : PART_FILL;
}

/*
 * One run of damage can cross several blocks. Follows it to both ends, and blames one block: the
 * lowest for an overflow, if the run begins just past its end; else the highest, for an underflow.
 */
static void blame_run(struct damage lowest, struct damage highest,
                      const struct check_context *check)
{
	for (struct damage below;
	     below = damage_of(slot_neighbour(lowest.ref, -1)),
	     joined(&below, &lowest) && (lowest.is_live || lowest.behind.first);
	     lowest = below)
		mark_reported(&lowest, PART_FRONT | PART_REAR);
	for (struct damage above;
	     above = damage_of(slot_neighbour(highest.ref, 1)), joined(&highest, &above);
	     highest = above)
		mark_reported(&highest, PART_FRONT | PART_REAR);
	struct changes run = { lowest.behind.first, highest.front.last };

	if (highest.is_live && !looks_overrun(&lowest) && !highest.behind.first) {
		blame(&highest, ERROR_UNDERFLOW, run, check);
		mark_reported(&lowest, PART_REAR);
		return;
	}
	if (highest.behind.first && (!highest.is_live || looks_overrun(&highest)))
		run.last = highest.behind.last;
	blame(&lowest, ERROR_OVERFLOW, run, check);
	mark_reported(&highest, PART_FRONT | (run.last == highest.behind.last ? PART_REAR : 0));
}

static bool is_reported(const struct damage *damage, uint8_t part)
{
	return damage->ref.header->reported_parts & (damage->is_live ? part : PART_FILL);
}

static void explain_front(const struct damage *damage, const struct check_context *check)
{
	struct damage below = damage_of(slot_neighbour(damage->ref, -1));
	struct changes changes = damage->front;

	if (joined(&below, damage)) {
		blame_run(below, *damage, check);
		return;
	}
	if (!damage->is_live && damage->behind.last)
		changes.last = damage->behind.last;
	blame(damage, ERROR_UNDERFLOW, changes, check);
}

static void explain_behind(const struct damage *damage, const struct check_context *check)
{
	struct damage above = damage_of(slot_neighbour(damage->ref, 1));

	if (joined(damage, &above))
		blame_run(*damage, above, check);
	else
		blame(damage, ERROR_OVERFLOW, damage->behind, check);
}

bool damage_check(struct span *span, uint32_t slot, enum error_moment moment, uint32_t stack,
                  enum heap_call call)
{
	struct check_context check = { { span, &span->headers[slot], slot }, moment, stack, call };
	struct damage damage = damage_of(check.ref);

	if (damage.front.first && !is_reported(&damage, PART_FRONT))
		explain_front(&damage, &check);
	if (damage.behind.first && !is_reported(&damage, PART_REAR))
		explain_behind(&damage, &check);
	return damage.front.first || damage.behind.first ||
	       check.ref.header->reported_parts & HAS_KNOWN_DAMAGE;
}

static bool is_plainly_intact(const struct span *span, uint32_t slot)
{
	const struct header *header = &span->headers[slot];
	struct small_block block = small_block_at(span, header, slot_start(span, slot));

	if (!span->is_small || header->is.alignment_log2)
		return false;
	/* A block that another thread is replacing may have been read in part. */
	if (block.size - block.last > sizeof(vector))
		return false;
	return state_of(header) == STATE_LIVE ? small_guards_are_intact(block)
	                                      : small_fill_is_intact(block);
}

size_t damage_check_span(struct span *span, enum error_moment moment, uint32_t stack)
{
	size_t damaged = 0;

	for (uint32_t slot = 1; slot <= span->slot_count; slot++) {
		/* Slots come into use in order. */
		if (state_of(&span->headers[slot]) == STATE_UNUSED)
			break;
		if (!is_plainly_intact(span, slot))
			damaged += damage_check(span, slot, moment, stack, CALL_FREE);
	}
	return damaged;
}
