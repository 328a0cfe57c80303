#include "host/trace/size_limit.h"

#include "host/trace/fold.h"
#include "host/trace/writer_private.h"
#include "host/util/worker_thread.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/*
 *   [ kept: what no fold can drop ][ room for events                        ]
 *                                  [ recent ]              ^ a fold begins  ^ the writer waits
 */
enum {
	ROOM_PER_RECENT = 4,
	ROOM_PER_SPARE = 4,
	LEAST_ROOM_PER_BLOCK = 2,
	CHUNKS_IN_LIMIT = 16
};

struct size_limit {
	struct output_file *output;
	uint64_t bytes;
	pthread_t thread;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	struct chunk_file *file;
	struct fold_outcome last;
	uint64_t waiting_bytes; /* of the chunk that waits for room */
	bool has_thread, is_folding, is_stopping, has_failed;
	struct failure failure;
};

/* A fold takes time for all that is kept, so it must make room in proportion to that. */
static uint64_t room(const struct size_limit *limit)
{
	uint64_t kept = limit->last.kept_bytes;

	return MAX(kept <= limit->bytes / 8 * 7 ? limit->bytes - kept : kept / 2,
	           LEAST_ROOM_PER_BLOCK * limit->last.live_blocks);
}

static bool refuse(struct size_limit *limit, int error)
{
	return failure_set(&limit->failure,
	                   "cannot keep %s within --max-trace-size, by way of %s: %s",
	                   limit->output->path, limit->output->successor_path, strerror(error));
}

static bool fold_afresh(struct size_limit *limit, const struct chunk_file *from,
                        struct chunk_file *to, const struct fold_plan *plan,
                        struct fold_outcome *outcome)
{
	if (ftruncate(to->fd, 0) != 0 || lseek(to->fd, 0, SEEK_SET) != 0)
		return refuse(limit, errno);
	*to = chunk_file_begin(to->fd);
	if (!fold_trace(from, to, plan, outcome))
		return refuse(limit, EIO);
	return !to->error || refuse(limit, to->error);
}

/* Brings `to` up to date with `*from`, which then becomes `now`. */
static bool catch_up(struct size_limit *limit, struct chunk_file *from, struct chunk_file now,
                     struct chunk_file *to)
{
	bool ok = !now.error && fold_copy_rest(&now, from->size, to);

	*from = now;
	return (ok && !to->error) || refuse(limit, to->error ? to->error : EIO);
}

/* Entered and left with the lock held, which it keeps only while it copies the last few chunks. */
static bool fold_into(struct size_limit *limit, struct chunk_file *to, struct fold_outcome *outcome)
{
	struct chunk_file from = *limit->file;
	uint64_t to_come = room(limit) / ROOM_PER_SPARE + limit->waiting_bytes;
	struct fold_plan plan = { limit->bytes, room(limit) / ROOM_PER_RECENT,
		                  limit->last.kept_bytes > limit->bytes / 2 };

	if (limit->last.kept_bytes + plan.recent_bytes + to_come > limit->bytes)
		plan.recent_bytes = 0;
	pthread_mutex_unlock(&limit->lock);
	bool ok = fold_afresh(limit, &from, to, &plan, outcome);

	/* More has survived than last time. */
	if (ok && to->size > outcome->kept_bytes && to->size + to_come > limit->bytes) {
		plan.recent_bytes = 0;
		ok = fold_afresh(limit, &from, to, &plan, outcome);
	}
	pthread_mutex_lock(&limit->lock);
	struct chunk_file meanwhile = *limit->file;

	pthread_mutex_unlock(&limit->lock);
	ok = ok && catch_up(limit, &from, meanwhile, to);
	pthread_mutex_lock(&limit->lock);
	return ok && catch_up(limit, &from, *limit->file, to);
}

