/* A descriptor's contents, unpacked if its first bytes are those of gzip, zstd or zip. */
#pragma once

#include "host/util/failure.h"

#include <sys/types.h>

struct unpacker;

struct unpacker *unpacker_open(int fd);
void unpacker_close(struct unpacker *unpacker);
/* As read(2). */
ssize_t unpacker_read(struct unpacker *unpacker, char *data, size_t size, struct failure *failure);
/* At the end: whether compressed data stopped in the middle. */
bool unpacker_was_cut(const struct unpacker *unpacker);
