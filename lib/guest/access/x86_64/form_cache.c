#include "guest/access/x86_64/form_cache.h"

#include "shared/session/session.h"

#include <string.h>
#include <sys/param.h>

enum {
	LONGEST_FORM = 7,
	LENGTH_BITS = 12,
	SLOT_BITS = 15,

	MAX_FORMS = 1 << 15,
	COMMON_FORMS = 1 << 12
};

struct known_form {
	uint64_t key;
	struct instruction_form form;
	struct instruction instruction;
};

/* The newest form with one hash. The tag spares a look at most of those that differ. */
struct slot {
	_Alignas(uint32_t) uint16_t tag;
	uint16_t form;
};

static struct {
	_Atomic uint32_t count;
	/* By the first two bytes, a bit for each length of form that has been seen. */
	_Atomic uint8_t lengths[1 << LENGTH_BITS];
	_Atomic struct slot slots[1 << SLOT_BITS];
	struct known_form forms[MAX_FORMS]; /* the first is unused */
} * cache;

static_assert(sizeof *cache <= FORM_CACHE_BYTES, "it lies in the session");

void form_cache_start(void *memory)
{
	cache = memory;
	if (!cache->count)
		return;
	/* Read in order, the commonest forms reach this core far sooner than they would one by one.
	 */
	const volatile uint8_t *end =
		(const uint8_t *)&cache->forms[MIN(cache->count, (uint32_t)COMMON_FORMS)];

	for (const volatile uint8_t *at = memory; at < end; at += CACHE_LINE)
		(void)*at;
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

static _Atomic struct slot *slot_of(uint64_t key)
{
	return &cache->slots[hash_of(key) >> (64 - SLOT_BITS)];
}

static _Atomic uint8_t *lengths_of(const uint8_t *bytes)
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
	if (form.opcode_bytes > LONGEST_FORM || cache->count >= MAX_FORMS)
		return;
	uint64_t key = key_of(bytes, form.opcode_bytes);
	uint32_t index = ++cache->count;

	if (index >= MAX_FORMS)
		return;
	cache->forms[index] = (struct known_form){ key, form, *instruction };
	*lengths_of(bytes) |= (uint8_t)(1 << form.opcode_bytes);
	*slot_of(key) = (struct slot){ tag_of(key), (uint16_t)index };
}