/* Entered and left with the lock held. */
static void fold(struct size_limit *limit)
{
	struct chunk_file to = { .fd = output_file_open_successor(limit->output) };
	struct fold_outcome outcome = { 0 };
	bool ok = (to.fd >= 0 || refuse(limit, errno)) && fold_into(limit, &to, &outcome) &&
	          (output_file_replace(limit->output, to.fd) || refuse(limit, errno));
	int old_fd = limit->file->fd;

	if (ok)
		*limit->file = to;
	else if (to.fd >= 0)
		output_file_drop_successor(limit->output, to.fd);
	/* After a failure the file grows by half before the next try. */
	limit->last = ok ? outcome : (struct fold_outcome){ .kept_bytes = limit->file->size };
	limit->has_failed = !ok;
	limit->is_folding = false;
	pthread_cond_broadcast(&limit->changed);
	/* Freeing a big file's pages takes long. */
	pthread_mutex_unlock(&limit->lock);
	if (ok)
		close(old_fd);
	pthread_mutex_lock(&limit->lock);
}

static void *work(void *argument)
{
	struct size_limit *limit = argument;

	pthread_mutex_lock(&limit->lock);
	while (!limit->is_stopping) {
		if (limit->is_folding)
			fold(limit);
		else
			pthread_cond_wait(&limit->changed, &limit->lock);
	}
	pthread_mutex_unlock(&limit->lock);
	return NULL;
}

static void begin_fold(struct size_limit *limit)
{
	if (limit->is_folding)
		return;
	limit->is_folding = true;
	/* Not at the start: the program is to be forked from a process of one thread. */
	if (!limit->has_thread)
		limit->has_thread = worker_thread_start(&limit->thread, work, limit);
	if (limit->has_thread)
		pthread_cond_broadcast(&limit->changed);
	else
		fold(limit);
}

static void await_fold(struct size_limit *limit)
{
	while (limit->is_folding)
		pthread_cond_wait(&limit->changed, &limit->lock);
}

/* A finished trace needs no room. */
static bool fits(const struct size_limit *limit, const struct chunk_header *packed)
{
	return limit->file->size + chunk_size(packed) <=
	       (packed->type == CHUNK_END ? limit->bytes : limit->last.kept_bytes + room(limit));
}

/* Waits for a fold if the chunk does not fit. */
static void append(void *context, struct chunk_header *packed)
{
	struct size_limit *limit = context;
	bool is_last = packed->type == CHUNK_END;

	pthread_mutex_lock(&limit->lock);
	if (is_last || !fits(limit, packed))
		await_fold(limit);
	if (!fits(limit, packed) && !limit->file->error) {
		limit->waiting_bytes = chunk_size(packed);
		begin_fold(limit);
		await_fold(limit);
		limit->waiting_bytes = 0;
	}
	chunk_file_append(limit->file, packed);
	if (!is_last && !limit->file->error &&
	    limit->file->size > limit->last.kept_bytes + room(limit) - room(limit) / ROOM_PER_SPARE)
		begin_fold(limit);
	pthread_mutex_unlock(&limit->lock);
}

static bool stop(void *context, struct failure *failure)
{
	struct size_limit *limit = context;

	pthread_mutex_lock(&limit->lock);
	limit->is_stopping = true;
	pthread_cond_broadcast(&limit->changed);
	pthread_mutex_unlock(&limit->lock);
	if (limit->has_thread)
		pthread_join(limit->thread, NULL);
	bool ok = !limit->has_failed || limit->file->size <= limit->bytes;

	if (!ok)
		*failure = limit->failure;
	free(limit);
	return ok;
}

bool trace_writer_limit_size(struct trace_writer *writer, uint64_t bytes, struct failure *failure)
{
	struct writer_file *file = writer_file(writer);

	if (!file->output.created)
		return failure_set(failure,
		                   "--max-trace-size needs a regular file, which %s is not",
		                   file->output.path);
	struct size_limit *limit = xmalloc(sizeof *limit);

	*limit = (struct size_limit){ &file->output, bytes, .lock = PTHREAD_MUTEX_INITIALIZER,
		                      .changed = PTHREAD_COND_INITIALIZER, .file = &file->chunks };
	file->column_limit = bytes / CHUNKS_IN_LIMIT;
	file->append = append;
	file->stop = stop;
	file->context = limit;
	/* A trial, so that a folder that does not allow it is refused now and not in a day. */
	pthread_mutex_lock(&limit->lock);
	fold(limit);
	pthread_mutex_unlock(&limit->lock);
	if (limit->has_failed)
		*failure = limit->failure;
	return !limit->has_failed;
}
