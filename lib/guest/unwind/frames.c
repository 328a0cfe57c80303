#include "guest/unwind/frames.h"

#include "shared/system/glibc.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

struct unwind_listener unwind_listener;

static PAGE_ARRAY(struct unwind_module) modules;
static PAGE_ARRAY(struct unwind_frame) frames;

void unwind_start(const struct unwind_listener *listener)
{
	unwind_listener = *listener;
}

const struct unwind_frame *unwind_frame_at(uint32_t id)
{
	invariant(slow_lock_is_held());
	return &frames.items[id - 1];
}

const struct unwind_module *unwind_module_at(uint32_t id)
{
	invariant(slow_lock_is_held());
	return &modules.items[id - 1];
}

static uint32_t module_id(const struct link_map *map)
{
	size_t id = modules.count;

	while (id && modules.items[id - 1].map != map)
		id--;
	return (uint32_t)id;
}

uint32_t unwind_module_of(const void *address)
{
	struct loaded_object found;

	invariant(slow_lock_is_held());
	if (!glibc_find_object(address, &found))
		return 0;
	struct unwind_module module = { found.map, found.range.start, found.range.end,
		                        found.map->l_addr };
	uint32_t id = module_id(module.map);

	if (id || !page_array_push(&modules, module))
		return id;
	unwind_listener.module((uint32_t)modules.count, &module);
	return (uint32_t)modules.count;
}

static uint32_t add(struct unwind_frame frame)
{
	invariant(slow_lock_is_held());
	if (!page_array_push(&frames, frame))
		return 0;
	unwind_listener.frame((uint32_t)frames.count, &frame);
	return (uint32_t)frames.count;
}

uint32_t frames_add(uintptr_t pc)
{
	struct unwind_frame frame = { pc - 1, unwind_module_of((const void *)(pc - 1)) };

	if (frame.module)
		frame.address -= unwind_module_at(frame.module)->bias;
	return add(frame);
}

uint32_t unwind_add_label(const void *label)
{
	return add((struct unwind_frame){ (uintptr_t)label, UNWIND_LABEL });
}

const struct unwind_module *frames_unload(const void *memory)
{
	uint32_t id = module_id(memory);

	if (!id)
		return NULL;
	modules.items[id - 1].map = NULL;
	return &modules.items[id - 1];
}

void frames_repeat(void)
{
	for (uint32_t id = 1; id <= modules.count; id++)
		unwind_listener.module(id, unwind_module_at(id));
	for (uint32_t id = 1; id <= frames.count; id++)
		unwind_listener.frame(id, unwind_frame_at(id));
}
