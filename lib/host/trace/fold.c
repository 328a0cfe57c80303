#include "host/trace/fold.h"

#include "host/trace/block_table.h"
#include "host/trace/footprint.h"
#include "host/trace/holders.h"
#include "host/trace/reader_private.h"
#include "host/trace/survivors.h"
#include "host/trace/tally_code.h"
#include "host/trace/test_index.h"
#include "host/trace/totals.h"
#include "host/trace/writer_private.h"
#include "shared/base/compiler.h"

enum {
	SAMPLES = TALLY_MAX_SAMPLES / 2,
	/* Ten times what each takes, so that samples and holders get a tenth of the file each. */
	LIMIT_PER_HELD = 32,
	LIMIT_PER_HOLDER = 128,
	LATEST_HOLDERS = 3 /* two snapshots to compare, and the end */
};

enum treatment {
	COPY,
	FOLD_OLDER,
	FOLD_WHOLE, /* it has ended, and none of its events is recent */
	FORGET      /* likewise, and only what its verdict needs is kept */
};

struct fold {
	const struct fold_plan *plan;
	const struct chunk_file *from;
	struct chunk_file *to;
	struct trace *trace;
	const struct trace_catalog *catalog;
	struct trace_writer *writer;
	uint64_t cut;        /* chunks of events from this offset on are recent */
	uint8_t *treatments; /* by process */
	uint64_t event_count, recent_bytes, live_blocks;
	struct tally tally;
};

/* What is folded of one process. */
struct process_fold {
	const struct trace_process *process;
	struct trace_digest digest;
	struct test_index tests;
	struct survivors survivors;
	uint64_t sample_spacing; /* in events */
};

static void copy_record(void *writer, enum catalog_record kind, const uint8_t *bytes, size_t size)
{
	/* These pile up as time passes, and are written anew. */
	static const enum catalog_record rewritten[] = { RECORD_DIGEST,    RECORD_TEST_RUNS,
		                                         RECORD_FOOTPRINT, RECORD_MAPPING_TOTALS,
		                                         RECORD_HOLDERS,   RECORD_HOLDER };

	for (size_t i = 0; i < COUNT_OF(rewritten); i++)
		if (kind == rewritten[i])
			return;
	writer_add_record(writer, kind, bytes, size);
}

static void choose_cut(struct fold *fold)
{
	const struct chunk_places *chunks = reader_chunks(fold->trace);

	fold->cut = fold->from->size;
	for (size_t i = chunks->count; i--;) {
		const struct chunk_place *chunk = &chunks->items[i];

		if (chunk->type != CHUNK_EVENTS)
			continue;
		if (fold->recent_bytes + chunk->size > fold->plan->recent_bytes)
			break;
		fold->recent_bytes += chunk->size;
		fold->cut = chunk->offset;
	}
}

static void choose_treatments(struct fold *fold)
{
	const struct chunk_places *chunks = reader_chunks(fold->trace);
	const struct trace_process *processes = fold->catalog->processes.items;
	size_t count = fold->catalog->processes.count;
	bool *has_recent = xcalloc(count, sizeof *has_recent);

	fold->treatments = xcalloc(count, sizeof *fold->treatments);
	for (size_t i = 0; i < chunks->count; i++) {
		const struct chunk_place *chunk = &chunks->items[i];

		if (chunk->type == CHUNK_EVENTS && chunk->offset < fold->cut)
			fold->treatments[chunk->process] = FOLD_OLDER;
		else if (chunk->type == CHUNK_EVENTS)
			has_recent[chunk->process] = true;
	}
	for (size_t id = 1; id < count; id++) {
		const struct trace_digest *folded = &processes[id].digests[DIGEST_FOLDED];

		fold->event_count += processes[id].event_count;
		if (processes[id].ending == ENDING_UNKNOWN || has_recent[id])
			continue;
		if (fold->treatments[id] == FOLD_OLDER)
			fold->treatments[id] = FOLD_WHOLE;
		else if (fold->plan->forgets_ended && folded->is_present && !folded->is_bare)
			fold->treatments[id] = FORGET;
	}
	free(has_recent);
}

