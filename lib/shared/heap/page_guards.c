#include "shared/heap/page_guards.h"

#include "shared/heap/damage.h"
#include "shared/heap/huge.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <errno.h>
#include <string.h>

#define GUARD_BEFORE ROUND_UP((size_t)16 << 10, PAGE_BYTES)
#define GUARD_AFTER ROUND_UP((size_t)32 << 10, PAGE_BYTES)

enum {
	FIRST_BATCH_UNITS = 8,
	LARGEST_BATCH_UNITS = 128,
	/* Each costs two of the process's 65,530 mappings, and most must be left to the program. */
	MAX_SPLIT_SPANS = 8192,
	/* Short of mappings, the quarantine gives up its spans down to this. */
	MIN_FREED_BYTES = 16 << 20,
	MAX_FREED_BYTES = 512 << 20
};

static struct span_list freed_spans = TAILQ_HEAD_INITIALIZER(freed_spans);
static size_t freed_bytes;
/* Live blocks whose guards may be given up, when mappings run out. */
static struct span_list revocable = TAILQ_HEAD_INITIALIZER(revocable);
static struct span_list spare = TAILQ_HEAD_INITIALIZER(spare); /* single units, all guarded */
static char *batch, *batch_end;
static size_t batch_units = FIRST_BATCH_UNITS;
static bool batch_by_mprotect;
static size_t split_spans;
static bool out_of_mappings;
static _Atomic uint64_t guarded_count;
static char *last_opened;

/* Drops the pages' contents. Sets `*by_mprotect` if the kernel has no guard regions for them. */
static bool close_pages(char *start, char *end, bool *by_mprotect)
{
	/* QEMU's user mode, which runs containers of other processors, accepts any advice. */
	static bool guards_work;

	invariant(slow_lock_is_held());
	if (!*by_mprotect &&
	    kernel_call(SYS_madvise, start, end - start, KERNEL_GUARD_INSTALL) == 0) {
		guards_work = guards_work || !kernel_page_is_readable((uintptr_t)start);
		if (guards_work)
			return true;
	}
	*by_mprotect = true;
	kernel_call(SYS_madvise, start, end - start, MADV_DONTNEED);
	return kernel_call(SYS_mprotect, start, end - start, PROT_NONE) == 0;
}

static bool open_pages(const struct span *span, char *start, char *end)
{
	if (span->by_mprotect)
		return kernel_call(SYS_mprotect, start, end - start, PROT_READ | PROT_WRITE) == 0;
	return kernel_call(SYS_madvise, start, end - start, KERNEL_GUARD_REMOVE) == 0;
}

static bool splits_mapping(const struct span *span)
{
	return span->kind == SPAN_GUARDED && (span->by_mprotect || span->mapping != span->start);
}

static void discard(struct span *span)
{
	split_spans -= splits_mapping(span);
	span_destroy(span);
}

static void release_oldest(void)
{
	struct span *span = TAILQ_FIRST(&freed_spans);

	invariant(slow_lock_is_held());
	TAILQ_REMOVE(&freed_spans, span, link);
	freed_bytes -= span_size(span);
	if (span->kind == SPAN_GUARDED && span->mapping == span->start && !span->opened)
		TAILQ_INSERT_TAIL(&spare, span, link);
	else
		discard(span);
}

static bool map_batch(void)
{
	size_t size = batch_units * UNIT_BYTES;
	size_t mapping_size;
	char *mapping;
	char *start = map_units(size, &mapping, &mapping_size);

	if (!start)
		return false;
	if (!close_pages(start, start + size, &batch_by_mprotect)) {
		kernel_call(SYS_munmap, mapping, mapping_size);
		return false;
	}
	batch = start;
	batch_end = start + size;
	batch_units = MIN(2 * batch_units, (size_t)LARGEST_BATCH_UNITS);
	return true;
}

struct range page_guards_reserve(void)
{
	invariant(slow_lock_is_held());
	return (struct range){ (uintptr_t)batch, (uintptr_t)batch_end };
}

/* A span of that size, all of it inaccessible. */
static struct span *closed_span(size_t size)
{
	invariant(slow_lock_is_held());
	if (split_spans >= MAX_SPLIT_SPANS && TAILQ_EMPTY(&spare) && freed_bytes > MIN_FREED_BYTES)
		release_oldest();
	struct span *span = size <= UNIT_BYTES ? TAILQ_FIRST(&spare) : NULL;

