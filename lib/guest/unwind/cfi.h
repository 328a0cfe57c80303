/* Reads .eh_frame: how to find the caller's registers from one instruction. */
#pragma once

#include "shared/system/cpu.h"

/* No byte outside [start, end) is read, whatever the tables say. */
struct cfi_tables {
	const uint8_t *index; /* .eh_frame_hdr */
	const uint8_t *start, *end;
	uint32_t generation; /* must change whenever other tables may have come to lie there */
};

enum cfi_location {
	LOCATION_UNCHANGED,
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA, /* saved at the CFA plus `offset` */
	LOCATION_AT_FP,  /* saved at the frame pointer plus `offset` */
	LOCATION_UNSUPPORTED
};

/* The CFA is the caller's stack pointer. */
struct cfi_state {
	int32_t cfa_offset;
	uint8_t cfa_register; /* REGISTER_COUNT if unsupported */
	bool cfa_is_loaded;   /* it is stored at that sum, as in a realigned frame */
	uint8_t locations[REGISTER_COUNT];
	int32_t offsets[REGISTER_COUNT];
};

struct cfi_row {
	uintptr_t function;
	bool is_signal_frame;
	struct cfi_state state;
};

/* False if the tables do not cover `pc`, or make no sense. */
bool cfi_find(const struct cfi_tables *tables, uintptr_t pc, struct cfi_row *row);
