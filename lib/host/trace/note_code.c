/* One list of each note's fields serves both directions. */
#include "host/trace/event_code.h"

#include <signal.h>
#include <sys/param.h>

struct coder {
	bool is_writing;
	uint8_t *out;
	const uint8_t *in;
	uint64_t last_request;
	uint64_t last_stack;
	bool failed;
};

static uint64_t number(struct coder *coder, uint64_t value, uint64_t largest)
{
	if (coder->is_writing) {
		coder->out = varint_put(coder->out, value);
		return value;
	}
	value = varint_get(&coder->in);
	coder->failed |= value > largest;
	return coder->failed ? 0 : value;
}

static uint32_t stack(struct coder *coder, uint32_t value)
{
	return (uint32_t)number(coder, value, coder->last_stack);
}

static uint8_t choice(struct coder *coder, unsigned value, unsigned count)
{
	return (uint8_t)number(coder, value, count - 1);
}

static uint64_t request(struct coder *coder, uint64_t value)
{
	coder->last_request +=
		unzigzag(number(coder, zigzag(value - coder->last_request), UINT64_MAX));
	return coder->last_request;
}

static void code_error(struct coder *coder, struct heap_error *error)
{
	error->kind = choice(coder, error->kind, ERROR_KIND_COUNT);
	error->moment = choice(coder, error->moment, MOMENT_COUNT);
	error->region = choice(coder, error->region, REGION_COUNT);
	error->allocated_by = choice(coder, error->allocated_by, CALL_COUNT);
	error->released_by = choice(coder, error->released_by, CALL_COUNT);
	error->is_read = choice(coder, error->is_read, 2);
	error->signal = choice(coder, error->signal, NSIG);
	error->request = request(coder, error->request);
	error->address = number(coder, error->address, UINT64_MAX);
	error->size = number(coder, error->size, TRACE_MAX_BLOCK_SIZE);
	error->offset = (int64_t)unzigzag(
		number(coder, zigzag((uint64_t)error->offset), 4 * TRACE_MAX_BLOCK_SIZE));
	error->length = number(coder, error->length, TRACE_MAX_BLOCK_SIZE);
	error->stack = stack(coder, error->stack);
	error->free_stack = stack(coder, error->free_stack);
	error->detected_stack = stack(coder, error->detected_stack);
	size_t kept = MIN(error->length, (uint64_t)ERROR_BYTES_KEPT);

	if (coder->is_writing) {
		coder->out = mempcpy(coder->out, error->bytes, kept);
	} else {
		memcpy(error->bytes, coder->in, kept);
		coder->in += kept;
	}
}

static void code_mapping(struct coder *coder, struct trace_mapping *mapping, bool has_old)
{
	mapping->address = number(coder, mapping->address, TRACE_MAX_BLOCK_SIZE);
	mapping->size = number(coder, mapping->size, TRACE_MAX_BLOCK_SIZE);
	mapping->stack = stack(coder, mapping->stack);
	if (!has_old)
		return;
	mapping->old_address = number(coder, mapping->old_address, TRACE_MAX_BLOCK_SIZE);
	mapping->old_size = number(coder, mapping->old_size, TRACE_MAX_BLOCK_SIZE);
}

static void code_resident(struct coder *coder, struct resident_sample *sample)
{
	sample->bytes = number(coder, sample->bytes, TRACE_MAX_BLOCK_SIZE);
	sample->peak_bytes = number(coder, sample->peak_bytes, TRACE_MAX_BLOCK_SIZE);
	for (size_t i = 0; i < RESIDENT_PARTS; i++)
		sample->parts[i] = number(coder, sample->parts[i], TRACE_MAX_BLOCK_SIZE);
	sample->has_older_blocks = choice(coder, sample->has_older_blocks, 2);
}

static void code_note(struct coder *coder, struct trace_note *note)
{
	note->kind = choice(coder, note->kind, NOTE_KIND_COUNT);
	switch (note->kind) {
	case NOTE_ERROR:
		code_error(coder, &note->error);
		break;
	case NOTE_FAILED:
		note->failed.size = number(coder, note->failed.size, UINT64_MAX);
		note->failed.request = request(coder, note->failed.request);
		note->failed.stack = stack(coder, note->failed.stack);
		break;
	case NOTE_FOREIGN_FREE:
		note->foreign_free.address = number(coder, note->foreign_free.address, UINT64_MAX);
		note->foreign_free.stack = stack(coder, note->foreign_free.stack);
		break;
	case NOTE_LOST:
		note->lost.request = request(coder, note->lost.request);
		note->lost.indirect = choice(coder, note->lost.indirect, 2);
		break;
	case NOTE_LINK:
		note->link.from = request(coder, note->link.from);
		note->link.to = request(coder, note->link.to);
		break;
	case NOTE_MMAP:
	case NOTE_MUNMAP:
	case NOTE_MREMAP:
		code_mapping(coder, &note->mapping, note->kind == NOTE_MREMAP);
		break;
	case NOTE_RESIDENT:
		code_resident(coder, &note->resident);
		break;
	default:
		note->scan.snapshot = (uint32_t)number(coder, note->scan.snapshot, UINT32_MAX);
	}
}

uint8_t *note_encode(uint8_t *out, const struct trace_note *note, uint64_t *last_request)
{
	struct coder coder = { .is_writing = true, .last_request = *last_request };
	struct trace_note copy = *note;

	coder.out = out;
	code_note(&coder, &copy);
	*last_request = coder.last_request;
	return coder.out;
}

bool note_decode(const uint8_t **in, struct trace_note *note, uint64_t *last_request,
                 size_t stack_count)
{
	struct coder coder = { .in = *in,
		               .last_request = *last_request,
		               .last_stack = stack_count - 1 };

	memset(note, 0, sizeof *note);
	code_note(&coder, note);
	*in = coder.in;
	*last_request = coder.last_request;
	return !coder.failed;
}
