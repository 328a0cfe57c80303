#include "host/analysis/fingerprint.h"

#include "host/stacks/fold.h"
#include "host/stacks/site.h"
#include "host/util/hash.h"
#include "host/util/memory.h"
#include "host/util/text.h"

#include <ctype.h>

struct path_call path_call_make(const char *name, size_t name_length, uint32_t line_hash)
{
	return (struct path_call){ name, name_length, hash_bytes(0, name, name_length), line_hash };
}

struct path_call path_call_of_frame(const struct frame *frame)
{
	size_t length;
	const char *name = frame_short_name(frame, &length);

	if (!length) {
		const char *place = frame->file ? frame->file : frame->module;

		name = place ? lbasename(place) : "?";
		length = strlen(name);
	}
	return path_call_make(name, length, frame->is_own ? frame->line_hash : 0);
}

struct path_call culprit_call(const struct frame *frame)
{
	struct path_call call = frame ? path_call_of_frame(frame) : (struct path_call){ 0 };

	call.line_hash = 0;
	return call;
}

static bool has_call(const struct path_call *calls, size_t count, const struct path_call *call)
{
	for (size_t i = 0; i < count; i++)
		if (calls[i].name_hash == call->name_hash && calls[i].line_hash == call->line_hash)
			return true;
	return false;
}

void call_path_of(const struct stack *stack, struct call_path *path)
{
	stack = stack_past_wrappers(stack);
	bool own_only = stack && stack->frame->is_own;

	for (path->count = 0; stack && path->count < MAX_PATH_CALLS; stack = stack->caller) {
		if (own_only && !stack->frame->is_own)
			continue;
		struct path_call call = path_call_of_frame(stack->frame);

		if (!has_call(path->calls, path->count, &call))
			path->calls[path->count++] = call;
	}
}

uint64_t call_path_fingerprint(const struct call_path *path, const char *kind)
{
	uint64_t hash = hash_text(0, kind);

	for (size_t i = 0; i < path->count; i++)
		hash = hash_number(hash_number(hash, path->calls[i].name_hash),
		                   path->calls[i].line_hash);
	return hash;
}

static bool calls_agree(const struct path_call *a, const struct path_call *b)
{
	return a->name_hash == b->name_hash &&
	       (a->line_hash == b->line_hash || !a->line_hash || !b->line_hash);
}

static bool is_part_of(const struct call_path *part, const struct call_path *whole)
{
	size_t found = 0;

	for (size_t i = 0; i < whole->count && found < part->count; i++)
		found += calls_agree(&part->calls[found], &whole->calls[i]);
	if (found == part->count)
		/* A bare name says too little to stand for a longer path. */
		return found == whole->count || found > 1 || (found && part->calls[0].line_hash);
	/*
	 * Both paths are cut off at MAX_PATH_CALLS. The one that lacks inner frames has room for
	 * outer ones that the other lost, and those cannot be compared.
	 */
	return whole->count == MAX_PATH_CALLS && found >= MIN_AGREEING_CALLS &&
	       calls_agree(&part->calls[found - 1], &whole->calls[MAX_PATH_CALLS - 1]);
}

bool call_paths_agree(const struct call_path *a, const struct call_path *b)
{
	return is_part_of(a, b) || is_part_of(b, a);
}

bool call_paths_differ_in_callers(const struct call_path *a, const struct call_path *b)
{
	if (a->count != b->count || !a->count || !calls_agree(&a->calls[0], &b->calls[0]))
		return false;
	for (size_t i = 1; i < a->count; i++)
		if (a->calls[i].name_hash != b->calls[i].name_hash)
			return false;
	return true;
}

/* Catch2 and doctest number their tests' functions, so a new test renames all below it. */
static struct path_call statement_call(const struct frame *frame)
{
	struct path_call call = path_call_of_frame(frame);
	const char *name = call.name + strspn(call.name, "_");
	size_t length = call.name_length;

	if (starts_with(name, "C_A_T_C_H_") || starts_with(name, "CATCH2_INTERNAL_") ||
	    starts_with(name, "DOCTEST_ANON_"))
		while (length && isdigit((unsigned char)call.name[length - 1]))
			length--;
	return path_call_make(call.name, length, frame->statement_hash);
}

call_list statements_of(const struct stack *stack)
{
	call_list calls = { 0 };
	bool has_source = false;
	bool is_past_scaffolding = false;

	for (stack = stack_past_wrappers(stack); stack; stack = stack->caller) {
		bool is_scaffolding = frame_is_scaffolding(stack->frame);

		/* A framework's own leak is told by its frames, but what runs a test is no caller.
		 */
		if (!stack->frame->is_own || (is_scaffolding && is_past_scaffolding))
			continue;
		struct path_call call = statement_call(stack->frame);

		is_past_scaffolding |= !is_scaffolding;
		has_source |= call.line_hash != 0;
		if (!has_call(calls.items, calls.count, &call))
			array_push(&calls, call);
	}
	if (!has_source)
		array_free(&calls);
	return calls;
}

static bool lists_agree(const call_list *a, const call_list *b, bool by_names)
{
	const call_list *part = a->count < b->count ? a : b;
	const call_list *whole = part == a ? b : a;
	size_t found = 0;

	for (size_t i = 0; i < whole->count && found < part->count; i++)
		found += by_names ? part->items[found].name_hash == whole->items[i].name_hash
		                  : calls_agree(&part->items[found], &whole->items[i]);
	return found == part->count;
}

bool statements_agree(const call_list *a, const call_list *b)
{
	return a->count && b->count && lists_agree(a, b, false);
}

bool functions_agree(const call_list *a, const call_list *b)
{
	return lists_agree(a, b, true);
}

uint64_t call_list_hash(const call_list *calls)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < calls->count; i++)
		hash = hash_number(hash_number(hash, calls->items[i].name_hash),
		                   calls->items[i].line_hash);
	return hash;
}
