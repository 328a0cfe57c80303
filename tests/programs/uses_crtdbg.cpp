/* Code as it is written for Microsoft's debug heap. Each situation checks its own answers. */
#include "situation.h"

#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#ifndef _DEBUG
#define _DEBUG
#endif
#define _CRTDBG_MAP_ALLOC
#include <heaptrace/crtdbg.h>

#include <vector>

static void *kept;

static void dump_client(void *data, size_t size)
{
	_RPT2(_CRT_WARN, " client %d of %zu\n", *static_cast<int *>(data), size);
}

static void dumps_leaks()
{
	_CrtSetReportMode(_CRT_WARN, _CRTDBG_MODE_FILE);
	_CrtSetReportFile(_CRT_WARN, _CRTDBG_FILE_STDOUT);
	_CrtSetDumpClient(dump_client);
	std::cout << "start" << std::endl;
	std::thread([] {}).join();
	CHECK(_CrtDumpMemoryLeaks() == 0);
	memcpy(_malloc_dbg(4, _NORMAL_BLOCK, "a.c", 20), "hi\n", 3);
	kept = new (_CLIENT_BLOCK | 26 << 16, "b.cpp", 7) int(5);
	std::string text(20, 'x');

	CHECK(_CrtDumpMemoryLeaks() == 1);
}

static void dumps_at_exit()
{
	static std::vector<int> destroyed_first(100);

	_CrtSetDbgFlag(_CrtSetDbgFlag(_CRTDBG_REPORT_FLAG) | _CRTDBG_LEAK_CHECK_DF);
	kept = std::malloc(3);
}

static void keeps_statistics()
{
	_CrtMemState before;
	_CrtMemState after;
	_CrtMemState change;

	_CrtSetDbgFlag(_CRTDBG_ALLOC_MEM_DF | _CRTDBG_DELAY_FREE_MEM_DF);
	_CrtMemCheckpoint(&before);
	delete[] new char[1000];
	CHECK(!malloc(size_t(1) << 46));
	_CrtMemCheckpoint(&after);
	CHECK(!_CrtMemDifference(&change, &before, &after));
	kept = realloc(malloc(10), 30);
	_CrtMemCheckpoint(&after);
	CHECK(_CrtMemDifference(&change, &before, &after));
	_CrtMemDumpStatistics(&change);
	_CrtSetDbgFlag(0);
	CHECK(_CrtReportBlockType(malloc(1)) == _IGNORE_BLOCK);
}

static void allocates_every_way()
{
	long request;
	char *file;
	int line;
	auto *bytes = static_cast<unsigned char *>(malloc(4));

	CHECK(bytes[3] == 0xCD && bytes[4] == 0xFD && bytes[-1] == 0xFD && _msize(bytes) == 4);
	CHECK(_CrtIsMemoryBlock(bytes, 4, &request, &file, &line) && line == __LINE__ - 3);
	bytes = static_cast<unsigned char *>(_recalloc(bytes, 2, 4));
	CHECK(bytes[3] == 0xCD && bytes[7] == 0 && _expand(bytes, 8) == bytes &&
	      !_expand(bytes, 9));
	free(bytes);
	CHECK(bytes[0] == 0xDD && !_CrtIsValidHeapPointer(bytes) &&
	      _CrtReportBlockType(bytes) == -1);
	bytes = static_cast<unsigned char *>(_aligned_offset_malloc(100, 64, 5));
	CHECK((uintptr_t)(bytes + 5) % 64 == 0 && _aligned_msize(bytes, 64, 5) == 100);
	bytes[99] = 9;
	bytes = static_cast<unsigned char *>(_aligned_offset_recalloc(bytes, 2, 100, 64, 5));
	CHECK((uintptr_t)(bytes + 5) % 64 == 0 && bytes[99] == 9 && bytes[199] == 0);
	_aligned_free(bytes);
	free(_strdup("a"));
	free(_wcsdup(L"a"));
	try {
		kept = new (_NORMAL_BLOCK, __FILE__, __LINE__) std::string(std::string(), 5);
	} catch (const std::out_of_range &) {
		kept = nullptr;
	}
	CHECK(!kept && _CrtCheckMemory() && !_CrtDumpMemoryLeaks());
}

