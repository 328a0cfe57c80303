#include "guest/hooks/operators.h"

#include "guest/access/start.h"
#include "guest/core/calls.h"
#include "guest/core/settings.h"
#include "guest/hooks/operator_list.h"
#include "guest/hooks/start.h"
#include "guest/hooks/static_operators.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "shared/system/slow_lock.h"

#include <stdlib.h>

#define AS_INDEX(name, ...) INDEX##name,
#define AS_NAME(name, ...) #name,

enum operator_index {
	NEW_OPERATORS(AS_INDEX) DELETE_OPERATORS(AS_INDEX) OPERATOR_COUNT
};

static const char *const names[OPERATOR_COUNT] = { NEW_OPERATORS(AS_NAME)
	                                                   DELETE_OPERATORS(AS_NAME) };

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

/* The C++ library's own operators, found before they are redirected. */
static void *library_operators[OPERATOR_COUNT];

/* They are the program's replacements instead, each for the forms that the standard sends to it. */
static bool forwards_directly;
/* The program replaces some form of new or delete. */
static bool has_own_operators;
/* Known to be false, and the runtime has started: the common case needs only this one test. */
static bool operators_are_ours;

static const struct link_map *library(void)
{
	return dynamic_definer(dynamic_own_module()->l_next, GET_NEW_HANDLER);
}

static bool is_redirected(const struct link_map *map)
{
	return dynamic_find(map, names[0]) == dynamic_find(dynamic_own_module(), names[0]);
}

static void *library_operator(enum operator_index index)
{
	const struct link_map *map = library();

	return !map || is_redirected(map) ? library_operators[index]
	                                  : dynamic_find(map, names[index]);
}

static bool adopt_replacements(void);

static void find_replacements(void)
{
	if (archive_find && adopt_replacements())
		return;
	const struct link_map *first = dynamic_first_module();

	if (static_operators_take_over(names, OPERATOR_COUNT))
		first = first->l_next;
	for (const struct link_map *map = first; map != dynamic_own_module(); map = map->l_next)
		for (int i = 0; i < OPERATOR_COUNT; i++)
			has_own_operators |= dynamic_find(map, names[i]) != NULL;
	/*
	 * A library that the program links may replace them too. Allocators do so only for speed.
	 */
	for (const struct link_map *map = dynamic_own_module()->l_next; map && map != library();
	     map = map->l_next)
		if (!dynamic_find(map, "malloc") && dynamic_find(map, names[0]))
			has_own_operators = true;
	has_own_operators |= linking.own_malloc != NULL;
	for (int i = 0; has_own_operators && i < OPERATOR_COUNT; i++) {
		const struct link_map *map =
			linking_next_definer(dynamic_own_module()->l_next, names[i]);

		/* An allocator's would not forward, and would be handed our blocks. */
		if (map && map == next_allocator.module && !linking.own_malloc)
			map = dynamic_definer(map->l_next, names[i]);
		library_operators[i] = dynamic_find(map, names[i]);
	}
}

/* A constructor, so that the modules are looked at before a thread can load or unload one. */
__attribute__((constructor)) static void start_operators(void)
{
	static bool is_started;

	if (is_started)
		return;
	is_started = true;
	runtime_start();
	if (settings.is_active)
		find_replacements();
	operators_are_ours = !has_own_operators;
	for (int i = 0; i < OPERATOR_COUNT && operators_are_ours && settings.is_debug; i++)
		access_keep_native(dynamic_find_own(names[i]));
}

static ALWAYS_INLINE bool are_replaced(void)
{
	if (likely(operators_are_ours))
		return false;
	start_operators();
	return has_own_operators;
}

void operators_redirect_library(void)
{
	const struct link_map *map = has_own_operators ? NULL : library();

	slow_lock();
	if (map && !is_redirected(map)) {
		for (int i = 0; i < OPERATOR_COUNT; i++)
			library_operators[i] = dynamic_find(map, names[i]);
		dynamic_redirect(map, names, OPERATOR_COUNT, dynamic_find_own);
	}
	slow_unlock();
}

static void *call_new(void *function, size_t size, size_t align, const void *tag)
{
	return ((void *(*)(size_t, uintptr_t, const void *))function)(
		size, align ? align : (uintptr_t)tag, tag);
}

