/* A layer that times each call. */
#include "host/replay/worker/worker.h"
#include "shared/system/kernel.h"

static const struct backend *inner;
static uint64_t (*histograms)[LATENCY_BUCKETS];

static void count_since(uint64_t start)
{
	histograms[own_lane][latency_bucket(kernel_nanoseconds() - start)]++;
}

static char *allocate(const struct op *op)
{
	uint64_t start = kernel_nanoseconds();
	char *block = inner->allocate(op);

	count_since(start);
	return block;
}

static void release(const struct op *op, char *block)
{
	uint64_t start = kernel_nanoseconds();

	inner->release(op, block);
	count_since(start);
}

static char *resize(const struct op *op, char *block)
{
	uint64_t start = kernel_nanoseconds();

	block = inner->resize(op, block);
	count_since(start);
	return block;
}

static void finish(void)
{
	for (unsigned i = 0; i < area->lane_count; i++)
		for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
			area->latencies[bucket] += histograms[i][bucket];
}

const struct backend *timing_backend(const struct backend *timed)
{
	static const struct backend backend = { allocate, release, resize, NULL, finish };

	inner = timed;
	histograms = worker_memory(area->lane_count * sizeof *histograms);
	return &backend;
}
