#include "host/util/protobuf.h"

enum {
	WIRE_VARINT = 0,
	WIRE_SIZED = 2,
	WIRE_TYPE_BITS = 3
};

void protobuf_put_varint(protobuf *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		array_push(message, (uint8_t)(value | 0x80));
	array_push(message, (uint8_t)value);
}

void protobuf_put_number(protobuf *message, unsigned field, uint64_t value)
{
	protobuf_put_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
	protobuf_put_varint(message, value);
}

void protobuf_put_bytes(protobuf *message, unsigned field, const void *bytes, size_t size)
{
	protobuf_put_varint(message, field << WIRE_TYPE_BITS | WIRE_SIZED);
	protobuf_put_varint(message, size);
	array_reserve(message, message->count + size);
	if (size)
		memcpy(message->items + message->count, bytes, size);
	message->count += size;
}

void protobuf_put_part(protobuf *message, unsigned field, protobuf *part)
{
	protobuf_put_bytes(message, field, part->items, part->count);
	part->count = 0;
}