static void *find_anywhere(const char *name)
{
	void *found = dynamic_find_anywhere(name);

	if (found)
		return found;
	return archive_find ? archive_find(name) : static_operators_find(name);
}

static void (*new_handler(void))(void)
{
	void (*(*get)(void))(void) = find_anywhere(GET_NEW_HANDLER);

	return get ? get() : NULL;
}

/* A static C++ library's function is linked only if something else uses it; the class always. */
static void throw_without_helper(void)
{
	void *(*allocate)(size_t) = find_anywhere("__cxa_allocate_exception");
	void (*throw)(void *, const void *, void (*)(void *)) = find_anywhere("__cxa_throw");
	const void *const *table = find_anywhere("_ZTVSt9bad_alloc");

	if (!allocate || !throw || !table)
		return;
	const void **exception = allocate(sizeof *exception);

	/* An object points past its table's first two words, the second of which is its type. */
	*exception = &table[2];
	throw(exception, table[1], NULL);
}

static _Noreturn void throw_bad_alloc(void)
{
	static const char *const throwers[] = { "_ZSt17__throw_bad_allocv",
		                                "_ZNSt3__117__throw_bad_allocEv" };

	for (size_t i = 0; i < COUNT_OF(throwers); i++) {
		void (*thrower)(void) = find_anywhere(throwers[i]);

		if (thrower)
			thrower();
	}
	throw_without_helper();
	abort();
}

static unsigned log2_of(size_t align)
{
	return align ? (unsigned)__builtin_ctzll(align) : 0;
}

/*
 * The standard's loop. A handler may throw, which C cannot catch: the library does, for nothrow.
 * The site comes in parts, since room for the structure would be a hole in the frame of each new,
 * through which a stale pointer could show.
 */
static COLD void *new_after_failure(uintptr_t pc, uintptr_t sp, uintptr_t fp,
                                    enum operator_index index, enum heap_call call, size_t size,
                                    size_t align, const void *tag)
{
	void *block = NULL;

	/* The handler and the exception are the program's code. */
	access_enter();
	if (tag)
		return new_handler() && library_operator(index)
		               ? call_new(library_operator(index), size, align, tag)
		               : NULL;
	while (!block) {
		void (*handler)(void) = new_handler();

		if (!handler)
			throw_bad_alloc();
		handler();
		block = call_allocate((struct call_site){ pc, sp, fp }, size, log2_of(align), call);
	}
	return block;
}

static COLD void *new_as_malloc(uintptr_t pc, uintptr_t sp, uintptr_t fp, enum operator_index index,
                                size_t size, size_t align, const void *tag)
{
	void *block =
		call_allocate((struct call_site){ pc, sp, fp }, size, log2_of(align), CALL_MALLOC);

	return block ? block : new_after_failure(pc, sp, fp, index, CALL_MALLOC, size, align, tag);
}

/*
 * Where the program replaces some operators, the rest must forward to those as the standard says,
 * so all go their usual way and reach us as malloc and free.
 */
static ALWAYS_INLINE void *new_at(struct call_site site, enum operator_index index,
                                  enum heap_call call, size_t size, size_t align, const void *tag)
{
	if (are_replaced())
		return library_operators[index]
		               ? call_new(library_operators[index], size, align, tag)
		               : new_as_malloc(site.pc, site.sp, site.fp, index, size, align, tag);
	void *block = call_allocate(site, size, log2_of(align), call);

	return likely(block) ? block
	                     : new_after_failure(site.pc, site.sp, site.fp, index, call, size,
	                                         align, tag);
}

static ALWAYS_INLINE struct deletion deletion_of(enum heap_call call, size_t size, size_t align)
{
	return (struct deletion){ size, call,
		                  align > 1 << MIN_ALIGNMENT_LOG2 ? log2_of(align) : 0 };
}

