/* Threads that help one caller through a list of independent jobs. They start as needed. */
#pragma once

#include <stddef.h>

struct worker_pool;

struct job_range {
	void (*run)(void *context, size_t index);
	void *context;
	size_t count;
};

struct worker_pool *worker_pool_open(void);
void worker_pool_close(struct worker_pool *pool);
/* Returns once all are done, by the caller and by about `helpers` other threads. */
void worker_pool_run(struct worker_pool *pool, struct job_range jobs, size_t helpers);
