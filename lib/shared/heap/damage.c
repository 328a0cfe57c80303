#include "shared/heap/damage.h"

#include "shared/heap/small_fill.h"

#include <string.h>

heap_error_handler *heap_report;

struct place {
	struct span *span; /* NULL for none */
	uint32_t slot;
};

/* The first and last changed byte in a part of a block. NULL if there is none. */
struct changes {
	char *first, *last;
};

/* A block's front guard, and what is known behind it: the rear guard, or all if it is freed. */
struct survey {
	struct place place;
	struct extent extent;
	bool is_live;
	struct changes front, behind;
};

char *first_unlike(char *start, char *end, uint8_t value)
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
	struct changes changes = { first_unlike(start, end, value), NULL };

	if (changes.first)
		for (changes.last = end - 1;
		     changes.last > changes.first && (uint8_t)*changes.last == value;)
			changes.last--;
	return changes;
}

static struct header *header_at(struct place place)
{
	return &place.span->headers[place.slot];
}

static struct survey survey_of(struct place place)
{
	struct survey survey = { .place = place };
	struct sighting seen = place.span ? sight(header_at(place)) : (struct sighting){ 0 };
	enum block_state state = seen.state;
	bool sealed = state == STATE_FREED && place.span->kind != SPAN_SLOTS;

	if ((state != STATE_LIVE && state != STATE_FREED) || sealed)
		return survey;
	struct extent extent = extent_of(place.span, place.slot);

	survey.extent = extent;
	survey.is_live = state == STATE_LIVE;
	survey.front = changes_in(extent.front, extent.start, GUARD_BYTE);
	survey.behind = survey.is_live ? changes_in(extent.end, extent.rear_end, GUARD_BYTE)
	                               : changes_in(extent.start, extent.rear_end, FREED_BYTE);
	/* Another thread may have freed, reused or resized the block meanwhile. */
	if (!still_holds(header_at(place), seen) || seen.excuses == EXCUSE_ALL)
		return (struct survey){ .place = place };
	return survey;
}

/* The nearest slot in that direction that has ever held a block, here or in the adjoining span. */
static struct place neighbour(struct place place, int direction)
{
	struct span *span = place.span;
	uint32_t slot = place.slot;

	for (int spans = 0; spans < 2 && span && span->kind == SPAN_SLOTS; spans++) {
		for (slot += (uint32_t)direction; slot && slot <= span->slot_count;
		     slot += (uint32_t)direction)
			if (state_of(&span->headers[slot]) != STATE_UNUSED)
				return (struct place){ span, slot };
		span = span_of(direction > 0 ? span->end : span->start - 1);
		slot = span && direction < 0 ? span->slot_count + 1 : 0;
	}
	return (struct place){ 0 };
}

/* Whether one run of damage leaves the lower block and enters the upper. */
static bool joined(const struct survey *lower, const struct survey *upper)
{
	return lower->behind.last && lower->behind.last + GUARD_SIZE >= lower->extent.rear_end &&
	       upper->front.first;
}

