/* Encodes the fields of a Protocol Buffers message. */
#pragma once

#include "host/util/memory.h"

#include <stdint.h>

/* The encoded fields so far. Starts zeroed. */
typedef ARRAY(uint8_t) protobuf;

/* A bare number, as in a packed list. */
void protobuf_put_varint(protobuf *message, uint64_t value);
void protobuf_put_number(protobuf *message, unsigned field, uint64_t value);
void protobuf_put_bytes(protobuf *message, unsigned field, const void *bytes, size_t size);
/* An inner message or a packed list, which is then emptied for the next. */
void protobuf_put_part(protobuf *message, unsigned field, protobuf *part);