static void misuses()
{
	int local;

	CHECK(_CrtSetDbgFlag(_CRTDBG_RESERVED_DF) == 1 && errno == EINVAL && _crtDbgFlag == 1);
	CHECK(_CrtSetReportMode(7, 0) == -1 && _CrtSetReportMode(_CRT_WARN, 8) == -1);
	CHECK(_CrtSetReportFile(-1, nullptr) == _CRTDBG_HFILE_ERROR);
	CHECK(_msize(&local) == size_t(-1) && _msize(nullptr) == size_t(-1));
	CHECK(!_aligned_malloc(8, 3) && !_aligned_offset_malloc(8, 8, 8) &&
	      !_aligned_realloc(&local, 8, 8));
	CHECK(!_CrtIsMemoryBlock(&local, 4, nullptr, nullptr, nullptr) &&
	      !_CrtMemDifference(nullptr, nullptr, nullptr));
	_CrtMemCheckpoint(nullptr);
	_CrtMemDumpStatistics(nullptr);
	_CrtDoForAllClientObjects(nullptr, nullptr);
}

static int __cdecl refuse_13(int operation, void *, size_t size, int, long,
                             const unsigned char *file, int)
{
	return operation != _HOOK_ALLOC || size != 13 || !file;
}

static int __cdecl swallow(int type, char *message, int *result)
{
	printf("%d:%s", type, message);
	*result = 0;
	return 1;
}

static void hooks()
{
	CHECK(_CrtSetReportHook2(_CRT_RPTHOOK_INSTALL, swallow) == 1 &&
	      !_CrtSetAllocHook(refuse_13));
	CHECK(!malloc(13));
	try {
		kept = new (_NORMAL_BLOCK, __FILE__, __LINE__) char[13];
	} catch (const std::bad_alloc &) {
		_ASSERTE(kept != nullptr);
	}
	_free_dbg(_malloc_dbg(1, _CLIENT_BLOCK, nullptr, 0), _NORMAL_BLOCK);
	CHECK(_CrtSetReportHook2(_CRT_RPTHOOK_REMOVE, swallow) == 0);
	CHECK(_CrtSetReportHook2(_CRT_RPTHOOK_REMOVE, swallow) == -1);
}

static char *damaged_block()
{
	char *block = static_cast<char *>(_malloc_dbg(16, _NORMAL_BLOCK, "c.c", 3));

	block[16] = 0;
	return block;
}

static void checks_memory()
{
	kept = damaged_block();
	CHECK(!_CrtCheckMemory());
}

static void checks_always()
{
	kept = damaged_block();
	_crtDbgFlag |= _CRTDBG_CHECK_ALWAYS_DF;
	free(malloc(1));
	_exit(0);
}

static void reallocates_damage()
{
	kept = realloc(damaged_block(), 32);
}

static void frees_twice_and_goes_on()
{
	_CrtSetReportMode(_CRT_ERROR, _CRTDBG_MODE_FILE);
	_CrtSetReportFile(_CRT_ERROR, _CRTDBG_FILE_STDERR);
	kept = malloc(1);
	free(kept);
	free(kept);
}

static void asserts()
{
	_ASSERTE(kept != nullptr);
}

static void breaks()
{
	long request;

	CHECK(_CrtIsMemoryBlock(kept = malloc(1), 1, &request, nullptr, nullptr));
	CHECK(_CrtSetBreakAlloc(request + 2) == -1);
	kept = malloc(21);
	kept = malloc(22);
}

SITUATIONS(SITUATION(dumps_leaks), SITUATION(dumps_at_exit), SITUATION(keeps_statistics),
           SITUATION(allocates_every_way), SITUATION(misuses), SITUATION(hooks),
           SITUATION(checks_memory), SITUATION(checks_always), SITUATION(reallocates_damage),
           SITUATION(frees_twice_and_goes_on), SITUATION(asserts), SITUATION(breaks))