/* Whether the damage begins just where an overflow of the block would. */
static bool looks_overrun(const struct survey *survey)
{
	return survey->is_live && survey->behind.first &&
	       survey->behind.first < survey->extent.end + GUARD_SIZE;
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

struct occasion {
	struct place place; /* the block that was being checked */
	enum error_moment moment;
	uint32_t stack;
	enum heap_call call;
};

static void blame(const struct survey *culprit, enum error_kind kind, struct changes changes,
                  const struct occasion *occasion)
{
	struct header *header = header_at(culprit->place);
	uint8_t excuse = kind == ERROR_OVERFLOW ? EXCUSE_REAR : EXCUSE_FRONT;

	if (!culprit->is_live) {
		kind = ERROR_WRITE_AFTER_FREE;
		excuse = EXCUSE_FILL;
	}
	if (header->excuses & excuse)
		return;
	header->excuses |= excuse;
	bool bystander = occasion->moment == MOMENT_FREE && header != header_at(occasion->place);
	struct heap_error error =
		error_about(culprit->place.span, culprit->place.slot, kind,
	                    bystander ? MOMENT_REUSE : occasion->moment, occasion->stack);

	error.offset = changes.first - culprit->extent.start;
	error.length = (uint64_t)(changes.last - changes.first) + 1;
	error.released_by = error.moment == MOMENT_FREE ? occasion->call : CALL_FREE;
	memcpy(error.bytes, changes.first, MIN(error.length, sizeof error.bytes));
	heap_report(&error);
}

static void excuse(const struct survey *victim, uint8_t part)
{
	header_at(victim->place)->excuses |= victim->is_live ? part : EXCUSE_FILL;
}

/*
 * Follows the damage at the edge between two blocks to both its ends, and blames one block:
 * the lowest if it begins at that block's end, else the highest, for reaching down.
 */
static void blame_run(struct survey lowest, struct survey highest, const struct occasion *occasion)
{
	for (struct survey below;
	     below = survey_of(neighbour(lowest.place, -1)),
	     joined(&below, &lowest) && (lowest.is_live || lowest.behind.first);
	     lowest = below)
		excuse(&lowest, EXCUSE_FRONT | EXCUSE_REAR);
	for (struct survey above;
	     above = survey_of(neighbour(highest.place, 1)), joined(&highest, &above);
	     highest = above)
		excuse(&highest, EXCUSE_FRONT | EXCUSE_REAR);
	struct changes run = { lowest.behind.first, highest.front.last };

	if (highest.is_live && !looks_overrun(&lowest) && !highest.behind.first) {
		blame(&highest, ERROR_UNDERFLOW, run, occasion);
		excuse(&lowest, EXCUSE_REAR);
		return;
	}
	if (highest.behind.first && (!highest.is_live || looks_overrun(&highest)))
		run.last = highest.behind.last;
	blame(&lowest, ERROR_OVERFLOW, run, occasion);
	excuse(&highest, EXCUSE_FRONT | (run.last == highest.behind.last ? EXCUSE_REAR : 0));
}

static bool is_excused(const struct survey *survey, uint8_t part)
{
	return header_at(survey->place)->excuses & (survey->is_live ? part : EXCUSE_FILL);
}

static void explain_front(const struct survey *survey, const struct occasion *occasion)
{
	struct survey below = survey_of(neighbour(survey->place, -1));
	struct changes changes = survey->front;

	if (joined(&below, survey)) {
		blame_run(below, *survey, occasion);
		return;
	}
	if (!survey->is_live && survey->behind.last)
		changes.last = survey->behind.last;
	blame(survey, ERROR_UNDERFLOW, changes, occasion);
}

static void explain_behind(const struct survey *survey, const struct occasion *occasion)
{
	struct survey above = survey_of(neighbour(survey->place, 1));

	if (joined(survey, &above))
		blame_run(*survey, above, occasion);
	else
		blame(survey, ERROR_OVERFLOW, survey->behind, occasion);
}

bool damage_check(struct span *span, uint32_t slot, enum error_moment moment, uint32_t stack,
                  enum heap_call call)
{
	struct occasion occasion = { { span, slot }, moment, stack, call };
	struct survey survey = survey_of(occasion.place);

	if (survey.front.first && !is_excused(&survey, EXCUSE_FRONT))
		explain_front(&survey, &occasion);
	if (survey.behind.first && !is_excused(&survey, EXCUSE_REAR))
		explain_behind(&survey, &occasion);
	return survey.front.first || survey.behind.first;
}

size_t damage_check_span(struct span *span, enum error_moment moment, uint32_t stack)
{
	size_t damaged = 0;

	for (uint32_t slot = 1; slot <= span->slot_count; slot++) {
		const struct header *header = &span->headers[slot];
		enum block_state state = state_of(header);

		/* Slots come into use in order. */
		if (state == STATE_UNUSED)
			break;
		if (!span->is_plain || header->is.alignment_log2 ||
		    !(state == STATE_LIVE
		              ? plain_guards_hold(slot_start(span, slot), span->slot_size,
		                                  header->slack)
		              : plain_fill_holds(slot_start(span, slot), span->slot_size)))
			damaged += damage_check(span, slot, moment, stack, CALL_FREE);
	}
	return damaged;
}
