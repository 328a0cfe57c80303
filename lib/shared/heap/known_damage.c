#include "shared/heap/known_damage.h"

enum {
	NOTE_HOMES = 4093, /* a prime, since headers lie at even distances */
	NOTE_PROBES = 32
};

/* It holds for as long as its header has HAS_KNOWN_DAMAGE, which a free or a reuse clears. */
struct note {
	const struct header *header;
	struct range range;
};

static struct note *notes;

static bool is_current(const struct note *note)
{
	return note->header && note->header->reported_parts & HAS_KNOWN_DAMAGE;
}

/* The header's own, else one that is free, else NULL. */
static struct note *note_for(const struct header *header)
{
	struct note *home = &notes[(uintptr_t)header / sizeof *header % NOTE_HOMES];
	struct note *vacant = NULL;

	for (struct note *note = home; note < home + NOTE_PROBES; note++) {
		if (note->header == header)
			return note;
		if (!vacant && !is_current(note))
			vacant = note;
	}
	return vacant;
}

struct range known_damage_of(const struct header *header)
{
	if (!(header->reported_parts & HAS_KNOWN_DAMAGE))
		return (struct range){ 0 };
	/* Pairs with the fence in widen_note(): the note was written before that bit. */
	atomic_thread_fence(memory_order_acquire);
	const struct note *note = note_for(header);

	return note && note->header == header ? note->range : (struct range){ 0 };
}

/* Never waits: the thread that is busy with the notes may be the one that a handler interrupted. */
static bool widen_note(struct header *header, struct range written)
{
	static atomic_flag is_busy;

	if (atomic_flag_test_and_set(&is_busy))
		return false;
	if (!notes)
		notes = pages_keep((NOTE_HOMES + NOTE_PROBES) * sizeof *notes);
	struct note *note = notes ? note_for(header) : NULL;

	if (note) {
		if (is_current(note))
			written = (struct range){ MIN(note->range.start, written.start),
				                  MAX(note->range.end, written.end) };
		*note = (struct note){ header, written };
		atomic_thread_fence(memory_order_release);
		header->reported_parts |= HAS_KNOWN_DAMAGE;
	}
	atomic_flag_clear(&is_busy);
	return note;
}

static bool touches(struct range range, const char *start, const char *end)
{
	return MAX(range.start, (uintptr_t)start) < MIN(range.end, (uintptr_t)end);
}

void known_damage_add(struct slot_ref ref, struct range written)
{
	enum block_state state = state_of(ref.header);
	struct extent extent = extent_of(ref.span, ref.slot);
	uint8_t parts = 0;

	if (state == STATE_FREED && touches(written, extent.front, extent.rear_end))
		parts = PART_FILL;
	if (state == STATE_LIVE)
		parts = (touches(written, extent.front, extent.start) ? PART_FRONT : 0) |
		        (touches(written, extent.end, extent.rear_end) ? PART_REAR : 0);
	if (parts && !widen_note(ref.header, written))
		ref.header->reported_parts |= parts;
}
