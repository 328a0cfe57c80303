#include "host/trace/chunk_queue.h"

#include "host/util/memory.h"
#include "host/util/worker_thread.h"
#include "shared/base/invariant.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/param.h>
#define ZSTD_STATIC_LINKING_ONLY /* names a parameter; no such function is called */
#include <zstd.h>

enum {
	MAX_WORKERS = 8,
	MAX_PENDING = MAX_WORKERS + 2,
	/* Waking a worker costs more than compressing this much. */
	SMALL_CHUNK = 16 << 10,
	COMPRESSION_LEVEL = 1,
	/* Shorter matches are mostly chance, and cost more time than they save space. */
	SHORTEST_MATCH = 7,
	RANDOM_RATIO = 4,
	HURRIED_STEP = 1024,
	HURRIED_CHUNKS = 15,
	SAMPLE_SIZE = 8 << 10,
	/* A search must save this much to be worth its time. */
	LEAST_GAIN_PERCENT = 12
};

struct compressor {
	ZSTD_CCtx *context;
	uint8_t hurried_left[COLUMN_COUNT];
	double searched_ratios[COLUMN_COUNT]; /* stored to raw, at the last search */
};

struct chunk_queue {
	chunk_sink *sink;
	void *context;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct raw_chunk pending[MAX_PENDING];
	uint32_t added, started, written;
	bool closing;
	pthread_t workers[MAX_WORKERS];
	uint32_t worker_count, worker_limit;
	struct compressor own_compressor;
};

static struct compressor new_compressor(void)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, SHORTEST_MATCH);
	/* Otherwise zstd stops entropy-coding literals when it searches in longer steps. */
	ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, 1);
	return (struct compressor){ .context = context };
}

static size_t compress_bytes(ZSTD_CCtx *context, bool hurries, void *out, size_t room,
                             const void *in, size_t size)
{
	ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, hurries ? HURRIED_STEP : 0);
	size_t stored = ZSTD_compress2(context, out, room, in, size);

	if (ZSTD_isError(stored))
		xmalloc_failed(room);
	return stored;
}

static bool is_as_good(double hurried_ratio, double searched_ratio)
{
	return hurried_ratio * (100 - LEAST_GAIN_PERCENT) < searched_ratio * 100;
}

static double hurried_ratio_of_sample(ZSTD_CCtx *context, const uint8_t *in, size_t size)
{
	uint8_t out[ZSTD_COMPRESSBOUND(SAMPLE_SIZE)];

	return (double)compress_bytes(context, true, out, sizeof out, in + (size - SAMPLE_SIZE) / 2,
	                              SAMPLE_SIZE) /
	       SAMPLE_SIZE;
}

/*
 * The search for repeats takes longest where it finds least, as among random sizes or the events of
 * several threads. Such a column is for a while only entropy-coded.
 */
static size_t compress_column(struct compressor *compressor, const struct raw_chunk *chunk,
                              enum column column, void *out, size_t room)
{
	const uint8_t *in = chunk->columns[column];
	size_t size = chunk->header.columns[column].raw;
	bool is_of_events = chunk->header.type == CHUNK_EVENTS;
	bool hurries = is_of_events && compressor->hurried_left[column];
	size_t stored = compress_bytes(compressor->context, hurries, out, room, in, size);
	double ratio = (double)stored / (double)size;
	uint8_t *left = &compressor->hurried_left[column];

	if (hurries) {
		bool goes_on = ratio > 1.0 / RANDOM_RATIO &&
		               is_as_good(ratio, compressor->searched_ratios[column]);

		*left = goes_on ? *left - 1 : 0;
	} else if (is_of_events && size >= SMALL_CHUNK && ratio > 1.0 / RANDOM_RATIO &&
	           is_as_good(hurried_ratio_of_sample(compressor->context, in, size), ratio)) {
		*left = HURRIED_CHUNKS;
		compressor->searched_ratios[column] = ratio;
	}
	return stored;
}

