/*
 * From 2.35 on, glibc answers this itself. Before that it has only dl_iterate_phdr, whose lock
 * dlclose holds while it calls free, so the loader's list is read here instead.
 */
#include "shared/system/loaded_object.h"

#include "shared/system/kernel.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#if __GLIBC_PREREQ(2, 35)
#pragma weak _dl_find_object
#else
struct dl_find_object {
	unsigned long long dlfo_flags;
	void *dlfo_map_start, *dlfo_map_end;
	struct link_map *dlfo_link_map;
	void *dlfo_eh_frame;
	unsigned long long reserved[7];
};

__attribute__((weak)) int _dl_find_object(void *address, struct dl_find_object *found);
#endif

/* In words. What <link.h> shows of a link_map is followed by a pointer to itself, and much more. */
enum {
	WORD_SELF = sizeof(struct link_map) / sizeof(uintptr_t),
	HEADERS_TO_COUNT = 2, /* from l_phdr to l_phnum */
	LINK_MAP_WORDS = 128
};

/* Where l_phdr lies, and l_map_start with l_map_end behind it. */
struct link_map_layout {
	uint16_t headers, extent;
};

/* They move from release to release, but the kernel says what they hold for the executable. */
static struct link_map_layout find_layout(const struct link_map *program)
{
	const uintptr_t *words = (const uintptr_t *)program;
	uintptr_t headers = getauxval(AT_PHDR);
	struct link_map_layout layout = { 0 };

	for (uint16_t i = WORD_SELF; i < LINK_MAP_WORDS && !layout.extent; i++)
		if (!layout.headers && words[i] == headers)
			layout.headers = i;
		else if (layout.headers && words[i] && words[i] % PAGE_BYTES == 0 &&
		         words[i] <= headers && words[i + 1] > (uintptr_t)program->l_ld)
			layout.extent = i;
	return layout;
}

/* The kernel leaves the gaps between ld.so's segments unmapped, so other modules may lie there. */
static bool read_segments(uintptr_t address, struct link_map_layout layout,
                          struct loaded_object *object)
{
	const uintptr_t *words = (const uintptr_t *)object->map + layout.headers;
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)*words;
	bool holds_address = false;

	for (size_t i = 0; i < (ElfW(Half))words[HEADERS_TO_COUNT]; i++) {
		uintptr_t start = object->map->l_addr + segments[i].p_vaddr;

		if (segments[i].p_type == PT_GNU_EH_FRAME)
			object->unwind_index = (const void *)start;
		holds_address |=
			segments[i].p_type == PT_LOAD && address - start < segments[i].p_memsz;
	}
	return holds_address;
}

/* Another thread's dlclose may be freeing the map, or have freed it, and then its link is rubbish.
 */
static bool link_is_sound(const struct link_map *map, const struct link_map *next)
{
	atomic_thread_fence(memory_order_acquire); /* the link was read before these tests */
	if (next && glibc_is_unloading() && !kernel_can_read(next, sizeof *next))
		return false;
	return ((const uintptr_t *)map)[WORD_SELF] == (uintptr_t)map;
}

static bool find_in_list(uintptr_t address, struct loaded_object *found)
{
	static _Atomic struct link_map_layout known;
	const struct link_map *map = _r_debug.r_map;
	struct link_map_layout layout = known;

	if (map && map->l_ld && !layout.extent)
		known = layout = find_layout(map);
	while (map && layout.extent) {
		const uintptr_t *extent = (const uintptr_t *)map + layout.extent;
		struct loaded_object object = { map, { extent[0], extent[1] }, NULL };
		const struct link_map *next = map->l_next;

		if (range_holds(object.range, address) && read_segments(address, layout, &object)) {
			*found = object;
			return true;
		}
		map = link_is_sound(map, next) ? next : _r_debug.r_map;
	}
	return false;
}

bool glibc_find_object(const void *address, struct loaded_object *found)
{
	struct dl_find_object object;

	if (!_dl_find_object)
		return find_in_list((uintptr_t)address, found);
	if (_dl_find_object((void *)address, &object) != 0)
		return false;
	*found = (struct loaded_object){ object.dlfo_link_map,
		                         { (uintptr_t)object.dlfo_map_start,
		                           (uintptr_t)object.dlfo_map_end },
		                         object.dlfo_eh_frame };
	return true;
}

bool glibc_finds_objects_while_relocating(void)
{
	return !_dl_find_object;
}

bool glibc_is_unloading(void)
{
	return _r_debug.r_state == RT_DELETE;
}
