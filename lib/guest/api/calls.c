/* The allocating calls that carry a file and a line, and the hook that sees all calls. */
#include "guest/api/api.h"

#include "guest/access/access.h"
#include "guest/core/observer.h"
#include "guest/core/print.h"
#include "guest/core/settings.h"
#include "guest/core/source_lines.h"
#include "guest/hooks/start.h"
#include "guest/loader/linking.h"
#include "shared/system/slow_lock.h"

enum {
	HOOKS_SEARCHED = 64
};

struct program_hook {
	heaptrace_hook *function;
	void *context;
	const struct program_hook *older;
};

static THREAD_LOCAL struct origin announced;
static THREAD_LOCAL bool is_in_hook;
/* Replaced whole, so that a function never meets another's context. */
static _Atomic(const struct program_hook *) program_hook;
static _Atomic(api_crt_hook *) crt_hook;

int api_fail(int error)
{
	errno = error;
	return -1;
}

static bool heap_is_ours(void)
{
	runtime_start();
	return settings.is_active && settings.is_debug && !linking.own_malloc;
}

bool api_is_ready(void)
{
	static _Atomic bool was_printed;

	if (heap_is_ours())
		return true;
	if (!atomic_exchange(&was_printed, true))
		print_line("the program's malloc is not libheaptrace's, so the heap cannot be "
		           "examined; "
		           "link the executable with -lheaptrace, ahead of any other allocator");
	errno = ENOTSUP;
	return false;
}

struct thread *api_enter(void)
{
	if (!api_is_ready())
		return NULL;
	struct thread *thread = thread_enter();

	if (!thread)
		errno = ENOMEM;
	return thread;
}

static void start_observing(void)
{
	static const struct observer functions = { .request = api_on_request, .free = api_on_free };

	if (observer->request)
		return;
	slow_lock();
	if (!observer->request)
		observer_install(&functions);
	slow_unlock();
}

/* Outside the runtime, so that what a hook allocates is numbered like all else. */
static bool ask_hooks(struct thread *thread, enum heaptrace_operation operation,
                      const struct heaptrace_block *block)
{
	const struct program_hook *hook = program_hook;
	api_crt_hook *crt = crt_hook;
	int saved_errno = errno;

	is_in_hook = true;
	access_enter();
	thread_leave(thread);
	bool allowed = (!hook || hook->function(operation, block, hook->context)) &&
	               (!crt || crt(operation, block));

	thread_enter();
	is_in_hook = false;
	errno = saved_errno;
	return allowed;
}

static bool has_hooks(void)
{
	return (program_hook || crt_hook) && !is_in_hook;
}

static struct origin take_origin(struct thread *thread, uint32_t *stack)
{
	struct origin origin = announced;
	struct source_line source = { origin.file ? origin.file : "", (uint32_t)MAX(origin.line, 0),
		                      (uint16_t)((unsigned)origin.type >> 16) };

	announced = (struct origin){ 0 };
	if (*source.file || source.subtype)
		*stack = source_lines_push(thread, source, *stack);
	return origin;
}

bool api_on_request(struct thread *thread, struct heap_request *request)
{
	struct origin origin = take_origin(thread, &request->stack);

	if (origin.type && request->type == BLOCK_NORMAL)
		request->type = (uint8_t)origin.type;
	if (!has_hooks())
		return true;
	struct heaptrace_block block = { .address = thread->resizing,
		                         .size = request->size,
		                         .request = request->request,
		                         .file = origin.file,
		                         .line = origin.file ? origin.line : 0,
		                         .type = request->type,
		                         .subtype = (int)((unsigned)origin.type >> 16),
		                         .is_piece = request->call == CALL_POOL };

	thread->resizing = NULL;
	return ask_hooks(thread, block.address ? HEAPTRACE_REALLOCATE : HEAPTRACE_ALLOCATE, &block);
}

bool api_on_free(struct thread *thread, uint32_t *stack, void *pointer, enum heap_call call)
{
	struct heap_block header;

	(void)call;
	take_origin(thread, stack);
	if (!has_hooks() || !api_header_at(pointer, &header))
		return false;
	/* Finding the line takes a lock, and the CRT's hook is not told of it. */
	if (!program_hook)
		header.stack = 0;
	struct heaptrace_block block = api_describe(&header);

	return !ask_hooks(thread, HEAPTRACE_FREE, &block);
}

