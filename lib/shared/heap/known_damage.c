#include "shared/heap/known_damage.h"

enum {
	NOTE_COUNT = 4093 /* a prime, since headers lie at even distances */
};

/* It holds for as long as its header has HAS_KNOWN_DAMAGE, which a free or a reuse clears. */
struct note {
	const struct header *header;
	struct range range;
	atomic_flag is_busy;
};

static struct note *_Atomic notes;

static struct note *note_for(const struct header *header)
{
	return &notes[(uintptr_t)header / sizeof *header % NOTE_COUNT];
}

struct range known_damage_of(const struct header *header)
{
	if (!(header->reported_parts & HAS_KNOWN_DAMAGE))
		return (struct range){ 0 };
	return note_for(header)->range;
}

/* Never waits: the thread that is busy with the note may be the one that a handler interrupted. */
static bool widen_note(struct header *header, struct range written)
{
	struct note *none = NULL;

	if (!notes)
		atomic_compare_exchange_strong(&notes, &none,
		                               pages_keep(NOTE_COUNT * sizeof *notes));
	if (!notes || atomic_flag_test_and_set(&note_for(header)->is_busy))
		return false;
	struct note *note = note_for(header);
	bool is_taken = note->header && note->header->reported_parts & HAS_KNOWN_DAMAGE;
	bool has_room = !is_taken || note->header == header;

	if (has_room) {
		note->header = header;
		note->range = is_taken ? (struct range){ MIN(note->range.start, written.start),
			                                 MAX(note->range.end, written.end) }
		                       : written;
		header->reported_parts |= HAS_KNOWN_DAMAGE;
	}
	atomic_flag_clear(&note->is_busy);
	return has_room;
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
