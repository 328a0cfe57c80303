#include "host/stacks/stack.h"

#include "host/util/hash.h"
#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"
#include "shared/base/system_path.h"

#include <ctype.h>
#include <libiberty/objalloc.h>

static void *pool_keep(struct stack_pool *pool, uint64_t *slot, const void *value, size_t size)
{
	if (!pool->memory)
		pool->memory = objalloc_create();
	void *copy = pool->memory ? objalloc_alloc(pool->memory, size) : NULL;

	if (!copy)
		xmalloc_failed(size);
	*slot = (uintptr_t)copy;
	return memcpy(copy, value, size);
}

const char *pool_text(struct stack_pool *pool, const char *text)
{
	if (!text)
		return NULL;
	uint64_t *slot = id_map_slot(&pool->texts, hash_text(0, text));

	return *slot ? (const char *)*slot : pool_keep(pool, slot, text, strlen(text) + 1);
}

static const char *pool_utf8(struct stack_pool *pool, const char *bytes)
{
	if (!bytes || !*bytes)
		return NULL;
	/* Modules and files recur in thousands of frames, so the bytes get a key of their own. */
	uint64_t key = hash_number(hash_text(0, bytes), 1);
	const uint64_t *known = id_map_find(&pool->texts, key);

	if (known)
		return (const char *)*known;
	char *valid = text_as_utf8(bytes);
	const char *kept = pool_text(pool, valid);

	free(valid);
	*id_map_slot(&pool->texts, key) = (uintptr_t)kept;
	return kept;
}

static bool is_own(const struct frame *frame)
{
	if (frame->module ? path_is_system(frame->module) && !frame->is_in_working_folder
	                  : !frame->file)
		return false;
	if (frame->function && strcmp(frame->function, "_start") == 0)
		return false;
	return !frame->path || frame->is_in_working_folder || !path_is_system_source(frame->path);
}

static uint64_t frame_identity(const struct frame *frame)
{
	uint64_t hash = hash_text(0, frame->function);

	if (frame->file && frame->line)
		return hash_number(hash_text(hash, lbasename(frame->file)), frame->line);
	hash = hash_text(hash, frame->module ? lbasename(frame->module) : NULL);
	/* Machines differ in their system libraries' addresses, but agree on the names. */
	return frame->function && !frame->is_own ? hash : hash_number(hash, frame->address);
}

const struct frame *pool_frame(struct stack_pool *pool, const struct frame *frame)
{
	struct frame kept = *frame;

	kept.function = pool_utf8(pool, frame->function);
	kept.symbol = pool_utf8(pool, frame->symbol);
	kept.file = pool_utf8(pool, frame->file);
	kept.module = pool_utf8(pool, frame->module);
	kept.path = frame->path ? pool_text(pool, frame->path) : kept.file;
	kept.address = frame->line ? 0 : frame->address;
	const uint64_t parts[] = { (uintptr_t)kept.function, (uintptr_t)kept.symbol,
		                   (uintptr_t)kept.file,     (uintptr_t)kept.module,
		                   (uintptr_t)kept.path,     kept.address,
		                   kept.source_crc32,        kept.line,
		                   kept.line_hash,           kept.is_in_working_folder };
	uint64_t key = 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		key = hash_number(key, parts[i]);
	uint64_t *slot = id_map_slot(&pool->frames, key);

	if (*slot) {
		struct frame *known = (struct frame *)*slot;

		known->is_inlined |= frame->is_inlined;
		known->is_clone |= frame->is_clone;
		return known;
	}
	kept.debug_problem = pool_utf8(pool, frame->debug_problem);
	kept.is_own = is_own(&kept);
	kept.index = (uint32_t)pool->frames.count - 1;
	kept.identity = frame_identity(&kept);
	return pool_keep(pool, slot, &kept, sizeof kept);
}

const struct stack *pool_stack(struct stack_pool *pool, const struct frame *frame,
                               const struct stack *caller)
{
	uint64_t key = hash_number(hash_number(0, (uintptr_t)frame), (uintptr_t)caller);
	uint64_t *slot = id_map_slot(&pool->stacks, key);
	struct stack stack = { frame, caller,
		               hash_number(caller ? caller->identity : 0, frame->identity) };

	return *slot ? (const struct stack *)*slot : pool_keep(pool, slot, &stack, sizeof stack);
}

const struct stack *pool_copy_stack(struct stack_pool *pool, const struct stack *stack)
{
	ARRAY(const struct frame *) frames = { 0 };
	const struct stack *copy = NULL;

	for (; stack; stack = stack->caller)
		array_push(&frames, stack->frame);
	while (frames.count)
		copy = pool_stack(pool, pool_frame(pool, frames.items[--frames.count]), copy);
	array_free(&frames);
	return copy;
}

void pool_free(struct stack_pool *pool)
{
	if (pool->memory)
		objalloc_free(pool->memory);
	pool->memory = NULL;
	id_map_free(&pool->texts);
	id_map_free(&pool->frames);
	id_map_free(&pool->stacks);
}

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '~' ||
	       (character & 0x80);
}

const char *frame_short_name(const struct frame *frame, size_t *length)
{
	const char *name = frame->function ? frame->function : "";
	int depth = 0;

	/* The last word outside all brackets, but for qualifiers and the suffixes of clones. */
	*length = 0;
	for (const char *at = name; *at && (depth || *at != '.');) {
		size_t size = 0;

		while (is_name_character(at[size]))
			size++;
		if (!size) {
			depth += (strchr("<([{", *at) != NULL) - (depth && strchr(">)]}", *at));
			at++;
			continue;
		}
		bool is_qualifier = !at[size] || at[size] == ' ' ? *length && at[-1] == ' ' : false;

		if (!depth && !is_qualifier) {
			name = at;
			*length = size;
			if (size == strlen("operator") && starts_with(at, "operator"))
				break;
		}
		at += size;
	}
	return name;
}
