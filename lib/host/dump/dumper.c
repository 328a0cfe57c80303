#include "host/dump/dumper.h"

#include "host/stacks/site.h"

enum {
	NUMBER_ROOM = 24
};

/* Adds a field of `length` characters, or `width` with spaces, and returns its end. */
static ALWAYS_INLINE char *put_field(struct dumper *dumper, size_t length, size_t width)
{
	/* A copy of fixed size needs no call. */
	put_bytes(dumper, "                        ", NUMBER_ROOM);
	dumper->text.count -= NUMBER_ROOM - (length > width ? length : width);
	return dumper->text.items + dumper->text.count;
}

void put_decimal(struct dumper *dumper, uint64_t value, size_t width)
{
	size_t length = 1;

	for (uint64_t power = 10; length < 20 && value >= power; power *= 10)
		length++;
	char *at = put_field(dumper, length, width);

	do
		*--at = (char)('0' + value % 10);
	while (value /= 10);
}

void put_address(struct dumper *dumper, uint64_t value, size_t width)
{
	char *at = put_field(dumper, 2 + (size_t)(67 - __builtin_clzll(value | 1)) / 4, width);

	do
		*--at = "0123456789abcdef"[value % 16];
	while (value /= 16);
	at[-2] = '0';
	at[-1] = 'x';
}

const char *dumper_location(struct dumper *dumper, uint32_t stack)
{
	if (likely(dumper->locations[stack]))
		return dumper->locations[stack];
	const struct frame *frame = stack_site(trace_stacks_get(&dumper->stacks, stack));
	uint64_t *location = id_map_slot(&dumper->locations_by_frame, (uintptr_t)frame + 1);

	if (!*location)
		*location = (uintptr_t)dumper->format->format_location(frame);
	dumper->locations[stack] = (const char *)*location;
	return dumper->locations[stack];
}
