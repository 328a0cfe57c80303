/* Questions about the blocks that are live. */
#include "guest/api/api.h"

#include "guest/api/library_blocks.h"
#include "guest/core/checks.h"
#include "guest/core/pools.h"
#include "guest/core/print.h"
#include "guest/core/settings.h"
#include "guest/core/source_lines.h"
#include "guest/inspect/leaks.h"
#include "shared/system/slow_lock.h"

static_assert((int)HEAPTRACE_BLOCK_CLIENT == (int)BLOCK_CLIENT, "types are passed as they are");

bool api_header_at(const void *pointer, struct heap_block *header)
{
	return heap_find(pointer, header) && header->is_live &&
	       header->address == (uintptr_t)pointer;
}

struct heaptrace_block api_describe(const struct heap_block *header)
{
	struct heaptrace_block block = { .address = (void *)header->address,
		                         .size = header->size,
		                         .request = header->request,
		                         .type = header->type,
		                         .is_piece = header->call == CALL_POOL };

	if (!header->stack)
		return block;
	slow_lock();
	const struct source_line *source = source_lines_top_of(header->stack);

	slow_unlock();
	if (source && *source->file) {
		block.file = source->file;
		block.line = (int)source->line;
	}
	if (source && (block.type == BLOCK_CLIENT || block.type == BLOCK_CRT))
		block.subtype = source->subtype;
	return block;
}

bool api_is_still_live(const struct heap_block *header)
{
	struct heap_block now;

	return header->call == CALL_POOL || (api_header_at((const void *)header->address, &now) &&
	                                     now.request == header->request);
}

static bool classify(struct heap_block *blocks, size_t count)
{
	struct library_blocks library = { 0 };
	bool found = library_blocks_find(&library);

	slow_lock();
	for (size_t i = 0; i < count; i++)
		library_blocks_classify(&library, &blocks[i]);
	slow_unlock();
	library_blocks_free(&library);
	if (!found)
		errno = ENOMEM;
	return found;
}

bool api_census(struct census *census)
{
	struct thread *thread = api_enter();

	if (!thread)
		return false;
	bool taken = census_of_live(census);

	thread_leave(thread);
	if (!taken)
		errno = ENOMEM;
	return taken && classify(census->blocks.items, census->blocks.count);
}

long api_check(struct call_site site)
{
	struct thread *thread = api_enter();

	if (!thread)
		return -1;
	size_t damaged = checks_run(MOMENT_CHECK, thread_stack(thread, site).stack, false).damaged;

	thread_leave(thread);
	return (long)damaged;
}

long heaptrace_check(void)
{
	return api_check(CALL_SITE());
}

int heaptrace_check_every(uint64_t calls)
{
	if (!api_is_ready())
		return -1;
	settings.options.check_every = calls;
	if (calls)
		policy_see_every_call();
	return 0;
}

int heaptrace_break_at(uint64_t request)
{
	if (!api_is_ready())
		return -1;
	settings.options.break_at = request;
	policy_reconsider();
	return 0;
}

int heaptrace_checkpoint(struct heaptrace_state *state)
{
	if (!state)
		return api_fail(EINVAL);
	*state = (struct heaptrace_state){ 0 };
	struct thread *thread = api_enter();
	struct census census = { 0 };

	if (!thread)
		return -1;
	state->request = policy_checkpoint(thread);
	thread_leave(thread);
	bool taken = api_census(&census);

	for (size_t i = 0; i < census.blocks.count; i++) {
		state->blocks[census.blocks.items[i].type]++;
		state->bytes[census.blocks.items[i].type] += (int64_t)census.blocks.items[i].size;
	}
	census_free(&census);
	return taken ? 0 : -1;
}

static bool is_programs(int type)
{
	return type == BLOCK_NORMAL || type == BLOCK_CLIENT;
}

