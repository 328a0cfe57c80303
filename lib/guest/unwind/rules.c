#include "guest/unwind/rules.h"

#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <dlfcn.h>
#include <link.h>

enum {
	FIRST_TABLE_SIZE = 256,
	FORGOTTEN = 1 /* no return address; keeps a chain of probes whole */
};

_Atomic(struct rule_table *) rule_table;
_Atomic uint32_t rule_generation;
struct unwind_listener unwind_listener;

static PAGE_ARRAY(struct unwind_module) modules;
static PAGE_ARRAY(struct unwind_frame) frames;

const struct unwind_frame *unwind_frame_at(uint32_t id)
{
	return &frames.items[id - 1];
}

const struct unwind_module *unwind_module_at(uint32_t id)
{
	return &modules.items[id - 1];
}

static uint32_t module_id(const struct link_map *map)
{
	size_t id = modules.count;

	while (id && modules.items[id - 1].map != map)
		id--;
	return (uint32_t)id;
}

uint32_t unwind_module_of(const void *address)
{
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found) != 0)
		return 0;
	struct unwind_module module = { found.dlfo_link_map, (uintptr_t)found.dlfo_map_start,
		                        (uintptr_t)found.dlfo_map_end,
		                        found.dlfo_link_map->l_addr };
	uint32_t id = module_id(module.map);

	if (id || !page_array_push(&modules, module))
		return id;
	unwind_listener.module((uint32_t)modules.count, &module);
	return (uint32_t)modules.count;
}

bool rules_find_row(uintptr_t address, struct cfi_row *row)
{
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found) != 0 || !found.dlfo_eh_frame)
		return false;
	struct cfi_tables tables = { found.dlfo_eh_frame, found.dlfo_map_start,
		                     found.dlfo_map_end };

	/* Of a program with gaps between its segments, the loader gives only the one asked for. */
	if ((tables.index < tables.start || tables.index >= tables.end) &&
	    _dl_find_object(found.dlfo_eh_frame, &found) == 0)
		tables = (struct cfi_tables){ tables.index, found.dlfo_map_start,
			                      found.dlfo_map_end };
	return cfi_find(&tables, address, row);
}

static struct frame_rule reduce(uintptr_t pc)
{
	struct cfi_row row;

	if (!rules_find_row(pc - 1, &row))
		return (struct frame_rule){ .kind = RULE_LAST };
	if (row.is_signal_frame)
		return (struct frame_rule){ .kind = RULE_SIGNAL };
	const struct cfi_state *state = &row.state;
	enum cfi_location fp_location = state->locations[REGISTER_FP];
	struct frame_rule rule = { .kind = RULE_LAST, .cfa_offset = state->cfa_offset };

	if (state->locations[REGISTER_PC] != LOCATION_AT_CFA ||
	    state->offsets[REGISTER_PC] != RETURN_SLOT)
		return rule;
	if (state->cfa_is_loaded) {
		if (state->cfa_register == REGISTER_FP && fp_location == LOCATION_AT_FP &&
		    !state->offsets[REGISTER_FP])
			rule.kind = RULE_REALIGNED;
		return rule;
	}
	if (fp_location == LOCATION_AT_CFA && state->offsets[REGISTER_FP] < 0)
		rule.fp_offset = state->offsets[REGISTER_FP];
	else if (fp_location != LOCATION_UNCHANGED)
		return rule;
	if (state->cfa_register == REGISTER_SP || state->cfa_register == REGISTER_FP)
		rule.kind = state->cfa_register == REGISTER_SP ? RULE_SP : RULE_FP;
	return rule;
}

static struct rule_entry *probe(struct rule_table *table, uintptr_t pc)
{
	size_t at = rule_home(pc);

	while (table->entries[at & table->mask].pc && table->entries[at & table->mask].pc != pc)
		at++;
	return &table->entries[at & table->mask];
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
	struct rule_table *table = pages_keep(sizeof *table + size * sizeof table->entries[0]);

	if (!table)
		return false;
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

	if (entry->pc)
		return &entry->rule;
	struct unwind_frame frame = { pc - 1, unwind_module_of((const void *)(pc - 1)) };

	if (frame.module)
		frame.address -= unwind_module_at(frame.module)->bias;
	if ((rule_table->used > rule_table->mask / 3 &&
	     !replace_table(4 * (rule_table->mask + 1))) ||
	    !page_array_push(&frames, frame))
		return &without_memory;
	rule.frame = (uint32_t)frames.count;
	unwind_listener.frame(rule.frame, &frame);
	return insert(rule_table, pc, rule);
}

uint32_t unwind_add_label(const void *label)
{
	struct unwind_frame frame = { (uintptr_t)label, UNWIND_LABEL };

	if (!page_array_push(&frames, frame))
		return 0;
	unwind_listener.frame((uint32_t)frames.count, &frame);
	return (uint32_t)frames.count;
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
	uint32_t id = module_id(memory);
	struct rule_table *table = rule_table;

	if (id) {
		struct unwind_module *module = &modules.items[id - 1];

		for (size_t i = 0; i <= table->mask; i++)
			if (table->entries[i].pc > module->start &&
			    table->entries[i].pc <= module->end)
				table->entries[i].pc = FORGOTTEN;
		module->map = NULL;
		rule_generation++;
	}
	slow_unlock();
	return id;
}

void rules_repeat(void)
{
	for (uint32_t id = 1; id <= modules.count; id++)
		unwind_listener.module(id, unwind_module_at(id));
	for (uint32_t id = 1; id <= frames.count; id++)
		unwind_listener.frame(id, unwind_frame_at(id));
}
