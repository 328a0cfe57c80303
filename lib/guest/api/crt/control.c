/* The CRT's flags, hook and statistics, which take part in every heap call. */
#include "guest/api/crt/crt.h"

#include "guest/core/errors.h"
#include "guest/core/observer.h"
#include "guest/core/settings.h"
#include "shared/base/describe.h"
#include "shared/system/slow_lock.h"

enum {
	CRT_FILL = 0xCD,
	KNOWN_FLAGS = _CRTDBG_ALLOC_MEM_DF | _CRTDBG_DELAY_FREE_MEM_DF | _CRTDBG_CHECK_ALWAYS_DF |
	              _CRTDBG_CHECK_CRT_DF | _CRTDBG_LEAK_CHECK_DF
};

int _crtDbgFlag = _CRTDBG_ALLOC_MEM_DF;
long _crtBreakAlloc = -1;

static _Atomic(_CRT_ALLOC_HOOK) alloc_hook;
static _Atomic int64_t live_bytes, peak_bytes, total_bytes, kept_blocks, kept_bytes;
static THREAD_LOCAL int64_t last_growth;
static THREAD_LOCAL bool is_checking;
/* What _CrtCheckMemory has warned of, in blocks that are still live. Under the slow lock. */
static PAGE_ARRAY(struct heap_error) warnings;

/* A program, or a debugger, may assign to the two variables at any time. */
static void apply_variables(void)
{
	static _Atomic unsigned applied_interval;
	static _Atomic long applied_break = -1;
	unsigned interval = _crtDbgFlag & _CRTDBG_CHECK_ALWAYS_DF ? 1 : (unsigned)_crtDbgFlag >> 16;

	if (interval != applied_interval) {
		applied_interval = interval;
		settings.options.check_every = interval;
	}
	if (_crtBreakAlloc != applied_break) {
		applied_break = _crtBreakAlloc;
		settings.options.break_at = (uint64_t)MAX(_crtBreakAlloc, 0);
	}
}

static bool ask_hook(enum heaptrace_operation operation, const struct heaptrace_block *block)
{
	_CRT_ALLOC_HOOK hook = alloc_hook;
	struct heaptrace_block told = *block;

	if (operation == HEAPTRACE_FREE)
		told = (struct heaptrace_block){ .address = block->address, .type = block->type };
	if (!hook || block->is_piece ||
	    hook((int)operation, told.address, told.size, crt_use_of(&told), (long)told.request,
	         (const unsigned char *)told.file, told.line))
		return true;
	crt_report(_CRT_WARN, "Client hook %s failure.\n",
	           operation == HEAPTRACE_FREE ? "free" : "allocation");
	return false;
}

/* Only before the heap shrinks, by when a request that failed has been taken back. */
static void note_peak(void)
{
	for (int64_t live = live_bytes, peak = peak_bytes;
	     live > peak && !atomic_compare_exchange_weak(&peak_bytes, &peak, live);)
		;
}

static void grow_by(int64_t bytes)
{
	live_bytes += bytes;
	total_bytes += bytes;
}

static bool take_warning(const void *pointer, struct heap_error *error)
{
	bool found = false;

	slow_lock();
	for (size_t i = 0; i < warnings.count && !found; i++) {
		*error = warnings.items[i];
		found = error->address == (uintptr_t)pointer;
		if (found)
			warnings.items[i] = warnings.items[--warnings.count];
	}
	slow_unlock();
	return found;
}

/* The heap reports each damage once, but a warning must not spare the block its assertion. */
static void assert_if_warned_of(const void *pointer, enum heap_call call, uint32_t stack)
{
	struct heap_error error;

	while (warnings.count && take_warning(pointer, &error)) {
		error.moment = MOMENT_FREE;
		error.released_by = call;
		error.detected_stack = stack;
		if (((const uint8_t *)pointer)[error.offset] != GUARD_BYTE)
			errors_repeat(&error, true);
	}
}

static bool on_request(struct thread *thread, struct heap_request *request)
{
	struct heap_block old;
	uint64_t replaced = api_header_at(thread->resizing, &old) ? old.size : 0;

	assert_if_warned_of(thread->resizing, CALL_REALLOC, request->stack);
	bool allowed = api_on_request(thread, request);

	apply_variables();
	if (!(_crtDbgFlag & _CRTDBG_ALLOC_MEM_DF) && request->type != BLOCK_CRT)
		request->type = BLOCK_IGNORE;
	if (replaced)
		note_peak();
	/* A size that no request gets would wrap the sums around. */
	bool counts = request->call != CALL_POOL && !(request->size >> ADDRESS_BITS);

	last_growth = counts ? (int64_t)(request->size - replaced) : 0;
	grow_by(last_growth);
	return allowed;
}

static void on_failure(const struct heap_request *request)
{
	(void)request;
	grow_by(-last_growth);
	last_growth = 0;
}

