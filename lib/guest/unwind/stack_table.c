#include "guest/unwind/stack_table.h"

#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

enum {
	FIRST_TABLE_SIZE = 256,
	ID_RANGE = 256,
	CHUNK_SIZE = 1 << 16,
	MAX_CHUNKS = 1 << 12
};

static struct unwind_stack *chunks[MAX_CHUNKS];
static uint32_t ids_taken;

const struct unwind_stack *unwind_stack_at(uint32_t id)
{
	return &chunks[id / CHUNK_SIZE][id % CHUNK_SIZE];
}

static bool take_id_range(struct stack_table *table)
{
	slow_lock();
	uint32_t chunk = ids_taken / CHUNK_SIZE;

	if (chunk < MAX_CHUNKS && !chunks[chunk])
		chunks[chunk] = pages_keep(CHUNK_SIZE * sizeof **chunks);
	bool taken = chunk < MAX_CHUNKS && chunks[chunk];

	if (taken) {
		table->next_id = ids_taken ? ids_taken : 1;
		ids_taken += ID_RANGE;
	}
	slow_unlock();
	return taken;
}

bool stack_table_init(struct stack_table *table)
{
	table->entries = pages_keep(FIRST_TABLE_SIZE * sizeof *table->entries);
	table->mask = FIRST_TABLE_SIZE - 1;
	return table->entries;
}

static bool grow(struct stack_table *table)
{
	struct stack_table old = *table;
	size_t size = 2 * (old.mask + 1);
	struct stack_entry *entries = pages_map_dense(size * sizeof *entries);

	if (!entries)
		return false;
	pages_populate(entries, size * sizeof *entries);
	table->entries = entries;
	table->mask = size - 1;
	for (size_t i = 0; i <= old.mask; i++)
		if (old.entries[i].known.stack)
			*stack_table_probe(table, old.entries[i].hash) = old.entries[i];
	if (old.mask >= FIRST_TABLE_SIZE)
		pages_unmap(old.entries);
	return true;
}

struct stack_entry *stack_table_file(struct stack_table *table, uint64_t hash, uint32_t id)
{
	if (table->used > table->mask / 8 * 5 && !grow(table))
		return NULL;
	struct stack_entry *entry = stack_table_probe(table, hash);

	*entry = (struct stack_entry){ hash, { .stack = id } };
	table->used++;
	return entry;
}

struct stack_entry *stack_table_add(struct stack_table *table, uint64_t hash,
                                    struct unwind_stack stack)
{
	if (table->next_id % ID_RANGE == 0 && !take_id_range(table))
		return NULL;
	uint32_t id = table->next_id++;

	chunks[id / CHUNK_SIZE][id % CHUNK_SIZE] = stack;
	unwind_listener.stack(id, &stack);
	return stack_table_file(table, hash, id);
}

void unwind_repeat(void)
{
	slow_lock();
	frames_repeat();
	for (uint32_t id = 1; id < ids_taken; id++)
		if (unwind_stack_at(id)->frame)
			unwind_listener.stack(id, unwind_stack_at(id));
	slow_unlock();
}