static size_t raw_size(const struct chunk_header *header)
{
	size_t size = 0;

	for (int i = 0; i < COLUMN_COUNT; i++)
		size += header->columns[i].raw;
	return size;
}

/* The header, and behind it the payload. */
static struct chunk_header *pack(struct compressor *compressor, const struct raw_chunk *chunk)
{
	size_t raw = raw_size(&chunk->header);
	size_t room = ZSTD_compressBound(raw) + COLUMN_COUNT * ZSTD_compressBound(0);
	struct chunk_header *header = xmalloc(sizeof *header + room);
	uint8_t *payload = (uint8_t *)(header + 1);
	size_t size = 0;

	*header = chunk->header;
	for (int i = 0; i < COLUMN_COUNT; i++) {
		if (!header->columns[i].raw)
			continue;
		size_t stored = compress_column(compressor, chunk, i, payload + size, room - size);

		header->columns[i].stored = (uint32_t)stored;
		size += stored;
	}
	header->size = (uint32_t)MAX(size, howmany(raw, CHUNK_MAX_RATIO));
	memset(payload + size, 0, header->size - size);
	header->crc32 = chunk_crc(header, payload);
	return header;
}

/* Entered and left with the lock held. */
static void process_next(struct chunk_queue *queue, struct compressor *compressor)
{
	struct raw_chunk chunk = queue->pending[queue->started++ % MAX_PENDING];

	invariant(pthread_mutex_trylock(&queue->lock) != 0);
	pthread_mutex_unlock(&queue->lock);
	struct chunk_header *packed = pack(compressor, &chunk);

	free(chunk.memory);
	pthread_mutex_lock(&queue->lock);
	while (queue->written != packed->sequence)
		pthread_cond_wait(&queue->changed, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
	queue->sink(queue->context, packed);
	free(packed);
	pthread_mutex_lock(&queue->lock);
	queue->written++;
	pthread_cond_broadcast(&queue->changed);
}

static void *work(void *argument)
{
	struct chunk_queue *queue = argument;
	struct compressor compressor = new_compressor();

	pthread_mutex_lock(&queue->lock);
	while (queue->started != queue->added || !queue->closing) {
		if (queue->started != queue->added)
			process_next(queue, &compressor);
		else
			pthread_cond_wait(&queue->changed, &queue->lock);
	}
	pthread_mutex_unlock(&queue->lock);
	ZSTD_freeCCtx(compressor.context);
	return NULL;
}

struct chunk_queue *chunk_queue_open(chunk_sink *sink, void *context)
{
	struct chunk_queue *queue = xcalloc(1, sizeof *queue);

	queue->sink = sink;
	queue->context = context;
	queue->own_compressor = new_compressor();
	/* The program and the caller each keep a core busy. */
	queue->worker_limit = (uint32_t)MIN(MAX((int)usable_processors() - 2, 0), MAX_WORKERS);
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	return queue;
}

void chunk_queue_add(struct chunk_queue *queue, const struct raw_chunk *chunk)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->added - queue->written > queue->worker_limit + 1)
		pthread_cond_wait(&queue->changed, &queue->lock);
	uint32_t busy = queue->added - queue->written;
	bool quick = !busy && raw_size(&chunk->header) < SMALL_CHUNK;
	struct raw_chunk *place = &queue->pending[queue->added % MAX_PENDING];

	*place = *chunk;
	place->header.sequence = queue->added++;
	if (!quick && busy >= queue->worker_count && queue->worker_count < queue->worker_limit &&
	    worker_thread_start(&queue->workers[queue->worker_count], work, queue))
		queue->worker_count++;
	if (quick || !queue->worker_count)
		process_next(queue, &queue->own_compressor);
	else
		pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

void chunk_queue_wait(struct chunk_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->written != queue->added)
		pthread_cond_wait(&queue->changed, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
}

void chunk_queue_close(struct chunk_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closing = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	for (uint32_t i = 0; i < queue->worker_count; i++)
		pthread_join(queue->workers[i], NULL);
	ZSTD_freeCCtx(queue->own_compressor.context);
	free(queue);
}