	if (span) {
		TAILQ_REMOVE(&spare, span, link);
		return span;
	}
	if (split_spans >= MAX_SPLIT_SPANS && (size > UNIT_BYTES || batch_by_mprotect))
		return NULL;
	if (size > UNIT_BYTES) {
		span = span_create(size);
		if (span && !close_pages(span->start, span->end, &span->by_mprotect)) {
			span_destroy(span);
			return NULL;
		}
	} else if (batch < batch_end || map_batch()) {
		span = span_adopt(batch);
		batch += UNIT_BYTES;
		if (span)
			span->by_mprotect = batch_by_mprotect;
	}
	if (span) {
		span->kind = SPAN_GUARDED;
		split_spans += splits_mapping(span);
	}
	return span;
}

static void leave_revocable(struct span *span)
{
	if (span->list)
		TAILQ_REMOVE(&revocable, span, link);
	span->list = NULL;
}

/* Guards have taken the process's last mappings. Once they are open, the kernel merges them. */
static void give_back_mappings(void)
{
	struct span *span;

	out_of_mappings = true;
	while ((span = TAILQ_FIRST(&revocable))) {
		leave_revocable(span);
		span->opened = true;
		if (span->by_mprotect)
			open_pages(span, span->start, span->end);
	}
}

static struct span *guarded_span(const struct heap_request *request)
{
	size_t alignment = (size_t)1 << MAX(request->alignment_log2, MIN_ALIGNMENT_LOG2);
	size_t aligned_size = ROUND_UP(request->size, alignment);
	bool before = request->guard == GUARD_PAGE_BEFORE;
	size_t open_size = ROUND_UP(aligned_size + (before ? MIN_GAP : 0), PAGE_BYTES);
	struct span *span = alignment <= PAGE_BYTES
	                            ? closed_span(GUARD_BEFORE + open_size + GUARD_AFTER)
	                            : NULL;

	if (!span)
		return NULL;
	char *open = span->start + GUARD_BEFORE;

	if (!open_pages(span, open, open + open_size)) {
		if (span->by_mprotect)
			give_back_mappings();
		discard(span);
		return NULL;
	}
	span_format(span, before ? open : open + open_size - aligned_size,
	            before ? open_size : aligned_size, 1);
	span->zero_from = span->start;
	span->is_watched = request->guard == GUARD_WATCH;
	if (request->guard == GUARD_PAGE) {
		span->list = &revocable;
		TAILQ_INSERT_TAIL(&revocable, span, link);
	}
	guarded_count++;
	return span;
}

struct span *page_guards_create_span(const struct heap_request *request)
{
	slow_lock();
	struct span *span = out_of_mappings ? NULL : guarded_span(request);

	slow_unlock();
	return span;
}

void heap_restart_page_guard_count(void)
{
	guarded_count = 0;
}

uint64_t heap_page_guarded(void)
{
	return guarded_count;
}

void page_guards_protect_freed(struct span *span)
{
	struct extent extent = extent_of(span, 1);
	char *start = (char *)ROUND_DOWN((uintptr_t)extent.front, PAGE_BYTES);
	char *end = (char *)ROUND_UP((uintptr_t)extent.rear_end, PAGE_BYTES);
	/* For a huge range mprotect is cheaper: it needs no page tables. */
	bool by_mprotect = span->by_mprotect || (span->kind == SPAN_HUGE && !span->size_class);

	slow_lock();
	leave_revocable(span);
	if (span->kind == SPAN_HUGE && !span->size_class)
		huge_save_pages(span);
	if (out_of_mappings && span->by_mprotect)
		kernel_call(SYS_madvise, start, end - start, MADV_DONTNEED);
	else
		close_pages(start, end, &by_mprotect);
	span->opened |= span->kind == SPAN_GUARDED && by_mprotect != span->by_mprotect;
	span->headers[1].reported_parts = 0;
	set_state(&span->headers[1], STATE_FREED);
	while (freed_bytes >= MAX_FREED_BYTES)
		release_oldest();
	/* The watched block's memory is never used again, however late the stray access comes. */
	if (!span->is_watched) {
		TAILQ_INSERT_TAIL(&freed_spans, span, link);
		freed_bytes += span_size(span);
	}
	slow_unlock();
}

void page_guards_unmap_freed(void)
{
	slow_lock();
	huge_drop_pages();
	while (!TAILQ_EMPTY(&freed_spans))
		release_oldest();
	slow_unlock();
}

