/* The pieces that a program cuts from its own pools. They are logged and scanned like blocks. */
#pragma once

#include "guest/core/thread.h"
#include "guest/scan/block_list.h"

/* These three inside the runtime. Gives 0, EEXIST if the piece is live, or ENOMEM. */
int pools_add(struct thread *thread, const void *pool, const void *piece,
              const struct heap_request *request);
/* Reports an error, and gives false, if it is no live piece of that pool. */
bool pools_remove(struct thread *thread, const void *pool, const void *piece, uint32_t stack);
void pools_clear(struct thread *thread, const void *pool, uint32_t stack);

/* The rest with the slow lock held. A piece is gone once the block that held it is. */
void pools_walk(void (*visit)(const struct heap_block *block, void *context), void *context);
/* False if no live piece has that request. */
bool pools_set_type(uint64_t request, enum block_type type);
/* Lists the pieces that hold no others. False without memory; free the list in either case. */
bool pools_list(struct block_list *list);
