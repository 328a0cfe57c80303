/* Turns the record of an error back into the deed. */
#include "host/replay/worker/worker.h"

enum {
	MAX_STRAY_BYTES = 1 << 16,
	UNRECORDED_BYTE = 'A'
};

/* The offset is the trace's word, so this must not be pointer arithmetic. */
static char *byte_at(const struct staged_error *staged, uint64_t index)
{
	return (char *)((uintptr_t)staged->block + (uint64_t)staged->error.offset + index);
}

char *bad_pointer(const struct staged_error *staged, char *on_stack)
{
	static _Alignas(16) char static_data[64];

	if (staged->block)
		return staged->error.kind == ERROR_INVALID_FREE ? byte_at(staged, 0)
		                                                : staged->block;
	return staged->error.region == REGION_STACK ? on_stack : static_data + 32;
}

void stray_access(const struct staged_error *staged,
                  bool (*may_touch)(const struct staged_error *staged, const char *byte))
{
	const struct heap_error *error = &staged->error;
	bool has_bytes = error->length && error->length <= ERROR_BYTES_KEPT;
	uint64_t length = error->length ? error->length : 1;
	uint64_t count = length < MAX_STRAY_BYTES ? length : MAX_STRAY_BYTES;
	/* Of a long run, the part next to the block. */
	uint64_t first = error->kind == ERROR_UNDERFLOW ? length - count : 0;

	for (uint64_t i = first; i - first < count; i++) {
		char *byte = byte_at(staged, i);

		if (!may_touch(staged, byte))
			continue;
		if (error_is_read(error))
			(void)*(volatile char *)byte;
		else
			*(volatile char *)byte =
				(char)(has_bytes ? error->bytes[i] : UNRECORDED_BYTE);
	}
}