/* After a read the page stays closed to writes, so that a later write is caught too. */
static bool open_after_fault(struct span *span, char *page, bool is_write, uint8_t fill)
{
	char *end = page + PAGE_BYTES;

	kernel_call(SYS_madvise, page, PAGE_BYTES, KERNEL_GUARD_REMOVE);
	if (kernel_call(SYS_mprotect, page, PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
		return false;
	if (fill && !first_byte_not(page, end, 0))
		memset(page, fill, PAGE_BYTES);
	if (!is_write)
		kernel_call(SYS_mprotect, page, PAGE_BYTES, PROT_READ);
	span->opened = true;
	return true;
}

static struct heap_error stray_access(const struct span *span, const char *address, bool is_write,
                                      uint32_t stack)
{
	struct extent extent = extent_of(span, 1);
	enum error_kind kind = address < extent.start ? ERROR_UNDERFLOW : ERROR_OVERFLOW;

	if (state_of(&span->headers[1]) == STATE_FREED) {
		kind = is_write ? ERROR_WRITE_AFTER_FREE : ERROR_READ_AFTER_FREE;
		/* libc's string functions may round their first load down. */
		if (!is_write && address < extent.start && address + CACHE_LINE > extent.start)
			address = extent.start;
	}
	struct heap_error error = error_about(span, 1, kind, MOMENT_ACCESS, stack);
	char *first = is_write && kind == ERROR_OVERFLOW
	                      ? first_byte_not(extent.end, extent.rear_end, GUARD_BYTE)
	                      : NULL;

	error.is_read = !is_write;
	error.offset = (first ? first : address) - extent.start;
	return error;
}

static uint8_t part_of_error(const struct heap_error *error)
{
	if (error->is_read)
		return PART_READ;
	if (error->kind == ERROR_WRITE_AFTER_FREE)
		return PART_FILL;
	return error->kind == ERROR_OVERFLOW ? PART_REAR : PART_FRONT;
}

bool heap_reaches_page_guard(const void *buffer, size_t size)
{
	const struct span *span = span_of(buffer);
	const char *start = buffer;

	if (!span || span->kind == SPAN_SLOTS || !span->slot_count || !size)
		return false;
	struct extent extent = extent_of(span, 1);

	return state_of(&span->headers[1]) == STATE_FREED ||
	       (span->kind == SPAN_GUARDED && (start < extent.front || start >= extent.rear_end ||
	                                       size > (size_t)(extent.rear_end - start)));
}

void page_guards_expect_fault(struct span *span, struct range access, bool is_write)
{
	struct header *header = &span->headers[1];
	struct extent extent = extent_of(span, 1);
	uint8_t parts = PART_FILL;

	if (state_of(header) != STATE_FREED)
		parts = span->kind == SPAN_HUGE
		                ? 0
		                : (access.start < (uintptr_t)extent.front ? PART_FRONT : 0) |
		                          (access.end > (uintptr_t)extent.rear_end ? PART_REAR : 0);
	if (parts)
		header->reported_parts |= is_write ? parts : PART_READ;
}

static bool is_own_page(const struct span *span, const char *page)
{
	struct extent extent = extent_of(span, 1);

	return page + PAGE_BYTES > extent.front && page < extent.rear_end;
}

/* NULL unless we closed that page. The program may protect its own bytes, and expect the fault. */
static struct span *span_that_closed(const char *page)
{
	struct span *span = span_of(page);

	if (!span || span->kind == SPAN_SLOTS || !span->slot_count)
		return NULL;
	if (state_of(&span->headers[1]) == STATE_FREED)
		return span;
	return span->kind == SPAN_HUGE || is_own_page(span, page) ? NULL : span;
}

bool heap_open_page_guard(const void *address)
{
	char *page = (char *)ROUND_DOWN((uintptr_t)address, PAGE_BYTES);
	struct span *span = span_that_closed(page);

	if (!span)
		return false;
	slow_lock();
	bool opened = open_after_fault(span, page, false,
	                               is_own_page(span, page) ? FREED_BYTE : GUARD_BYTE);

	slow_unlock();
	return opened;
}

bool heap_fault(const void *address, bool is_write, uint32_t stack)
{
	char *page = (char *)ROUND_DOWN((uintptr_t)address, PAGE_BYTES);
	struct span *span = span_that_closed(page);

	if (!span)
		return false;
	struct header *header = &span->headers[1];
	struct heap_error error = stray_access(span, address, is_write, stack);

	slow_lock();
	/* A long overrun goes on into the next span, whose block is then not to blame. */
	if ((page == last_opened + PAGE_BYTES || page + PAGE_BYTES == last_opened) &&
	    span_of(last_opened) != span)
		header->reported_parts |= ALL_PARTS;
	bool is_new = !(header->reported_parts & part_of_error(&error));
	bool opened =
		open_after_fault(span, page, is_write, is_own_page(span, page) ? FREED_BYTE : 0);

	header->reported_parts |= part_of_error(&error);
	last_opened = page;
	slow_unlock();
	if (is_new)
		heap_report(&error);
	return opened;
}
