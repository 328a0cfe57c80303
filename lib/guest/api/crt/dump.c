/* The CRT's checkpoints, dumps and questions about blocks. */
#include "guest/api/crt/crt.h"

#include "shared/system/slow_lock.h"

enum {
	DUMPED_BYTES = 16
};

static _Atomic(_CRT_DUMP_CLIENT) dump_client;

static bool counts_as_leak(int type)
{
	return type == _NORMAL_BLOCK || type == _CLIENT_BLOCK ||
	       (type == _CRT_BLOCK && _crtDbgFlag & _CRTDBG_CHECK_CRT_DF);
}

void _CrtMemCheckpoint(_CrtMemState *state)
{
	struct heaptrace_state now;

	if (!state) {
		crt_reject(__func__, "the state is NULL");
		return;
	}
	crt_start();
	heaptrace_checkpoint(&now);
	*state = (_CrtMemState){ .pBlockHeader = (struct _CrtMemBlockHeader *)now.request };
	for (int type = 0; type < _MAX_BLOCKS; type++) {
		state->lCounts[type] = type == _IGNORE_BLOCK ? 0 : (size_t)now.blocks[type];
		state->lSizes[type] = type == _IGNORE_BLOCK ? 0 : (size_t)now.bytes[type];
	}
	crt_count(state);
}

int _CrtMemDifference(_CrtMemState *difference, const _CrtMemState *earlier,
                      const _CrtMemState *later)
{
	bool differs = false;

	if (!difference || !earlier || !later) {
		crt_reject(__func__, "a state is NULL");
		return 0;
	}
	for (int type = 0; type < _MAX_BLOCKS; type++) {
		difference->lCounts[type] = later->lCounts[type] - earlier->lCounts[type];
		difference->lSizes[type] = later->lSizes[type] - earlier->lSizes[type];
		differs |= counts_as_leak(type) &&
		           (difference->lCounts[type] || difference->lSizes[type]);
	}
	difference->lHighWaterCount = later->lHighWaterCount - earlier->lHighWaterCount;
	difference->lTotalCount = later->lTotalCount - earlier->lTotalCount;
	difference->pBlockHeader = NULL;
	return differs;
}

void _CrtMemDumpStatistics(const _CrtMemState *state)
{
	if (!state) {
		crt_reject(__func__, "the state is NULL");
		return;
	}
	for (int type = 0; type < _MAX_BLOCKS; type++)
		crt_report(_CRT_WARN, "%zd bytes in %zd %s Blocks.\n", state->lSizes[type],
		           state->lCounts[type], crt_type_name(type));
	crt_report(_CRT_WARN, "Largest number used: %zd bytes.\n", state->lHighWaterCount);
	crt_report(_CRT_WARN, "Total allocations: %zd bytes.\n", state->lTotalCount);
}

static void dump_data(const struct heap_block *header)
{
	uint8_t bytes[DUMPED_BYTES];
	char text[DUMPED_BYTES + 1] = "";
	char digits[3 * DUMPED_BYTES + 1] = "";

	/* The lock keeps the memory mapped, even if another thread frees the block. */
	slow_lock();
	size_t count = api_is_still_live(header) ? MIN(header->size, sizeof bytes) : 0;

	memcpy(bytes, (const void *)header->address, count);
	slow_unlock();
	for (size_t i = 0; i < count; i++) {
		text[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : ' ');
		sprintf(digits + 3 * i, "%02X ", bytes[i]);
	}
	crt_report(_CRT_WARN, " Data: <%s> %s\n", text, digits);
}

static void dump_block(const struct heap_block *header)
{
	struct heaptrace_block block = api_describe(header);
	_CRT_DUMP_CLIENT dump = block.type == _CLIENT_BLOCK ? dump_client : NULL;

	if (block.file)
		crt_report(_CRT_WARN, "%s(%d) : ", block.file, block.line);
	crt_report(_CRT_WARN, "{%" PRIu64 "} ", block.request);
	if (block.type == _NORMAL_BLOCK)
		crt_report(_CRT_WARN, "normal block at " CRT_ADDRESS ", %zu bytes long.\n",
		           header->address, block.size);
	else
		crt_report(_CRT_WARN, "%s block at " CRT_ADDRESS ", subtype %x, %zu bytes long.\n",
		           block.type == _CRT_BLOCK ? "crt" : "client", header->address,
		           block.subtype, block.size);
	if (dump)
		dump(block.address, block.size);
	else
		dump_data(header);
}

static void dump_objects(const struct census *census)
{
	crt_report(_CRT_WARN, "Dumping objects ->\n");
	for (size_t i = census->blocks.count; i--;)
		if (counts_as_leak(census->blocks.items[i].type) &&
		    api_is_still_live(&census->blocks.items[i]))
			dump_block(&census->blocks.items[i]);
	crt_report(_CRT_WARN, "Object dump complete.\n");
}

void _CrtMemDumpAllObjectsSince(const _CrtMemState *state)
{
	struct census census = { .after = state ? (uintptr_t)state->pBlockHeader : 0 };

	if (api_census(&census))
		dump_objects(&census);
	census_free(&census);
}

/* A heap that could not be examined is not called clean. */
int _CrtDumpMemoryLeaks(void)
{
	struct census census = { 0 };
	bool taken = api_census(&census);
	bool leaks = false;

	for (size_t i = 0; taken && i < census.blocks.count; i++)
		leaks |= counts_as_leak(census.blocks.items[i].type);
	if (leaks) {
		crt_report(_CRT_WARN, "Detected memory leaks!\n");
		dump_objects(&census);
	}
	census_free(&census);
	return leaks || !taken;
}

_CRT_DUMP_CLIENT _CrtSetDumpClient(_CRT_DUMP_CLIENT dump)
{
	return atomic_exchange(&dump_client, dump);
}

_CRT_DUMP_CLIENT _CrtGetDumpClient(void)
{
	return dump_client;
}

void _CrtDoForAllClientObjects(void (*visit)(void *data, void *context), void *context)
{
	struct census census = { 0 };

	if (!visit)
		crt_reject(__func__, "the function is NULL");
	else if (_crtDbgFlag & _CRTDBG_ALLOC_MEM_DF && api_census(&census))
		for (size_t i = census.blocks.count; i--;)
			if (census.blocks.items[i].type == BLOCK_CLIENT &&
			    api_is_still_live(&census.blocks.items[i]))
				visit((void *)census.blocks.items[i].address, context);
	census_free(&census);
}

int _CrtIsValidHeapPointer(const void *data)
{
	struct heap_block header;

	return api_header_at(data, &header);
}

int _CrtIsMemoryBlock(const void *data, unsigned size, long *request, char **file, int *line)
{
	struct heap_block header;
	bool is_block = api_header_at(data, &header) && header.size == size;
	struct heaptrace_block block =
		is_block ? api_describe(&header) : (struct heaptrace_block){ 0 };

	if (request)
		*request = (long)block.request;
	if (file)
		*file = (char *)block.file;
	if (line)
		*line = block.line;
	return is_block;
}

int _CrtReportBlockType(const void *data)
{
	struct heaptrace_block block;

	return heaptrace_find(data, &block) == 0 && block.address == data ? crt_use_of(&block) : -1;
}