static bool on_free(struct thread *thread, uint32_t *stack, void *pointer, enum heap_call call)
{
	struct heap_block block;

	if (api_on_free(thread, stack, pointer, call))
		return true;
	assert_if_warned_of(pointer, call, *stack);
	if (!heap_begin_free(pointer, call, *stack, &block))
		return true;
	log_write(thread->log, free_entry(&block, call));
	note_peak();
	live_bytes -= (int64_t)block.size;
	if (_crtDbgFlag & _CRTDBG_DELAY_FREE_MEM_DF && heap_keep_freed((void *)block.address)) {
		kept_blocks++;
		kept_bytes += (int64_t)block.size;
	} else {
		heap_finish_free(thread->cache, (void *)block.address);
	}
	return true;
}

void crt_count(_CrtMemState *state)
{
	note_peak();
	state->lCounts[_FREE_BLOCK] = (size_t)kept_blocks;
	state->lSizes[_FREE_BLOCK] = (size_t)kept_bytes;
	state->lHighWaterCount = (size_t)peak_bytes;
	state->lTotalCount = (size_t)total_bytes;
}

static void name_error(const struct heap_error *error, char *text, size_t size)
{
	struct heap_block header = { .type = BLOCK_NORMAL };

	heap_find((const void *)error->address, &header);
	if (error->kind == ERROR_WRITE_AFTER_FREE)
		snprintf(text, size,
		         "HEAP CORRUPTION DETECTED: on top of Free block at " CRT_ADDRESS ".\n",
		         error->address);
	else if ((error->kind == ERROR_OVERFLOW || error->kind == ERROR_UNDERFLOW) &&
	         !error->is_read)
		snprintf(text, size,
		         "HEAP CORRUPTION DETECTED: %s %s block (#%" PRIu64 ") at " CRT_ADDRESS
		         ".\n",
		         error->kind == ERROR_OVERFLOW ? "after" : "before",
		         crt_type_name(header.type), error->request, error->address);
	else
		snprintf(text, size,
		         "HEAP ERROR DETECTED: block (#%" PRIu64 ") at " CRT_ADDRESS ".\n",
		         error->request, error->address);
}

/* Where Windows would show a dialog, the error takes its usual course. */
static bool on_error(const struct heap_error *error)
{
	struct heaptrace_block block = api_describe(&(struct heap_block){ .stack = error->stack });
	char heading[ERROR_TEXT_SIZE];
	char text[ERROR_TEXT_SIZE];
	char place[PATH_MAX] = "";

	if (is_checking && (error->kind == ERROR_OVERFLOW || error->kind == ERROR_UNDERFLOW)) {
		slow_lock();
		(void)page_array_push(&warnings, *error);
		slow_unlock();
	}
	name_error(error, heading, sizeof heading);
	describe_error(error, text);
	if (block.file)
		snprintf(place, sizeof place, "Memory allocated at %.4000s(%d).\n", block.file,
		         block.line);
	return _CrtDbgReport(is_checking ? _CRT_WARN : _CRT_ERROR, NULL, 0, NULL, "%s%s: %s.\n%s",
	                     heading, error_kind_name(error->kind), text, place) != 1;
}

static void on_program_exit(void)
{
	if (!(_crtDbgFlag & _CRTDBG_LEAK_CHECK_DF))
		return;
	_CrtSetDumpClient(NULL);
	_CrtDumpMemoryLeaks();
}

static void count_block(const struct heap_block *block, void *context)
{
	(void)context;
	grow_by((int64_t)block->size);
}

bool crt_start(void)
{
	static const struct observer functions = { on_request, on_failure, on_free, on_error,
		                                   on_program_exit };

	if (observer->error)
		return true;
	if (!api_is_ready())
		return false;
	slow_lock();
	if (!observer->error) {
		if (settings.options.fill == ((struct heap_options)HEAP_OPTIONS_DEFAULT).fill)
			settings.options.fill = CRT_FILL;
		heap_start(&settings.options, errors_report);
		heap_walk(count_block, NULL);
		observer_install(&functions);

		policy_see_every_call();
	}
	slow_unlock();
	return true;
}

int _CrtSetDbgFlag(int flags)
{
	int earlier = _crtDbgFlag;

	crt_start();
	if (flags == _CRTDBG_REPORT_FLAG)
		return earlier;
	if (flags & 0xFFFF & ~KNOWN_FLAGS)
		crt_reject(__func__, "unknown flag");
	else
		_crtDbgFlag = flags;
	apply_variables();
	return earlier;
}

long _CrtSetBreakAlloc(long request)
{
	long earlier = _crtBreakAlloc;

	_crtBreakAlloc = request;
	crt_start();
	return earlier;
}

_CRT_ALLOC_HOOK _CrtSetAllocHook(_CRT_ALLOC_HOOK hook)
{
	crt_start();
	api_set_crt_hook(hook ? ask_hook : NULL);
	return atomic_exchange(&alloc_hook, hook);
}

_CRT_ALLOC_HOOK _CrtGetAllocHook(void)
{
	return alloc_hook;
}

int _CrtCheckMemory(void)
{
	if (!crt_start())
		return 0;
	if (!(_crtDbgFlag & _CRTDBG_ALLOC_MEM_DF))
		return 1;
	is_checking = true;
	long damaged = api_check(CALL_SITE());

	is_checking = false;
	return damaged == 0;
}
