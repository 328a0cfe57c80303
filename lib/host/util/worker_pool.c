#include "host/util/worker_pool.h"

#include "host/util/memory.h"
#include "host/util/worker_thread.h"

struct worker_pool {
	ARRAY(pthread_t) threads;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t has_jobs, is_done;
	struct job_range jobs;
	size_t started, finished;
	bool is_closing;
};

/* Entered and left with the lock held. */
static void run_unstarted(struct worker_pool *pool)
{
	while (pool->started < pool->jobs.count) {
		struct job_range jobs = pool->jobs;
		size_t index = pool->started++;

		pthread_mutex_unlock(&pool->lock);
		jobs.run(jobs.context, index);
		pthread_mutex_lock(&pool->lock);
		if (++pool->finished == jobs.count)
			pthread_cond_signal(&pool->is_done);
	}
}

static void *work(void *argument)
{
	struct worker_pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	for (run_unstarted(pool); !pool->is_closing; run_unstarted(pool))
		pthread_cond_wait(&pool->has_jobs, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct worker_pool *worker_pool_open(void)
{
	struct worker_pool *pool = xmalloc(sizeof *pool);

	*pool = (struct worker_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
		                      .has_jobs = PTHREAD_COND_INITIALIZER,
		                      .is_done = PTHREAD_COND_INITIALIZER };
	return pool;
}

void worker_pool_close(struct worker_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_cond_broadcast(&pool->has_jobs);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->threads.count; i++)
		pthread_join(pool->threads.items[i], NULL);
	array_free(&pool->threads);
	free(pool);
}

void worker_pool_run(struct worker_pool *pool, struct job_range jobs, size_t helpers)
{
	pthread_t thread;

	while (pool->threads.count < helpers && worker_thread_start(&thread, work, pool))
		array_push(&pool->threads, thread);
	pthread_mutex_lock(&pool->lock);
	pool->jobs = jobs;
	pool->started = pool->finished = 0;
	for (size_t i = 0; i < helpers; i++)
		pthread_cond_signal(&pool->has_jobs);
	run_unstarted(pool);
	while (pool->finished < jobs.count)
		pthread_cond_wait(&pool->is_done, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}