/* Keeps the first sample in each span of this many events. Returns how many stacks they hold. */
static size_t thin_samples(struct tally *tally, uint64_t spacing)
{
	uint64_t last_span = 0;
	size_t count = 0;
	size_t held = 0;

	for (size_t i = 0; i < tally->samples.count; i++) {
		struct tally_sample sample = tally->samples.items[i];

		if (sample.moment.events / spacing == last_span) {
			array_free(&sample.stacks);
			continue;
		}
		last_span = sample.moment.events / spacing;
		held += sample.stacks.count;
		tally->samples.items[count++] = sample;
	}
	tally->samples.count = count;
	return held;
}

/* A process gets the share of the file that it has of the events. */
static double share_of_limit(const struct fold *fold, const struct trace_process *process)
{
	return (double)fold->plan->limit * (double)process->event_count /
	       (double)(fold->event_count + 1);
}

static void fit_samples(struct fold *fold, struct process_fold *part)
{
	double room = share_of_limit(fold, part->process) / LIMIT_PER_HELD;

	while ((double)thin_samples(&fold->tally, part->sample_spacing) > room ||
	       fold->tally.samples.count > SAMPLES)
		part->sample_spacing *= 2;
}

static void count_events(struct fold *fold, struct process_fold *part,
                         const struct trace_batch *batch)
{
	size_t count = batch->count - (batch->note != NULL);
	uint64_t span = fold->tally.now.events / part->sample_spacing;

	totals_count(&part->digest.totals, batch->events, count);
	test_index_take(&part->tests, batch->events, count);
	tally_count(&fold->tally, batch->events, count);
	part->digest.time_us = batch->events[batch->count - 1].time_us;
	if (fold->tally.now.events / part->sample_spacing != span) {
		tally_add_sample(&fold->tally, false);
		fit_samples(fold, part);
	}
}

static void fold_process(struct fold *fold, uint32_t id)
{
	const struct trace_process *process = &fold->catalog->processes.items[id];
	struct process_fold part = { process, process->digests[DIGEST_FOLDED],
		                     .sample_spacing = 1 };
	struct trace_cursor *cursor = cursor_open_before(fold->trace, id, fold->cut);
	const struct block_table *blocks = trace_cursor_blocks(cursor);
	struct trace_batch batch;

	while (part.sample_spacing * SAMPLES <= process->event_count)
		part.sample_spacing *= 2;
	test_index_begin(&part.tests, process, &part.digest);
	tally_begin(&fold->tally, process);
	tally_read(&fold->tally, fold->trace, id);
	while (trace_cursor_next(cursor, &batch)) {
		if (!batch.is_in_digest)
			count_events(fold, &part, &batch);
		survivors_take(&part.survivors, &batch, blocks);
	}
	part.digest.is_present = true;
	part.digest.is_bare = fold->treatments[id] == FORGET;
	part.digest.test_runs = part.tests.runs.all;
	writer_add_digest(fold->writer, id, DIGEST_FOLDED, &part.digest);
	survivors_write(&part.survivors, blocks,
	                part.digest.is_bare &&
	                        (part.survivors.has_final_scan || process->ending == ENDING_EXEC),
	                &(struct encoder){ fold->writer, id, .type = CHUNK_FOLDED_EVENTS });
	fit_samples(fold, &part);
	if (!part.digest.is_bare)
		tally_write(&fold->tally, blocks, fold->writer, id);
	if (process->ending == ENDING_UNKNOWN)
		fold->live_blocks += blocks->count;
	test_index_free(&part.tests);
	trace_cursor_close(cursor);
}

static bool is_copied(const struct fold *fold, const struct chunk_place *chunk)
{
	switch (chunk->type) {
	case CHUNK_EVENTS:
		return chunk->offset >= fold->cut;
	case CHUNK_VERDICT_EVENTS:
		return fold->treatments[chunk->process] <= FOLD_OLDER;
	case CHUNK_FOLDED_EVENTS:
	case CHUNK_TALLY:
		return fold->treatments[chunk->process] == COPY;
	default:
		return false;
	}
}

