#include "guest/unwind/rules.h"

#include "shared/system/glibc.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

enum {
	FIRST_TABLE_SIZE = 256,
	FORGOTTEN = 1 /* no return address; keeps a chain of probes whole */
};

_Atomic(struct rule_table *) rule_table;
_Atomic uint32_t rule_generation;

/* Unlike that, it also counts modules that were unloaded without ever being in a stack. */
static _Atomic uint32_t loader_frees;

static bool find_in_tables(uintptr_t address, struct cfi_row *row)
{
	struct loaded_object found;

	if (!glibc_find_object((const void *)address, &found) || !found.unwind_index)
		return false;
	const uint8_t *index = found.unwind_index;

	/* Of a program with gaps between its segments, the loader gives only the one asked for. */
	if (!range_holds(found.range, (uintptr_t)index))
		glibc_find_object(index, &found);
	return cfi_find(&(struct cfi_tables){ index, (const uint8_t *)found.range.start,
	                                      (const uint8_t *)found.range.end, loader_frees },
	                address, row);
}

bool rules_find_row(uintptr_t address, struct cfi_row *row)
{
	if (find_in_tables(address, row))
		return true;
	*row = (struct cfi_row){ .function = address + 1, .is_signal_frame = true };
	return cpu_is_signal_return(address + 1);
}

static struct frame_rule rule_without_row(uintptr_t pc)
{
	struct loaded_object found;

	if (glibc_find_object((const void *)(pc - 1), &found))
		return (struct frame_rule){ .kind = RULE_NO_TABLES };
	return (struct frame_rule){ .kind = RULE_GENERATED,
		                    .cfa_offset = FRAME_RECORD_BYTES,
		                    .return_offset = RETURN_SLOT,
		                    .fp_offset = -FRAME_RECORD_BYTES - RETURN_SLOT };
}

static enum rule_kind kind_for(unsigned cfa_register)
{
	if (cfa_register == REGISTER_SP)
		return RULE_SP;
	if (cfa_register == REGISTER_FP)
		return RULE_FP;
	return cpu_is_callee_saved(cfa_register) ? RULE_REGISTER : RULE_LAST;
}

static struct frame_rule reduce(uintptr_t pc)
{
	struct cfi_row row;

	if (!rules_find_row(pc - 1, &row))
		return rule_without_row(pc);
	if (row.is_signal_frame)
		return (struct frame_rule){ .kind = RULE_SIGNAL };
	const struct cfi_state *state = &row.state;
	enum cfi_location fp_location = state->locations[REGISTER_FP];
	enum cfi_location return_location = state->locations[REGISTER_RETURN];
	struct frame_rule rule = { .kind = RULE_LAST,
		                   .cfa_offset = state->cfa_offset,
		                   .return_offset = state->offsets[REGISTER_RETURN] };
	int64_t fp_offset = (int64_t)state->offsets[REGISTER_FP] - rule.return_offset;

	if (return_location == LOCATION_UNCHANGED && fp_location == LOCATION_UNCHANGED &&
	    state->cfa_register == REGISTER_SP)
		rule.kind = RULE_LINK;
	if (return_location != LOCATION_AT_CFA)
		return rule;
	if (state->cfa_is_loaded) {
		if (state->cfa_register == REGISTER_FP && fp_location == LOCATION_AT_FP &&
		    !state->offsets[REGISTER_FP] && rule.return_offset == RETURN_SLOT)
			rule.kind = RULE_REALIGNED;
		return rule;
	}
	if (fp_location == LOCATION_AT_CFA && state->offsets[REGISTER_FP] < 0 &&
	    fp_offset == (int16_t)fp_offset)
		rule.fp_offset = (int16_t)fp_offset;
	else if (fp_location != LOCATION_UNCHANGED)
		return rule;
	rule.kind = kind_for(state->cfa_register);
	return rule;
}

static struct rule_entry *probe(struct rule_table *table, uintptr_t pc)
{
	size_t at = rule_home(pc);

	while (table->entries[at & table->mask].pc && table->entries[at & table->mask].pc != pc)
		at++;
	return &table->entries[at & table->mask];
}

bool rule_is_known(uintptr_t pc)
{
	return probe(rule_table, pc)->pc == pc;
}

static const struct frame_rule *insert(struct rule_table *table, uintptr_t pc,
                                       struct frame_rule rule)
{
	struct rule_entry *entry = probe(table, pc);

	entry->rule = rule;
	atomic_store_explicit(&entry->pc, pc, memory_order_release);
	table->used++;
	return &entry->rule;
}

static bool replace_table(size_t size)
{
	const struct rule_table *old = rule_table;
	size_t bytes = sizeof *old + size * sizeof old->entries[0];
	struct rule_table *table = pages_keep(bytes);

	if (!table)
		return false;
	pages_populate(table, bytes);
	table->mask = size - 1;
	for (size_t i = 0; old && i <= old->mask; i++)
		if (old->entries[i].pc > FORGOTTEN)
			insert(table, old->entries[i].pc, old->entries[i].rule);
	rule_table = table;
	return true;
}

bool rules_start(void)
{
	slow_lock();
	bool ready = rule_table || replace_table(FIRST_TABLE_SIZE);

	slow_unlock();
	return ready;
}

static const struct frame_rule *add_rule(uintptr_t pc, struct frame_rule rule)
{
	static const struct frame_rule without_memory = { .kind = RULE_LAST };
	struct rule_entry *entry = probe(rule_table, pc);

	invariant(slow_lock_is_held());
	if (entry->pc)
		return &entry->rule;

	if ((rule_table->used > rule_table->mask / 3 &&
	     !replace_table(4 * (rule_table->mask + 1))) ||
	    !(rule.frame = frames_add(pc)))
		return &without_memory;

	return insert(rule_table, pc, rule);
}

const struct frame_rule *rule_learn(uintptr_t pc)
{
	struct frame_rule rule = reduce(pc);

	slow_lock();
	const struct frame_rule *learned = add_rule(pc, rule);

	slow_unlock();
	return learned;
}

bool unwind_loader_frees(const void *memory)
{
	slow_lock();
	const struct unwind_module *module = frames_unload(memory);
	struct rule_table *table = rule_table;

	for (size_t i = 0; module && i <= table->mask; i++)
		if (table->entries[i].pc > module->start && table->entries[i].pc <= module->end)
			table->entries[i].pc = FORGOTTEN;
	loader_frees++;
	if (module)
		rule_generation++;
	slow_unlock();
	return module;
}