/* Another thread may still be reading any of them, so they are kept, and used again. */
static const struct program_hook *keep_hook(heaptrace_hook *function, void *context)
{
	static const struct program_hook *newest;
	const struct program_hook *kept = newest;

	for (int tries = 0; kept && tries < HOOKS_SEARCHED; tries++, kept = kept->older)
		if (kept->function == function && kept->context == context)
			return kept;
	struct program_hook *fresh = pages_keep(sizeof *fresh);

	if (fresh) {
		*fresh = (struct program_hook){ function, context, newest };
		newest = fresh;
	}
	return fresh;
}

int heaptrace_set_hook(heaptrace_hook *hook, void *context)
{
	if (!api_is_ready())
		return -1;
	slow_lock();
	const struct program_hook *kept = hook ? keep_hook(hook, context) : NULL;

	slow_unlock();
	if (hook && !kept)
		return api_fail(ENOMEM);
	program_hook = kept;
	start_observing();
	policy_see_every_call();
	return 0;
}

void api_set_crt_hook(api_crt_hook *hook)
{
	crt_hook = hook;
}

bool api_type_is_valid(int type)
{
	int plain = type & 0xFFFF;

	if (plain == BLOCK_CLIENT || plain == BLOCK_CRT)
		return true;
	return type == BLOCK_NORMAL || type == BLOCK_IGNORE;
}

void api_announce(struct origin origin)
{
	struct thread *thread = origin.type && heap_is_ours() ? thread_enter() : NULL;

	announced = thread ? origin : (struct origin){ 0 };
	if (!thread)
		return;
	start_observing();
	thread->next_slow_request = 0;
	thread_leave(thread);
}

void *api_allocate(struct call_site site, size_t size, unsigned alignment_log2, enum heap_call call,
                   struct origin origin)
{
	if (!heap_is_ours() && alignment_log2)
		return memalign((size_t)1 << alignment_log2, size);
	if (!heap_is_ours())
		return call == CALL_CALLOC ? calloc(size, 1) : malloc(size);
	api_announce(origin);
	return call_allocate(site, size, alignment_log2, call);
}

void *api_duplicate(struct call_site site, const void *bytes, size_t size, struct origin origin)
{
	void *copy = api_allocate(site, size, 0, CALL_MALLOC, origin);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

void *api_reallocate(struct call_site site, void *pointer, size_t size, struct origin origin)
{
	struct heap_block old;

	if (!heap_is_ours())
		return realloc(pointer, size);
	if (pointer && !size) {
		api_free(site, pointer, origin);
		return NULL;
	}
	if (api_header_at(pointer, &old))
		origin.type =
			old.type == BLOCK_NORMAL
				? BLOCK_NORMAL
				: (int)(old.type | (unsigned)api_describe(&old).subtype << 16);
	api_announce(origin);
	void *block = call_reallocate(site, pointer, size);

	announced = (struct origin){ 0 };
	return block;
}

void api_free(struct call_site site, void *pointer, struct origin origin)
{
	struct thread *thread = pointer && heap_is_ours() ? thread_enter() : NULL;

	if (!thread) {
		free(pointer);
		return;
	}
	start_observing();
	announced = origin;
	call_free_slow(thread, site, pointer, CALL_FREE);
	announced = (struct origin){ 0 };
	thread_leave(thread);
}

static bool refuses_type(int type)
{
	return !api_type_is_valid(type) && api_fail(EINVAL);
}

void *heaptrace_malloc(size_t size, int type, const char *file, int line)
{
	if (refuses_type(type))
		return NULL;
	return api_allocate(CALL_SITE(), size, 0, CALL_MALLOC, (struct origin){ file, line, type });
}

void *heaptrace_calloc(size_t count, size_t size, int type, const char *file, int line)
{
	if (refuses_type(type))
		return NULL;
	return api_allocate(CALL_SITE(), api_product(count, size), 0, CALL_CALLOC,
	                    (struct origin){ file, line, type });
}

void *heaptrace_realloc(void *pointer, size_t size, const char *file, int line)
{
	return api_reallocate(CALL_SITE(), pointer, size,
	                      (struct origin){ file, line, BLOCK_NORMAL });
}

char *heaptrace_strdup(const char *text, int type, const char *file, int line)
{
	if (refuses_type(text ? type : BLOCK_FREE))
		return NULL;
	return api_duplicate(CALL_SITE(), text, strlen(text) + 1,
	                     (struct origin){ file, line, type });
}

void heaptrace_free(void *pointer, const char *file, int line)
{
	api_free(CALL_SITE(), pointer, (struct origin){ file, line, BLOCK_NORMAL });
}