/* Its checksum is checked before it gets a new one. */
static bool copy_chunk(const struct chunk_file *from, uint64_t offset, struct chunk_file *to,
                       struct chunk_buffer *buffer)
{
	struct chunk_header *packed = chunk_read_packed(from->fd, from->size, offset, buffer);

	if (packed)
		chunk_file_append(to, packed);
	return packed;
}

static bool copy_chunks(struct fold *fold)
{
	const struct chunk_places *chunks = reader_chunks(fold->trace);
	struct chunk_buffer buffer = { 0 };
	bool ok = true;

	trace_writer_flush(fold->writer);
	trace_writer_wait(fold->writer);
	for (size_t i = 0; ok && i < chunks->count; i++)
		if (is_copied(fold, &chunks->items[i]))
			ok = copy_chunk(fold->from, chunks->items[i].offset, fold->to, &buffer);
	chunk_buffer_free(&buffer);
	return ok;
}

static void copy_digest(struct fold *fold, uint32_t id, enum digest_kind kind)
{
	writer_add_digest(fold->writer, id, kind,
	                  &fold->catalog->processes.items[id].digests[kind]);
}

static void copy_footprint(struct fold *fold, uint32_t id)
{
	const struct trace_process *process = &fold->catalog->processes.items[id];

	if (process->footprint.peak_rss_bytes || process->mappings.count)
		footprint_write(fold->writer, id, &process->footprint, process->mappings.items,
		                process->mappings.count);
}

/* Those of the first scan, and of as many of the latest as there is room for. */
static void copy_holders(struct fold *fold, uint32_t id)
{
	const struct trace_process *process = &fold->catalog->processes.items[id];
	const struct trace_holders *all = process->holders.items;
	double room = share_of_limit(fold, process) / LIMIT_PER_HOLDER;
	size_t first_recent = process->holders.count;

	if (!first_recent || fold->treatments[id] == FORGET)
		return;
	do
		room -= (double)all[--first_recent].paths.count + 1;
	while (first_recent && (room > (double)all[first_recent - 1].paths.count ||
	                        process->holders.count - first_recent < LATEST_HOLDERS));
	for (size_t i = 0; i < process->holders.count; i = MAX(i + 1, first_recent))
		trace_add_holders(fold->writer, id, &all[i]);
}

static bool fold_processes(struct fold *fold)
{
	tally_init(&fold->tally, fold->catalog->stacks.count);
	for (uint32_t id = 1; id < fold->catalog->processes.count; id++) {
		copy_footprint(fold, id);
		copy_holders(fold, id);
		if (fold->treatments[id] == COPY)
			copy_digest(fold, id, DIGEST_FOLDED);
		else
			fold_process(fold, id);
	}
	tally_free(&fold->tally);
	if (!copy_chunks(fold))
		return false;
	/* These vouch for the chunks before them. */
	for (uint32_t id = 1; id < fold->catalog->processes.count; id++)
		if (fold->treatments[id] <= FOLD_OLDER)
			copy_digest(fold, id, DIGEST_VERDICT);
	return !trace_damage(fold->trace);
}

bool fold_trace(const struct chunk_file *from, struct chunk_file *to, const struct fold_plan *plan,
                struct fold_outcome *outcome)
{
	struct fold fold = { plan, from, to, .writer = writer_open_for_fold(to) };

	fold.trace = reader_open_written(from, copy_record, fold.writer);
	fold.catalog = trace_catalog(fold.trace);
	choose_cut(&fold);
	choose_treatments(&fold);
	bool ok = fold_processes(&fold);

	writer_close_for_fold(fold.writer);
	*outcome = (struct fold_outcome){ to->size - fold.recent_bytes, fold.live_blocks };
	free(fold.treatments);
	trace_close(fold.trace);
	return ok;
}

bool fold_copy_rest(const struct chunk_file *from, uint64_t offset, struct chunk_file *to)
{
	struct chunk_buffer buffer = { 0 };

	while (offset < from->size && copy_chunk(from, offset, to, &buffer))
		offset += chunk_size(&buffer.header);
	chunk_buffer_free(&buffer);
	return offset == from->size;
}
