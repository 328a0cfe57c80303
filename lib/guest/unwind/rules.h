/* Each return address's unwind row, reduced once to 16 bytes and shared by all threads. */
#pragma once

#include "guest/unwind/cfi.h"
#include "guest/unwind/frames.h"
#include "shared/base/compiler.h"

#include <stdatomic.h>

enum rule_kind {
	RULE_SP,        /* the CFA is sp + cfa_offset */
	RULE_FP,        /* the CFA is fp + cfa_offset */
	RULE_REALIGNED, /* the CFA is stored at fp + cfa_offset, and the caller's fp at fp */
	RULE_SIGNAL,    /* the kernel's signal frame lies at sp */
	RULE_LINK,      /* as RULE_SP, but the return address is still in the link register */
	RULE_GENERATED, /* no tables: as RULE_FP, if fp seems to be a frame pointer */
	RULE_REGISTER,  /* the CFA depends on another register, which only the slow walk recovers */
	RULE_NO_TABLES, /* a module's code without them, where a walk ends */
	RULE_LAST
};

struct frame_rule {
	int32_t cfa_offset;
	uint32_t frame;
	int32_t return_offset; /* where the return address is saved, from the CFA */
	int16_t fp_offset;     /* the caller's fp, from the return address; 0 if it is unchanged */
	uint8_t kind;
};

struct rule_entry {
	_Atomic uintptr_t pc; /* written last */
	struct frame_rule rule;
};

/* Readers take no lock. A table that has been outgrown stays mapped for them. */
struct rule_table {
	size_t mask, used;
	struct rule_entry entries[];
};

extern _Atomic(struct rule_table *) rule_table;
/* Counts unloaded modules: what was learned before may no longer hold. */
extern _Atomic uint32_t rule_generation;

const struct frame_rule *rule_learn(uintptr_t pc);
bool rule_is_known(uintptr_t pc);
bool rules_start(void);

bool rules_find_row(uintptr_t address, struct cfi_row *row);

static ALWAYS_INLINE size_t rule_home(uintptr_t pc)
{
	return pc ^ pc >> 13;
}

static ALWAYS_INLINE const struct frame_rule *rule_for(const struct rule_table *table, uintptr_t pc)
{
	for (size_t at = rule_home(pc);; at++) {
		const struct rule_entry *entry = &table->entries[at & table->mask];
		uintptr_t key = atomic_load_explicit(&entry->pc, memory_order_acquire);

		if (likely(key == pc))
			return &entry->rule;
		if (!key)
			return rule_learn(pc);
	}
}

/* The loader is freeing `memory`: if that is a module's link map, the module is gone: true. */
bool unwind_loader_frees(const void *memory);
