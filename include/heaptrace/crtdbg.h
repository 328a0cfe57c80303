/*
 * The debug heap under the names of Microsoft's C runtime: see heaptrace-crtdbg(3).
 * Without _DEBUG no library is needed.
 */
#ifndef HEAPTRACE_CRTDBG_H
#define HEAPTRACE_CRTDBG_H

/* Like the header that it stands for, it draws no warnings of its own. */
#ifndef HEAPTRACE_VERSION
#pragma GCC system_header
#endif

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#ifdef __cplusplus
/* Included later, these would undo the macros below. */
#include <cstdlib>
#include <cstring>
#include <new>

extern "C" {
#endif

#ifndef __cdecl
#define __cdecl
#endif
#ifndef __CRTDECL
#define __CRTDECL
#endif

#define _FREE_BLOCK 0
#define _NORMAL_BLOCK 1
#define _CRT_BLOCK 2
#define _IGNORE_BLOCK 3
#define _CLIENT_BLOCK 4
#define _MAX_BLOCKS 5
#define _UNKNOWN_BLOCK (-1)
#define _BLOCK_TYPE(use) ((use)&0xFFFF)
#define _BLOCK_SUBTYPE(use) ((use) >> 16 & 0xFFFF)

#define _CRTDBG_ALLOC_MEM_DF 0x01
#define _CRTDBG_DELAY_FREE_MEM_DF 0x02
#define _CRTDBG_CHECK_ALWAYS_DF 0x04
#define _CRTDBG_RESERVED_DF 0x08
#define _CRTDBG_CHECK_CRT_DF 0x10
#define _CRTDBG_LEAK_CHECK_DF 0x20
#define _CRTDBG_CHECK_EVERY_16_DF 0x00100000
#define _CRTDBG_CHECK_EVERY_128_DF 0x00800000
#define _CRTDBG_CHECK_EVERY_1024_DF 0x04000000
#define _CRTDBG_CHECK_DEFAULT_DF 0
#define _CRTDBG_REPORT_FLAG (-1)

#define _HOOK_ALLOC 1
#define _HOOK_REALLOC 2
#define _HOOK_FREE 3

#define _CRT_WARN 0
#define _CRT_ERROR 1
#define _CRT_ASSERT 2
#define _CRT_ERRCNT 3
#define _CRTDBG_MODE_FILE 0x1
#define _CRTDBG_MODE_DEBUG 0x2
#define _CRTDBG_MODE_WNDW 0x4
#define _CRTDBG_REPORT_MODE (-1)
#define _CRTDBG_INVALID_HFILE ((_HFILE)(intptr_t)-1)
#define _CRTDBG_HFILE_ERROR ((_HFILE)(intptr_t)-2)
#define _CRTDBG_FILE_STDOUT ((_HFILE)(intptr_t)-4)
#define _CRTDBG_FILE_STDERR ((_HFILE)(intptr_t)-5)
#define _CRTDBG_REPORT_FILE ((_HFILE)(intptr_t)-6)
#define _CRT_RPTHOOK_INSTALL 0
#define _CRT_RPTHOOK_REMOVE 1

typedef void *_HFILE;
typedef int (*_CRT_REPORT_HOOK)(int type, char *message, int *result);
typedef int (*_CRT_REPORT_HOOKW)(int type, wchar_t *message, int *result);
typedef int (*_CRT_ALLOC_HOOK)(int operation, void *data, size_t size, int use, long request,
                               const unsigned char *file, int line);
typedef void (*_CRT_DUMP_CLIENT)(void *data, size_t size);

typedef struct _CrtMemState {
	struct _CrtMemBlockHeader *pBlockHeader; /* marks the moment; it points nowhere */
	size_t lCounts[_MAX_BLOCKS], lSizes[_MAX_BLOCKS];
	size_t lHighWaterCount, lTotalCount;
} _CrtMemState;

/* clang-format off */
#ifdef _DEBUG

/* The symbols are prefixed, so that they never take the place of a program's own stand-ins. */
#define HEAPTRACE_CRT_(name) __asm__("heaptrace" #name) __attribute__((visibility("default")))
#define HEAPTRACE_CRT_FUNCTION_(type, name, ...) type name(__VA_ARGS__) HEAPTRACE_CRT_(name)
#define HEAPTRACE_CRT_ALLOCATOR_(type, name, ...) \
	HEAPTRACE_CRT_FUNCTION_(type, name, __VA_ARGS__, const char *file, int line)

extern int _crtDbgFlag HEAPTRACE_CRT_(_crtDbgFlag);
extern long _crtBreakAlloc HEAPTRACE_CRT_(_crtBreakAlloc);

HEAPTRACE_CRT_ALLOCATOR_(void *, _malloc_dbg, size_t size, int use);
HEAPTRACE_CRT_ALLOCATOR_(void *, _calloc_dbg, size_t count, size_t size, int use);
HEAPTRACE_CRT_ALLOCATOR_(void *, _realloc_dbg, void *data, size_t size, int use);
HEAPTRACE_CRT_ALLOCATOR_(void *, _recalloc_dbg, void *data, size_t count, size_t size, int use);
HEAPTRACE_CRT_ALLOCATOR_(void *, _expand_dbg, void *data, size_t size, int use);
HEAPTRACE_CRT_ALLOCATOR_(char *, _strdup_dbg, const char *text, int use);
HEAPTRACE_CRT_ALLOCATOR_(wchar_t *, _wcsdup_dbg, const wchar_t *text, int use);
HEAPTRACE_CRT_ALLOCATOR_(void *, _aligned_offset_realloc_dbg, void *data, size_t size, size_t alignment, size_t offset);
HEAPTRACE_CRT_ALLOCATOR_(void *, _aligned_offset_recalloc_dbg, void *data, size_t count, size_t size, size_t alignment, size_t offset);
HEAPTRACE_CRT_ALLOCATOR_(void *, _new_dbg, size_t size, int is_array, int use);
HEAPTRACE_CRT_FUNCTION_(void, _free_dbg, void *data, int use);
HEAPTRACE_CRT_FUNCTION_(size_t, _msize_dbg, void *data, int use);
HEAPTRACE_CRT_FUNCTION_(void, _aligned_free_dbg, void *data);
HEAPTRACE_CRT_FUNCTION_(size_t, _aligned_msize_dbg, void *data, size_t alignment, size_t offset);

HEAPTRACE_CRT_FUNCTION_(int, _CrtSetDbgFlag, int flags);
HEAPTRACE_CRT_FUNCTION_(long, _CrtSetBreakAlloc, long request);
HEAPTRACE_CRT_FUNCTION_(_CRT_ALLOC_HOOK, _CrtSetAllocHook, _CRT_ALLOC_HOOK hook);
HEAPTRACE_CRT_FUNCTION_(_CRT_ALLOC_HOOK, _CrtGetAllocHook, void);
HEAPTRACE_CRT_FUNCTION_(int, _CrtCheckMemory, void);
HEAPTRACE_CRT_FUNCTION_(int, _CrtIsValidHeapPointer, const void *data);
HEAPTRACE_CRT_FUNCTION_(int, _CrtIsMemoryBlock, const void *data, unsigned size, long *request, char **file, int *line);
HEAPTRACE_CRT_FUNCTION_(int, _CrtReportBlockType, const void *data);

HEAPTRACE_CRT_FUNCTION_(void, _CrtMemCheckpoint, _CrtMemState *state);
HEAPTRACE_CRT_FUNCTION_(int, _CrtMemDifference, _CrtMemState *difference, const _CrtMemState *earlier, const _CrtMemState *later);
HEAPTRACE_CRT_FUNCTION_(void, _CrtMemDumpStatistics, const _CrtMemState *state);
HEAPTRACE_CRT_FUNCTION_(void, _CrtMemDumpAllObjectsSince, const _CrtMemState *state);
HEAPTRACE_CRT_FUNCTION_(int, _CrtDumpMemoryLeaks, void);
HEAPTRACE_CRT_FUNCTION_(_CRT_DUMP_CLIENT, _CrtSetDumpClient, _CRT_DUMP_CLIENT dump);
HEAPTRACE_CRT_FUNCTION_(_CRT_DUMP_CLIENT, _CrtGetDumpClient, void);
HEAPTRACE_CRT_FUNCTION_(void, _CrtDoForAllClientObjects, void (*visit)(void *data, void *context), void *context);

HEAPTRACE_CRT_FUNCTION_(int, _CrtSetReportMode, int type, int mode);
HEAPTRACE_CRT_FUNCTION_(_HFILE, _CrtSetReportFile, int type, _HFILE file);
HEAPTRACE_CRT_FUNCTION_(_CRT_REPORT_HOOK, _CrtSetReportHook, _CRT_REPORT_HOOK hook);
HEAPTRACE_CRT_FUNCTION_(_CRT_REPORT_HOOK, _CrtGetReportHook, void);
HEAPTRACE_CRT_FUNCTION_(int, _CrtSetReportHook2, int action, _CRT_REPORT_HOOK hook);
HEAPTRACE_CRT_FUNCTION_(int, _CrtSetReportHookW2, int action, _CRT_REPORT_HOOKW hook);
HEAPTRACE_CRT_FUNCTION_(int, _CrtDbgReport, int type, const char *file, int line, const char *module, const char *format, ...);
HEAPTRACE_CRT_FUNCTION_(int, _CrtDbgReportW, int type, const wchar_t *file, int line, const wchar_t *module, const wchar_t *format, ...);
HEAPTRACE_CRT_FUNCTION_(void, _CrtDbgBreak, void);

#ifndef HEAPTRACE_BUILDING_CRT_
/* The fill and the statistics hold from the program's start. */
__attribute__((constructor(101))) static void heaptrace_crt_start_(void)
{
	_CrtSetDbgFlag(_CRTDBG_REPORT_FLAG);
}
#endif

#define _CrtIsValidPointer(pointer, size, access) ((pointer) != NULL)
#define HEAPTRACE_CRT_REPORT_(report, ...) ((void)(report(__VA_ARGS__) == 1 && (_CrtDbgBreak(), 0)))
#define HEAPTRACE_CRT_ASSERT_(holds, ...) \
	((holds) ? (void)0 : HEAPTRACE_CRT_REPORT_(_CrtDbgReport, _CRT_ASSERT, __FILE__, __LINE__, NULL, __VA_ARGS__))
#define HEAPTRACE_CRT_WIDE_ASSERT_(holds, message) \
	((holds) ? (void)0 : HEAPTRACE_CRT_REPORT_(_CrtDbgReportW, _CRT_ASSERT, L"" __FILE__, __LINE__, NULL, L"%ls", message))

#else /* _DEBUG */

static __inline__ size_t heaptrace_crt_value_(size_t value)
{
	return value;
}

static __inline__ void *heaptrace_crt_recalloc_(void *data, size_t count, size_t size)
{
	size_t kept = malloc_usable_size(data);
	char *block;

	if (__builtin_mul_overflow(count, size, &size))
		size = (size_t)-1;
	block = (char *)realloc(data, size);
	kept = kept < size ? kept : size;
	if (block)
		memset(block + kept, 0, malloc_usable_size(block) - kept);
	return block;
}

static __inline__ void *heaptrace_crt_expand_(void *data, size_t size)
{
	return size <= malloc_usable_size(data) ? data : NULL;
}

static __inline__ void *heaptrace_crt_copy_(const void *text, int is_wide)
{
	size_t size = !text ? 0 : is_wide ? (wcslen((const wchar_t *)text) + 1) * sizeof(wchar_t) : strlen((const char *)text) + 1;
	void *copy = text ? malloc(size) : NULL;

	return copy ? memcpy(copy, text, size) : NULL;
}

/* An aligned block follows two words: its size, and how far it lies inside malloc's block. */
static __inline__ size_t heaptrace_crt_word_(const void *data, size_t back)
{
	size_t word = (size_t)-1;

	if (data)
		memcpy(&word, (const char *)data - back * sizeof word, sizeof word);
	return word;
}

static __inline__ void heaptrace_crt_aligned_free_(void *data)
{
	if (data)
		free((char *)data - heaptrace_crt_word_(data, 1));
}

static __inline__ void *heaptrace_crt_aligned_(void *data, size_t count, size_t size, size_t alignment, size_t offset, int clears)
{
	size_t words[2];
	size_t total;
	size_t kept = data ? heaptrace_crt_word_(data, 2) : 0;
	char *block;

	if (__builtin_mul_overflow(count, size, &size) || __builtin_add_overflow(size, alignment + sizeof words, &total))
		return errno = ENOMEM, (void *)0;
	if (data && !size)
		return heaptrace_crt_aligned_free_(data), (void *)0;
	if (!alignment || alignment & (alignment - 1) || (offset && offset >= size))
		return errno = EINVAL, (void *)0;
	block = (char *)(clears ? calloc(total, 1) : malloc(total));
	if (!block)
		return NULL;
	words[0] = size;
	words[1] = sizeof words + (-((uintptr_t)block + sizeof words + offset) & (alignment - 1));
	block += words[1];
	memcpy(block - sizeof words, words, sizeof words);
	if (data)
		memcpy(block, data, kept < size ? kept : size);
	heaptrace_crt_aligned_free_(data);
	return block;
}

#define _malloc_dbg(size, use, file, line) malloc(size)
#define _calloc_dbg(count, size, use, file, line) calloc(count, size)
#define _realloc_dbg(data, size, use, file, line) realloc(data, size)
#define _recalloc_dbg(data, count, size, use, file, line) heaptrace_crt_recalloc_(data, count, size)
#define _expand_dbg(data, size, use, file, line) heaptrace_crt_expand_(data, size)
#define _strdup_dbg(text, use, file, line) ((char *)heaptrace_crt_copy_(text, 0))
#define _wcsdup_dbg(text, use, file, line) ((wchar_t *)heaptrace_crt_copy_(text, 1))
#define _aligned_offset_realloc_dbg(data, size, alignment, offset, file, line) heaptrace_crt_aligned_(data, 1, size, alignment, offset, 0)
#define _aligned_offset_recalloc_dbg(data, count, size, alignment, offset, file, line) heaptrace_crt_aligned_(data, count, size, alignment, offset, 1)
#define _free_dbg(data, use) free(data)
#define _msize_dbg(data, use) malloc_usable_size(data)
#define _aligned_free_dbg(data) heaptrace_crt_aligned_free_(data)
#define _aligned_msize_dbg(data, alignment, offset) heaptrace_crt_word_(data, 2)

/* Calls, so that a statement that drops the value draws no warning. */
#define _CrtSetDbgFlag(flags) ((int)heaptrace_crt_value_(0))
#define _CrtSetBreakAlloc(request) ((long)heaptrace_crt_value_(0))
#define _CrtSetAllocHook(hook) ((_CRT_ALLOC_HOOK)heaptrace_crt_value_(0))
#define _CrtGetAllocHook() ((_CRT_ALLOC_HOOK)0)
#define _CrtCheckMemory() ((int)heaptrace_crt_value_(1))
#define _CrtIsValidHeapPointer(data) 1
#define _CrtIsValidPointer(pointer, size, access) 1
#define _CrtIsMemoryBlock(data, size, request, file, line) ((int)heaptrace_crt_value_(1))
#define _CrtReportBlockType(data) (-1)
#define _CrtMemCheckpoint(state) ((void)sizeof(state))
#define _CrtMemDifference(difference, earlier, later) ((int)heaptrace_crt_value_(0 * sizeof(difference)))
#define _CrtMemDumpStatistics(state) ((void)0)
#define _CrtMemDumpAllObjectsSince(state) ((void)0)
#define _CrtDumpMemoryLeaks() ((int)heaptrace_crt_value_(0))
#define _CrtSetDumpClient(dump) ((_CRT_DUMP_CLIENT)heaptrace_crt_value_(0))
#define _CrtGetDumpClient() ((_CRT_DUMP_CLIENT)0)
#define _CrtDoForAllClientObjects(visit, context) ((void)0)
#define _CrtSetReportMode(type, mode) ((int)heaptrace_crt_value_(0))
#define _CrtSetReportFile(type, file) ((_HFILE)heaptrace_crt_value_(0))
#define _CrtSetReportHook(hook) ((_CRT_REPORT_HOOK)heaptrace_crt_value_(0))
#define _CrtGetReportHook() ((_CRT_REPORT_HOOK)0)
#define _CrtSetReportHook2(action, hook) ((int)heaptrace_crt_value_(0))
#define _CrtSetReportHookW2(action, hook) ((int)heaptrace_crt_value_(0))
#define _CrtDbgReport(...) ((int)heaptrace_crt_value_(0))
#define _CrtDbgReportW(...) ((int)heaptrace_crt_value_(0))
#define _CrtDbgBreak() ((void)0)
#define HEAPTRACE_CRT_REPORT_(...) ((void)0)
#define HEAPTRACE_CRT_ASSERT_(...) ((void)0)
#define HEAPTRACE_CRT_WIDE_ASSERT_(...) ((void)0)

#endif /* _DEBUG */

/* <unistd.h> would bring names that code for Windows uses for other things. */
char *heaptrace_crt_getcwd_(char *buffer, size_t size) __asm__("getcwd") __attribute__((visibility("default")));
#define HEAPTRACE_CRT_PATH_MAX_ 4096

/* Into the caller's buffer, or else into a new block of at least `size` bytes. */
static __inline__ char *heaptrace_crt_hand_over_(const char *text, char *buffer, size_t size, int use, const char *file, int line)
{
	size_t needed = strlen(text) + 1;

	(void)use, (void)file, (void)line;
	if (buffer && needed > size)
		return errno = ERANGE, (char *)0;
	if (!buffer)
		buffer = (char *)_malloc_dbg(needed > size ? needed : size, use, file, line);
	return buffer ? (char *)memcpy(buffer, text, needed) : buffer;
}

static __inline__ char *_getcwd_dbg(char *buffer, int size, int use, const char *file, int line)
{
	char path[HEAPTRACE_CRT_PATH_MAX_];

	if (size < 0 || (buffer && !size))
		return errno = EINVAL, (char *)0;
	return heaptrace_crt_getcwd_(path, sizeof path) ? heaptrace_crt_hand_over_(path, buffer, (size_t)size, use, file, line) : (char *)0;
}

/* As on Windows, the file need not exist and links are not followed. */
static __inline__ char *_fullpath_dbg(char *buffer, const char *name, size_t size, int use, const char *file, int line)
{
	char path[HEAPTRACE_CRT_PATH_MAX_] = "";
	size_t used;
	size_t length;

	if ((!name || *name != '/') && !heaptrace_crt_getcwd_(path, sizeof path))
		return (char *)0;
	used = path[1] ? strlen(path) : 0;
	for (; name && *name; name += length + (name[length] == '/')) {
		length = strcspn(name, "/");
		if (used + length + 2 > sizeof path)
			return errno = ENAMETOOLONG, (char *)0;
		if (length == 2 && name[0] == '.' && name[1] == '.') {
			while (used && path[--used] != '/')
				continue;
		} else if (length > 1 || (length && *name != '.')) {
			path[used] = '/';
			memcpy(path + used + 1, name, length);
			used += length + 1;
		}
	}
	path[used] = '\0';
	return heaptrace_crt_hand_over_(used ? path : "/", buffer, buffer ? size : 0, use, file, line);
}

static __inline__ int _dupenv_s_dbg(char **copy, size_t *size, const char *name, int use, const char *file, int line)
{
	const char *value = name ? getenv(name) : name;

	if (copy)
		*copy = value ? heaptrace_crt_hand_over_(value, (char *)0, 0, use, file, line) : (char *)0;
	if (size)
		*size = copy && *copy ? strlen(*copy) + 1 : 0;
	if (!copy || !name)
		return errno = EINVAL;
	return value && !*copy ? ENOMEM : 0;
}

#define _ASSERT(holds) HEAPTRACE_CRT_ASSERT_(holds, NULL)
#define _ASSERTE(holds) HEAPTRACE_CRT_ASSERT_(holds, "%s", #holds)
#define _ASSERT_EXPR(holds, wide_message) HEAPTRACE_CRT_WIDE_ASSERT_(holds, wide_message)
#define _RPTN(type, ...) HEAPTRACE_CRT_REPORT_(_CrtDbgReport, type, NULL, 0, NULL, __VA_ARGS__)
#define _RPTFN(type, ...) HEAPTRACE_CRT_REPORT_(_CrtDbgReport, type, __FILE__, __LINE__, NULL, __VA_ARGS__)
#define _RPTWN(type, ...) HEAPTRACE_CRT_REPORT_(_CrtDbgReportW, type, NULL, 0, NULL, __VA_ARGS__)
#define _RPTFWN(type, ...) HEAPTRACE_CRT_REPORT_(_CrtDbgReportW, type, L"" __FILE__, __LINE__, NULL, __VA_ARGS__)
#define _RPT0(type, message) _RPTN(type, "%s", message)
#define _RPTF0(type, message) _RPTFN(type, "%s", message)
#define _RPTW0(type, message) _RPTWN(type, L"%ls", message)
#define _RPTFW0(type, message) _RPTFWN(type, L"%ls", message)
#define _RPT1 _RPTN
#define _RPT2 _RPTN
#define _RPT3 _RPTN
#define _RPT4 _RPTN
#define _RPT5 _RPTN
#define _RPTF1 _RPTFN
#define _RPTF2 _RPTFN
#define _RPTF3 _RPTFN
#define _RPTF4 _RPTFN
#define _RPTF5 _RPTFN
#define _RPTW1 _RPTWN
#define _RPTW2 _RPTWN
#define _RPTW3 _RPTWN
#define _RPTW4 _RPTWN
#define _RPTW5 _RPTWN
#define _RPTFW1 _RPTFWN
#define _RPTFW2 _RPTFWN
#define _RPTFW3 _RPTFWN
#define _RPTFW4 _RPTFWN
#define _RPTFW5 _RPTFWN

#define _aligned_offset_malloc_dbg(size, alignment, offset, file, line) _aligned_offset_realloc_dbg(NULL, size, alignment, offset, file, line)
#define _aligned_malloc_dbg(size, alignment, file, line) _aligned_offset_realloc_dbg(NULL, size, alignment, 0, file, line)
#define _aligned_realloc_dbg(data, size, alignment, file, line) _aligned_offset_realloc_dbg(data, size, alignment, 0, file, line)
#define _aligned_recalloc_dbg(data, count, size, alignment, file, line) _aligned_offset_recalloc_dbg(data, count, size, alignment, 0, file, line)

#if defined(_DEBUG) && defined(_CRTDBG_MAP_ALLOC)
#define HEAPTRACE_CRT_FILE_ __FILE__
#define malloc(...) _malloc_dbg(__VA_ARGS__, _NORMAL_BLOCK, __FILE__, __LINE__)
#define calloc(...) _calloc_dbg(__VA_ARGS__, _NORMAL_BLOCK, __FILE__, __LINE__)
#define realloc(...) _realloc_dbg(__VA_ARGS__, _NORMAL_BLOCK, __FILE__, __LINE__)
#define strdup(...) _strdup_dbg(__VA_ARGS__, _NORMAL_BLOCK, __FILE__, __LINE__)
#define wcsdup(...) _wcsdup_dbg(__VA_ARGS__, _NORMAL_BLOCK, __FILE__, __LINE__)
#define free(...) _free_dbg(__VA_ARGS__, _UNKNOWN_BLOCK)
#else
#define HEAPTRACE_CRT_FILE_ NULL
#endif

/* What Microsoft's <direct.h>, <malloc.h>, <stdlib.h> and <string.h> have, and glibc's lack. */
#ifndef _strdup
#define _strdup(text) _strdup_dbg(text, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#endif
#ifndef _wcsdup
#define _wcsdup(text) _wcsdup_dbg(text, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#endif
#ifndef _getcwd
#define _getcwd(buffer, size) _getcwd_dbg(buffer, size, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#endif
#ifndef _fullpath
#define _fullpath(buffer, name, size) _fullpath_dbg(buffer, name, size, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#endif
#ifndef _dupenv_s
#define _dupenv_s(copy, size, name) _dupenv_s_dbg(copy, size, name, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#endif
#ifndef _msize
#define _msize(data) _msize_dbg(data, _NORMAL_BLOCK)
#endif
#define _recalloc(data, count, size) _recalloc_dbg(data, count, size, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#define _expand(data, size) _expand_dbg(data, size, _NORMAL_BLOCK, HEAPTRACE_CRT_FILE_, __LINE__)
#ifndef _aligned_malloc
#define _aligned_malloc(size, alignment) _aligned_malloc_dbg(size, alignment, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_realloc(data, size, alignment) _aligned_realloc_dbg(data, size, alignment, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_recalloc(data, count, size, alignment) _aligned_recalloc_dbg(data, count, size, alignment, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_offset_malloc(size, alignment, offset) _aligned_offset_malloc_dbg(size, alignment, offset, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_offset_realloc(data, size, alignment, offset) _aligned_offset_realloc_dbg(data, size, alignment, offset, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_offset_recalloc(data, count, size, alignment, offset) _aligned_offset_recalloc_dbg(data, count, size, alignment, offset, HEAPTRACE_CRT_FILE_, __LINE__)
#define _aligned_msize(data, alignment, offset) _aligned_msize_dbg(data, alignment, offset)
#define _aligned_free(data) _aligned_free_dbg(data)
#endif

#ifdef __cplusplus
}

#ifdef _DEBUG
__attribute__((always_inline)) inline void *operator new(size_t size, int use, const char *file, int line)
{
	return _new_dbg(size, 0, use, file, line);
}

__attribute__((always_inline)) inline void *operator new[](size_t size, int use, const char *file, int line)
{
	return _new_dbg(size, 1, use, file, line);
}

/* For std::malloc and its like, under _CRTDBG_MAP_ALLOC. */
namespace std {
using ::_calloc_dbg;
using ::_free_dbg;
using ::_malloc_dbg;
using ::_realloc_dbg;
} /* namespace std */
#else
inline void *operator new(size_t size, int, const char *, int) { return ::operator new(size); }
inline void *operator new[](size_t size, int, const char *, int) { return ::operator new[](size); }
#endif

/* Called when a constructor throws. */
inline void operator delete(void *data, int, const char *, int) { ::operator delete(data); }
inline void operator delete[](void *data, int, const char *, int) { ::operator delete[](data); }
#endif
/* clang-format on */

#endif
