/* What the files behind crtdbg.h share. */
#pragma once

#include "guest/api/api.h"

#define _DEBUG
#define HEAPTRACE_BUILDING_CRT_
#include <heaptrace/crtdbg.h>

#include <inttypes.h>
#include <stdio.h>

/* Microsoft's way to print an address. */
#define CRT_ADDRESS "0x%016" PRIXPTR

/* From the first call on, the flags apply. False if the heap is not ours. */
bool crt_start(void);
/* Fills in the two totals, and the blocks that are kept after being freed. */
void crt_count(_CrtMemState *state);

/* As _CrtDbgReport(), and then breaks if that is asked for. */
#define crt_report(type, ...) _RPTN(type, __VA_ARGS__)
/* Says what was wrong with a call, and sets errno to EINVAL. */
void crt_reject(const char *function, const char *problem);

static inline int crt_use_of(const struct heaptrace_block *block)
{
	return (int)((unsigned)block->type | (unsigned)block->subtype << 16);
}

static inline const char *crt_type_name(int type)
{
	static const char *const names[_MAX_BLOCKS] = { "Free", "Normal", "CRT", "Ignore",
		                                        "Client" };

	return names[type];
}
