/* _malloc_dbg and its family. */
#include "guest/api/crt/crt.h"

#include "guest/hooks/operators.h"

static struct origin origin_of(int use, const char *file, int line)
{
	if (!api_type_is_valid(use)) {
		crt_report(_CRT_ERROR, "Error: memory allocation: bad memory block type %#x.\n",
		           use);
		use = _NORMAL_BLOCK;
	}
	return (struct origin){ file, line, use };
}

void *_malloc_dbg(size_t size, int use, const char *file, int line)
{
	return api_allocate(CALL_SITE(), size, 0, CALL_MALLOC, origin_of(use, file, line));
}

void *_calloc_dbg(size_t count, size_t size, int use, const char *file, int line)
{
	return api_allocate(CALL_SITE(), api_product(count, size), 0, CALL_CALLOC,
	                    origin_of(use, file, line));
}

void *_realloc_dbg(void *data, size_t size, int use, const char *file, int line)
{
	return api_reallocate(CALL_SITE(), data, size, origin_of(use, file, line));
}

static void *clear_after(char *block, size_t kept, size_t size)
{
	if (block && size > kept)
		memset(block + kept, 0, size - kept);
	return block;
}

void *_recalloc_dbg(void *data, size_t count, size_t size, int use, const char *file, int line)
{
	size_t kept = malloc_usable_size(data);

	size = api_product(count, size);
	return clear_after(api_reallocate(CALL_SITE(), data, size, origin_of(use, file, line)),
	                   kept, size);
}

/* Guards cannot move, so a block neither grows nor gives anything back. */
void *_expand_dbg(void *data, size_t size, int use, const char *file, int line)
{
	size_t room = _msize_dbg(data, origin_of(use, file, line).type);

	if (room != SIZE_MAX && size > room)
		errno = ENOMEM;
	return room != SIZE_MAX && size <= room ? data : NULL;
}

char *_strdup_dbg(const char *text, int use, const char *file, int line)
{
	return text ? api_duplicate(CALL_SITE(), text, strlen(text) + 1, origin_of(use, file, line))
	            : NULL;
}

wchar_t *_wcsdup_dbg(const wchar_t *text, int use, const char *file, int line)
{
	return text ? api_duplicate(CALL_SITE(), text, (wcslen(text) + 1) * sizeof *text,
	                            origin_of(use, file, line))
	            : NULL;
}

static void check_use(const void *data, int use)
{
	struct heap_block header;

	if (use == _UNKNOWN_BLOCK || !api_header_at(data, &header) || header.type == BLOCK_IGNORE ||
	    (use == _NORMAL_BLOCK && (header.type == BLOCK_NORMAL || header.type == BLOCK_CRT)))
		return;
	struct heaptrace_block block = api_describe(&header);

	if (crt_use_of(&block) != use)
		crt_report(_CRT_ASSERT, "_free_dbg: block (#%" PRIu64 ") has the type %#x, not %#x",
		           block.request, crt_use_of(&block), use);
}

void _free_dbg(void *data, int use)
{
	check_use(data, use);
	api_free(CALL_SITE(), data, (struct origin){ 0 });
}

size_t _msize_dbg(void *data, int use)
{
	struct heap_block header;

	(void)use;
	if (data && !crt_start())
		return malloc_usable_size(data);
	if (api_header_at(data, &header))
		return header.size;
	crt_reject("_msize", "the pointer is no live block");
	return SIZE_MAX;
}

/* With an offset, the caller's bytes begin some way into an aligned block. */
static bool find_aligned(const void *data, struct heap_block *header)
{
	return heap_find(data, header) && header->is_live && header->call == CALL_MEMALIGN &&
	       (uintptr_t)data - header->address < MAX(header->size, 1);
}

static void free_aligned(struct call_site site, void *data)
{
	struct heap_block header;

	if (find_aligned(data, &header))
		data = (void *)header.address;
	else if (api_header_at(data, &header))
		crt_report(_CRT_ERROR,
		           "The block at " CRT_ADDRESS
		           " is not from _aligned_malloc; release it with free.\n",
		           (uintptr_t)data);
	api_free(site, data, (struct origin){ 0 });
}

void _aligned_free_dbg(void *data)
{
	free_aligned(CALL_SITE(), data);
}

size_t _aligned_msize_dbg(void *data, size_t alignment, size_t offset)
{
	struct heap_block header;

	(void)alignment;
	(void)offset;
	if (find_aligned(data, &header))
		return header.address + header.size - (uintptr_t)data;
	crt_reject("_aligned_msize", "the pointer is no live block from _aligned_malloc");
	return SIZE_MAX;
}

static void *reallocate_aligned(struct call_site site, void *data, size_t size, size_t alignment,
                                size_t offset, struct origin origin, bool clears)
{
	if (data && !size) {
		free_aligned(site, data);
		return NULL;
	}
	if (!alignment || !powerof2(alignment) || (offset && offset >= size)) {
		crt_reject("_aligned_malloc",
		           "the alignment must be a power of two, and the offset below the size");
		return NULL;
	}
	size_t kept = data ? _aligned_msize_dbg(data, alignment, offset) : 0;
	size_t lead = -offset & (alignment - 1);
	char *block =
		kept == SIZE_MAX
			? NULL
			: api_allocate(site, size + lead < size ? SIZE_MAX : size + lead,
	                               (unsigned)__builtin_ctzll(alignment), CALL_MEMALIGN, origin);

	if (!block)
		return NULL;
	if (data) {
		memcpy(block + lead, data, MIN(kept, size));
		free_aligned(site, data);
	}
	return clear_after(block + lead, clears ? kept : size, size);
}

void *_aligned_offset_realloc_dbg(void *data, size_t size, size_t alignment, size_t offset,
                                  const char *file, int line)
{
	return reallocate_aligned(CALL_SITE(), data, size, alignment, offset,
	                          origin_of(_NORMAL_BLOCK, file, line), false);
}

void *_aligned_offset_recalloc_dbg(void *data, size_t count, size_t size, size_t alignment,
                                   size_t offset, const char *file, int line)
{
	return reallocate_aligned(CALL_SITE(), data, api_product(count, size), alignment, offset,
	                          origin_of(_NORMAL_BLOCK, file, line), true);
}

void *_new_dbg(size_t size, int is_array, int use, const char *file, int line)
{
	api_announce(origin_of(use, file, line));
	void *block = operators_new(CALL_SITE(), size, is_array);

	/* The program's own operator may have made no request. */
	api_announce((struct origin){ 0 });
	return block;
}
