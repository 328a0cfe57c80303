#include "guest/access/x86_64/form_cache.h"

#include "guest/access/code_cache.h"

#include <string.h>

enum {
	LONGEST_FORM = 7,
	LENGTH_BITS = 12,
	SLOT_BITS = 16,
	FIRST_SLOT_BITS = 12,
	MAX_FORMS = 1 << 15
};

struct known_form {
	uint64_t key;
	struct instruction_form form;
	struct instruction instruction;
};

/* The newest form with one hash. The tag spares a look at most of those that differ. */
struct slot {
	uint16_t tag, form;
};

static struct {
	size_t count;
	/* By the first two bytes, a bit for each length of form that has been seen. */
	uint8_t lengths[1 << LENGTH_BITS];
	struct slot slots[1 << SLOT_BITS];
	struct known_form forms[MAX_FORMS]; /* the first is unused */
} * cache;

bool form_cache_start(void)
{
	cache = code_cache_map_table(sizeof *cache, false);
	return cache;
}

/* The form's bytes, under a bit that gives their number. */
static uint64_t key_of(const uint8_t *bytes, unsigned length)
{
	uint64_t top = (uint64_t)1 << 8 * length;
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	return (word & (top - 1)) | top;
}

static uint64_t hash_of(uint64_t key)
{
	return key * 0x9E3779B97F4A7C15U;
}

static uint16_t tag_of(uint64_t key)
{
	return (uint16_t)(hash_of(key) >> 32);
}

/* A short process uses only the first slots, and so touches few pages. */
static struct slot *slot_of(uint64_t key)
{
	return &cache->slots[hash_of(key) >>
	                     (64 - (cache->count < 1 << (FIRST_SLOT_BITS - 1) ? FIRST_SLOT_BITS
	                                                                      : SLOT_BITS))];
}

static uint8_t *lengths_of(const uint8_t *bytes)
{
	return &cache->lengths[hash_of(key_of(bytes, 2)) >> (64 - LENGTH_BITS)];
}

static int32_t value_of(const uint8_t *bytes, struct field field)
{
	int32_t value = 0;

	if (field.size == sizeof value)
		memcpy(&value, bytes + field.offset, sizeof value);
	return field.size == 1 ? (int8_t)bytes[field.offset] : value;
}

/* No instruction is the beginning of another, so at most one length can match. */
bool form_cache_find(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction)
{
	for (unsigned lengths = *lengths_of(bytes) | 1U << 1; lengths; lengths &= lengths - 1) {
		uint64_t key = key_of(bytes, (unsigned)__builtin_ctz(lengths));
		struct slot slot = *slot_of(key);
		const struct known_form *known = &cache->forms[slot.form];

		if (slot.tag != tag_of(key) || known->key != key)
			continue;
		int32_t displacement = value_of(bytes, known->form.displacement);

		*instruction = known->instruction;
		instruction->pc = pc;
		instruction->accesses[0].address.displacement = instruction->operand.displacement =
			displacement;
		instruction->target = instruction_end(instruction) +
		                      (uintptr_t)(instruction->rip_offset
		                                          ? displacement
		                                          : value_of(bytes, known->form.distance));
		return true;
	}
	return false;
}

void form_cache_add(const uint8_t *bytes, struct instruction_form form,
                    const struct instruction *instruction)
{
	if (form.opcode_bytes > LONGEST_FORM || cache->count == MAX_FORMS - 1)
		return;
	uint64_t key = key_of(bytes, form.opcode_bytes);

	cache->forms[++cache->count] = (struct known_form){ key, form, *instruction };
	*lengths_of(bytes) |= (uint8_t)(1 << form.opcode_bytes);
	*slot_of(key) = (struct slot){ tag_of(key), (uint16_t)cache->count };
}