int heaptrace_difference(struct heaptrace_state *difference, const struct heaptrace_state *earlier,
                         const struct heaptrace_state *later)
{
	if (!earlier || !later)
		return api_fail(EINVAL);
	struct heaptrace_state change = { .request = earlier->request };
	bool differs = false;

	for (int type = 0; type < HEAPTRACE_BLOCK_TYPES; type++) {
		change.blocks[type] = later->blocks[type] - earlier->blocks[type];
		change.bytes[type] = later->bytes[type] - earlier->bytes[type];
		differs |= is_programs(type) && (change.blocks[type] || change.bytes[type]);
	}
	if (difference)
		*difference = change;
	return differs;
}

static long visit_each(const struct census *census, heaptrace_visitor *visit, void *context)
{
	long count = 0;

	for (size_t i = 0; i < census->blocks.count; i++) {
		const struct heap_block *header = &census->blocks.items[i];

		if (!api_is_still_live(header) || (!visit && !is_programs(header->type)))
			continue;
		struct heaptrace_block block = api_describe(header);

		count++;
		if (!visit)
			print_block("live", header);
		else if (visit(&block, context))
			break;
	}
	return count;
}

long heaptrace_walk(const struct heaptrace_state *since, heaptrace_visitor *visit, void *context)
{
	struct census census = { .after = since ? since->request : 0 };
	long count = api_census(&census) ? visit_each(&census, visit, context) : -1;

	census_free(&census);
	return count;
}

/* An exported name's address may be a stub in the executable, and would match no frame. */
static long find_leaks(const struct heaptrace_state *since, heaptrace_visitor *visit, void *context)
{
	struct census census = { .after = since ? since->request : 0 };
	struct thread *thread = api_enter();
	struct thread_position position;

	if (!thread)
		return -1;
	position_after((uintptr_t)find_leaks, &position);
	long count = census_of_lost(&census, &position) ? (long)census.blocks.count : api_fail(EIO);

	thread_leave(thread);
	if (count > 0 && visit)
		visit_each(&census, visit, context);
	else if (count > 0)
		census_print_leaks(&census);
	census_free(&census);
	return count;
}

long heaptrace_leaks(const struct heaptrace_state *since, heaptrace_visitor *visit, void *context)
	__attribute__((alias("find_leaks")));

static bool holds(const struct heap_block *header, uintptr_t address)
{
	return address - header->address < header->size || address == header->address;
}

struct search {
	uintptr_t address;
	struct heap_block found;
};

static void take_if_innermost(const struct heap_block *piece, void *context)
{
	struct search *search = context;

	if (holds(piece, search->address) &&
	    (!search->found.request || piece->size <= search->found.size))
		search->found = *piece;
}

/* The innermost block or piece that holds the address. */
static bool find(const void *pointer, struct heap_block *header)
{
	struct search search = { .address = (uintptr_t)pointer };
	struct thread *thread = api_enter();

	if (!thread)
		return false;
	slow_lock();
	if (heap_find(pointer, header) && header->is_live)
		take_if_innermost(header, &search);
	pools_walk(take_if_innermost, &search);
	slow_unlock();
	thread_leave(thread);
	*header = search.found;
	if (!header->request)
		errno = EINVAL;
	return header->request;
}

int heaptrace_find(const void *pointer, struct heaptrace_block *block)
{
	struct heap_block header;

	if (!block)
		return api_fail(EINVAL);
	if (!find(pointer, &header) ||
	    (library_blocks_may_include(&header) && !classify(&header, 1)))
		return -1;
	*block = api_describe(&header);
	return 0;
}

int heaptrace_set_type(void *pointer, int type)
{
	struct heap_block header;

	if (!api_type_is_valid(type) || type >> 16)
		return api_fail(EINVAL);
	if (!find(pointer, &header))
		return -1;
	slow_lock();
	bool done = header.call == CALL_POOL ? pools_set_type(header.request, type)
	                                     : heap_set_type((const void *)header.address, type);

	slow_unlock();
	return done ? 0 : api_fail(EINVAL);
}

int heaptrace_ignore(void *pointer)
{
	return heaptrace_set_type(pointer, BLOCK_IGNORE);
}
