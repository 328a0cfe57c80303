/* Repeats the bad access or bad free that a recorded error describes. */
#include "host/replay/worker/worker.h"

enum {
	MAX_STRAY_BYTES = 1 << 16,
	UNRECORDED_BYTE = 'A'
};

/* A damaged trace can give any offset, and pointer arithmetic with it would be undefined. */
static char *byte_at(const struct replayed_error *replayed, uint64_t index)
{
	return (char *)((uintptr_t)replayed->block + (uint64_t)replayed->error.offset + index);
}

char *bad_pointer(const struct replayed_error *replayed, char *on_stack)
{
	static _Alignas(16) char static_data[64];

	if (replayed->block)
		return replayed->error.kind == ERROR_INVALID_FREE ? byte_at(replayed, 0)
		                                                  : replayed->block;
	return replayed->error.region == REGION_STACK ? on_stack : static_data + 32;
}

void stray_access(const struct replayed_error *replayed,
                  bool (*may_touch)(const struct replayed_error *replayed, const char *byte))
{
	const struct heap_error *error = &replayed->error;
	bool has_bytes = error->moment != MOMENT_ACCESS && error->length &&
	                 error->length <= ERROR_BYTES_KEPT;
	uint64_t length = error->length ? error->length : 1;
	uint64_t count = length < MAX_STRAY_BYTES ? length : MAX_STRAY_BYTES;
	/* Of a long stretch of damage, only the part next to the block is repeated. */
	uint64_t first = error->kind == ERROR_UNDERFLOW ? length - count : 0;

	for (uint64_t i = first; i - first < count; i++) {
		char *byte = byte_at(replayed, i);

		if (!may_touch(replayed, byte))
			continue;
		if (error_is_read(error))
			(void)*(volatile char *)byte;
		else
			*(volatile char *)byte =
				(char)(has_bytes ? error->bytes[i] : UNRECORDED_BYTE);
	}
}
