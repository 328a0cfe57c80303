#include "guest/core/pools.h"

#include "guest/core/calls.h"
#include "guest/core/errors.h"
#include "shared/system/slow_lock.h"

enum {
	FIRST_BUCKETS = 1 << 10
};

/*
 * A freed piece stays until its pool is cleared, so that a second free can be named. Each pool's
 * pieces hang on an entry whose address is 0.
 */
struct piece {
	struct heap_block block;
	const void *pool;
	uint64_t container; /* the request of the heap block that holds it, or 0 */
	struct piece *next_in_bucket, *next_in_pool;
};

static struct piece **buckets, *spare;
static size_t bucket_count, piece_count;

static struct piece **link_to(const void *pool, uintptr_t address)
{
	uint64_t hash = (address + 31 * (uintptr_t)pool) * 0x9E3779B97F4A7C15U;
	struct piece **link = &buckets[hash >> 32 & (bucket_count - 1)];

	while (*link && ((*link)->pool != pool || (*link)->block.address != address))
		link = &(*link)->next_in_bucket;
	return link;
}

static struct piece *find(const void *pool, uintptr_t address)
{
	return buckets ? *link_to(pool, address) : NULL;
}

static bool grow(void)
{
	size_t old_count = bucket_count;
	size_t count = MAX(4 * old_count, (size_t)FIRST_BUCKETS);
	struct piece **old = buckets;
	struct piece **fresh = pages_map(count * sizeof(struct piece *));

	if (!fresh)
		return false;
	buckets = fresh;
	bucket_count = count;
	for (size_t i = 0; i < old_count; i++) {
		for (struct piece *piece; (piece = old[i]);) {
			old[i] = piece->next_in_bucket;
			piece->next_in_bucket = NULL;
			*link_to(piece->pool, piece->block.address) = piece;
		}
	}
	pages_unmap(old);
	return true;
}

static struct piece *find_or_add(const void *pool, uintptr_t address)
{
	struct piece *piece = find(pool, address);

	invariant(slow_lock_is_held());
	if (piece)
		return piece;
	struct piece *head = address ? find_or_add(pool, 0) : NULL;

	if ((address && !head) || (piece_count == bucket_count && !grow()))
		return NULL;
	piece = spare ? spare : pages_keep(sizeof *piece);
	if (!piece)
		return NULL;
	spare = piece->next_in_pool;
	*piece = (struct piece){ .block.address = address, .pool = pool };
	*link_to(pool, address) = piece;
	piece_count++;
	if (head) {
		piece->next_in_pool = head->next_in_pool;
		head->next_in_pool = piece;
	}
	return piece;
}

static uint64_t container_of(uintptr_t address)
{
	struct heap_block container;

	return heap_find((const void *)address, &container) && container.is_live ? container.request
	                                                                         : 0;
}

static void release(struct thread *thread, struct piece *piece, uint32_t stack)
{
	piece->block.is_live = false;
	piece->block.free_stack = stack;
	log_write(thread->log, free_entry(&piece->block, CALL_POOL));
}

static bool is_live(struct piece *piece)
{
	if (piece->block.is_live && piece->container &&
	    container_of(piece->block.address) != piece->container)
		release(thread_current(), piece, 0);
	return piece->block.is_live;
}

int pools_add(struct thread *thread, const void *pool, const void *piece,
              const struct heap_request *request)
{
	slow_lock();
	struct piece *entry = find_or_add(pool, (uintptr_t)piece);
	int error = entry ? EEXIST : ENOMEM;

	if (entry && !is_live(entry)) {
		entry->block = (struct heap_block){ .request = request->request,
			                            .address = (uintptr_t)piece,
			                            .size = request->size,
			                            .stack = request->stack,
			                            .call = CALL_POOL,
			                            .type = request->type,
			                            .is_live = true };
		entry->container = container_of((uintptr_t)piece);
		log_write(thread->log, allocation_entry(request, piece));
		error = 0;
	}
	slow_unlock();
	return error;
}

bool pools_remove(struct thread *thread, const void *pool, const void *piece, uint32_t stack)
{
	slow_lock();
	struct piece *entry = find(pool, (uintptr_t)piece);
	struct heap_block block = entry ? entry->block : (struct heap_block){ 0 };

	if (block.is_live)
		release(thread, entry, stack);
	slow_unlock();
	if (!block.is_live)
		errors_report(&(struct heap_error){ .kind = entry ? ERROR_DOUBLE_FREE
		                                                  : ERROR_INVALID_FREE,
		                                    .request = block.request,
		                                    .address = (uintptr_t)piece,
		                                    .size = block.size,
		                                    .stack = block.stack,
		                                    .free_stack = block.free_stack,
		                                    .detected_stack = stack,
		                                    .region = REGION_HEAP,
		                                    .allocated_by = CALL_POOL,
		                                    .released_by = CALL_POOL });
	return block.is_live;
}

void pools_clear(struct thread *thread, const void *pool, uint32_t stack)
{
	slow_lock();
	for (struct piece *next, *piece = find(pool, 0); piece; piece = next) {
		if (piece->block.is_live)
			release(thread, piece, stack);
		*link_to(pool, piece->block.address) = piece->next_in_bucket;
		next = piece->next_in_pool;
		piece->next_in_pool = spare;
		spare = piece;
		piece_count--;
	}
	slow_unlock();
}

void pools_walk(void (*visit)(const struct heap_block *block, void *context), void *context)
{
	invariant(slow_lock_is_held());
	for (size_t i = 0; i < bucket_count; i++)
		for (struct piece *piece = buckets[i]; piece; piece = piece->next_in_bucket)
			if (is_live(piece))
				visit(&piece->block, context);
}

struct retyping {
	uint64_t request;
	enum block_type type;
	bool found;
};

static void retype(const struct heap_block *block, void *context)
{
	struct retyping *retyping = context;

	if (block->request != retyping->request)
		return;
	((struct heap_block *)block)->type = retyping->type;
	retyping->found = true;
}

bool pools_set_type(uint64_t request, enum block_type type)
{
	struct retyping retyping = { request, type, false };

	pools_walk(retype, &retyping);
	return retyping.found;
}

struct listing {
	struct block_list *list;
	bool failed;
};

static void list_piece(const struct heap_block *block, void *context)
{
	struct listing *listing = context;
	struct listed_block listed = { block->address, block->size, block->request,
		                       block->type == BLOCK_IGNORE, 0 };

	listing->failed |= !page_array_push(&listing->list->blocks, listed);
}

static void list_stack(const struct heap_block *block, void *context)
{
	struct listing *listing = context;

	listing->failed |=
		!block_list_set_stack(listing->list, block->address, block->request, block->stack);
}

bool pools_list(struct block_list *list)
{
	struct listing listing = { list, false };

	pools_walk(list_piece, &listing);
	list->keeps_innermost = true;
	if (listing.failed || (list->blocks.count && !block_list_seal(list)))
		return false;
	pools_walk(list_stack, &listing);
	return !listing.failed;
}
