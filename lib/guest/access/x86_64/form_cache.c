#include "guest/access/x86_64/form_cache.h"

#include "shared/session/session.h"

#include <string.h>
#include <sys/param.h>

enum {
	LONGEST_FORM = 7,
	TELLING_BYTES = 3, /* they nearly always give a form's length */
	LENGTH_BITS = 14,
	BUCKET_BITS = 14,
	MAX_FORMS = 1 << 15,
	COMMON_FORMS = 1 << 12,
	/* What comes before depends on where the instruction is. */
	DESCRIPTION_OFFSET = offsetof(struct instruction, accesses)
};

struct known_form {
	_Alignas(CACHE_LINE) uint64_t key;
	struct instruction_form form;
	uint8_t description[sizeof(struct instruction) - DESCRIPTION_OFFSET];
};

static_assert(sizeof(struct known_form) == CACHE_LINE, "most are cold when they are wanted");

/* The two newest forms with one hash. The newer one's tag tells them apart. */
struct bucket {
	_Alignas(uint64_t) uint16_t tag;
	uint16_t form, older_form;
	/* So that the search for the next instruction need not wait for this one's form. */
	uint8_t length, older_length;
};

static struct {
	_Atomic uint32_t count;
	/* By a form's first bytes, a bit for each length of form that has been seen. */
	_Atomic uint8_t lengths[1 << LENGTH_BITS];
	_Atomic struct bucket buckets[1 << BUCKET_BITS];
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

static _Atomic struct bucket *bucket_of(uint64_t key)
{
	return &cache->buckets[hash_of(key) >> (64 - BUCKET_BITS)];
}

static _Atomic uint8_t *lengths_of(const uint8_t *bytes, unsigned count)
{
	return &cache->lengths[hash_of(key_of(bytes, count)) >> (64 - LENGTH_BITS)];
}

/* Without branches, which would make the next instruction's search wait for this one's form. */
static int32_t value_of(const uint8_t *bytes, struct field field)
{
	int32_t value;

	memcpy(&value, bytes + field.offset, sizeof value);
	return (value & -(field.size == sizeof value)) | ((int8_t)value & -(field.size == 1));
}

/* No instruction is the beginning of another, so at most one length can match. */
bool form_cache_find(const uint8_t *bytes, uintptr_t pc, struct instruction *instruction)
{
	unsigned lengths = 0;

	for (unsigned count = 1; count <= TELLING_BYTES; count++)
		lengths |= *lengths_of(bytes, count) &
		           (count < TELLING_BYTES ? 1U << count : ~0U << count);
	for (; lengths; lengths &= lengths - 1) {
		uint64_t key = key_of(bytes, (unsigned)__builtin_ctz(lengths));
		struct bucket bucket = *bucket_of(key);
		bool is_newer = bucket.tag == tag_of(key);
		const struct known_form *known =
			&cache->forms[is_newer ? bucket.form : bucket.older_form];

		if (known->key != key)
			continue;
		int32_t displacement = value_of(bytes, known->form.displacement);

		memcpy((char *)instruction + DESCRIPTION_OFFSET, known->description,
		       sizeof known->description);
		instruction->length = is_newer ? bucket.length : bucket.older_length;
		instruction->pc = pc;
		instruction->accesses[0].address.displacement = instruction->operand.displacement =
			displacement;
		instruction->target = instruction_end(instruction) +
		                      (uintptr_t)value_of(bytes, known->form.distance);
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
	struct known_form *known = &cache->forms[index];

	known->key = key;
	known->form = form;
	if (instruction->rip_offset)
		known->form.distance = form.displacement;
	memcpy(known->description, (const char *)instruction + DESCRIPTION_OFFSET,
	       sizeof known->description);
	*lengths_of(bytes, MIN(form.opcode_bytes, (unsigned)TELLING_BYTES)) |=
		(uint8_t)(1 << form.opcode_bytes);
	struct bucket old = *bucket_of(key);

	*bucket_of(key) = (struct bucket){ tag_of(key), (uint16_t)index, old.form,
		                           instruction->length, old.length };
}