static ALWAYS_INLINE void delete_at(struct call_site site, enum operator_index index,
                                    struct deletion told, void *pointer, uintptr_t second,
                                    uintptr_t third)
{
	bool replaced = are_replaced();
	void (*usual)(void *, uintptr_t, uintptr_t) = library_operators[index];

	bool has_size_and_alignment =
		index == INDEX_ZdlPvmSt11align_val_t || index == INDEX_ZdaPvmSt11align_val_t;

	if (!replaced)
		call_delete(site, pointer, told);
	else if (usual)
		usual(pointer, has_size_and_alignment && forwards_directly ? third : second, third);
	else
		call_free(site, pointer, CALL_FREE);
}

#define DEFINE_NEW(name, call, parameters, align, tag)                                             \
	EXPORTED void *name parameters;                                                            \
	void *name parameters                                                                      \
	{                                                                                          \
		return new_at(access_program_site(CALL_SITE()), INDEX##name, call, size, align,    \
		              tag);                                                                \
	}

#define DEFINE_DELETE(name, call, size, align)                                                     \
	EXPORTED void name(void *pointer, uintptr_t second, uintptr_t third);                      \
	void name(void *pointer, uintptr_t second, uintptr_t third)                                \
	{                                                                                          \
		delete_at(access_program_site(CALL_SITE()), INDEX##name,                           \
		          deletion_of(call, size, align), pointer, second, third);                 \
	}

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

void *operators_new(struct call_site site, size_t size, bool is_array)
{
	if (are_replaced() || !settings.is_active)
		return is_array ? _Znam(size) : _Znwm(size);
	return is_array ? new_at(site, INDEX_Znam, CALL_NEW_ARRAY, size, 0, NULL)
	                : new_at(site, INDEX_Znwm, CALL_NEW, size, 0, NULL);
}

#define AS_OWN_ALIAS(name, ...) static __typeof__(name) own##name __attribute__((alias(#name)));
#define AS_OWN(name, ...) (void *)own##name,
#define AS_LINKED(name, ...) (void *)name,
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a designator cannot stand in parentheses */
#define FORWARD(from, to) [INDEX##from] = INDEX##to + 1

NEW_OPERATORS(AS_OWN_ALIAS)
DELETE_OPERATORS(AS_OWN_ALIAS)

/* In libheaptrace.a the operators are weak, and the executable's own take their place. */
static bool adopt_replacements(void)
{
	static const uint8_t forwarded_to[OPERATOR_COUNT] = {
		FORWARD(_Znam, _Znwm),
		FORWARD(_ZnwmRKSt9nothrow_t, _Znwm),
		FORWARD(_ZnamRKSt9nothrow_t, _Znam),
		FORWARD(_ZnamSt11align_val_t, _ZnwmSt11align_val_t),
		FORWARD(_ZnwmSt11align_val_tRKSt9nothrow_t, _ZnwmSt11align_val_t),
		FORWARD(_ZnamSt11align_val_tRKSt9nothrow_t, _ZnamSt11align_val_t),
		FORWARD(_ZdaPv, _ZdlPv),
		FORWARD(_ZdlPvm, _ZdlPv),
		FORWARD(_ZdaPvm, _ZdaPv),
		FORWARD(_ZdlPvRKSt9nothrow_t, _ZdlPv),
		FORWARD(_ZdaPvRKSt9nothrow_t, _ZdaPv),
		FORWARD(_ZdaPvSt11align_val_t, _ZdlPvSt11align_val_t),
		FORWARD(_ZdlPvmSt11align_val_t, _ZdlPvSt11align_val_t),
		FORWARD(_ZdaPvmSt11align_val_t, _ZdaPvSt11align_val_t),
		FORWARD(_ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t),
		FORWARD(_ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdaPvSt11align_val_t),
	};
	void *const own[] = { NEW_OPERATORS(AS_OWN) DELETE_OPERATORS(AS_OWN) };
	void *const volatile linked[] = { NEW_OPERATORS(AS_LINKED) DELETE_OPERATORS(AS_LINKED) };

	for (int i = 0; i < OPERATOR_COUNT; i++) {
		int target = i;

		while (linked[target] == own[target] && forwarded_to[target])
			target = forwarded_to[target] - 1;
		library_operators[i] = linked[target] == own[target] ? NULL : linked[target];
		forwards_directly |= library_operators[i] != NULL;
	}
	has_own_operators = forwards_directly;
	return forwards_directly;
}
