#include "guest/access/code_regions.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/scan/proc.h"
#include "shared/base/compiler.h"
#include "shared/system/glibc.h"

#include <sys/param.h>

enum {
	REMEMBERED_REGIONS = 64,
	MAX_PATCHED_RANGES = 256
};

/* Regions that were looked up before. The oldest gives way. */
static struct code_region remembered[REMEMBERED_REGIONS];
static size_t next_to_replace;
/* Parts of modules' code that the program has made writable, as a mocking library does. */
static struct range patched[MAX_PATCHED_RANGES];
static size_t patched_count;
static bool avoids_proc;

static bool overlap(struct range one, struct range other)
{
	return one.start < other.end && other.start < one.end;
}

static void remember(struct code_region region)
{
	remembered[next_to_replace++ % REMEMBERED_REGIONS] = region;
}

static void forget(struct range range)
{
	for (size_t i = 0; i < REMEMBERED_REGIONS; i++)
		if (overlap(remembered[i].range, range))
			remembered[i] = (struct code_region){ 0 };
}

/*
 * The loader has vectorised string functions of its own, which cannot be found by name. The
 * runtime reads guard bytes on purpose.
 */
static bool module_is_checked(const struct loaded_object *module)
{
	return !range_holds(linking.loader, module->range.start) &&
	       (module->map != dynamic_own_module() || !module->map->l_prev);
}

static void find_offset_tables(const struct link_map *map, struct code_region *region)
{
	const size_t loaders_slots = 3;
	uintptr_t slots = (uintptr_t)dynamic_table(map, DT_PLTGOT);
	size_t count = loaders_slots + dynamic_value(map, DT_PLTRELSZ) / sizeof(ElfW(Rela));

	region->relocated = dynamic_relro(map);
	region->lazily_bound = (struct range){ slots, slots ? slots + count * sizeof(void *) : 0 };
}

/* The read-only code of the module at `address`, if that overlaps `range`. */
static bool find_module_code(uintptr_t address, struct range range, struct code_region *region)
{
	struct loaded_object module;
	size_t count;

	if (!glibc_find_object((const void *)address, &module))
		return false;
	const ElfW(Phdr) *segments = dynamic_segments(module.map, &count);

	for (size_t i = 0; i < count; i++) {
		uintptr_t start = module.map->l_addr + segments[i].p_vaddr;
		struct range code = { start, start + segments[i].p_filesz };

		if (segments[i].p_type == PT_LOAD && segments[i].p_flags == (PF_R | PF_X) &&
		    overlap(code, range)) {
			*region = (struct code_region){ code,
				                        .is_checked = module_is_checked(&module) };
			find_offset_tables(module.map, region);
			return true;
		}
	}
	return false;
}

static enum region_outcome find_other_code(uintptr_t pc, struct code_region *region)
{
	uintptr_t page = ROUND_DOWN(pc, PAGE_BYTES);
	/* If the kernel cannot be asked, whatever can be read is taken for code. */
	struct mapping mapping = { { page, page + 2 * (size_t)PAGE_BYTES },
		                   .executable = kernel_page_is_readable(page) };

	if (!avoids_proc)
		mapping_at(pc, &mapping);
	if (!mapping.executable)
		return REGION_NOT_EXECUTABLE;
	bool is_from_file = mapping.inode && !mapping.shared;

	*region = (struct code_region){ mapping.range, true, is_from_file,
		                        .is_generated = !is_from_file };
	return REGION_FOUND;
}

/* Leaves only the part around `pc` that is all patched, or all unpatched. */
static void split_at_patches(uintptr_t pc, struct code_region *region)
{
	struct range unpatched = region->range;

	for (size_t i = 0; i < patched_count; i++) {
		if (range_holds(patched[i], pc))
			region->is_volatile = true;
		else if (patched[i].start > pc)
			unpatched.end = MIN(unpatched.end, patched[i].start);
		else
			unpatched.start = MAX(unpatched.start, patched[i].end);
	}
	/* An instruction may reach from the last unpatched page into the next. */
	if (!region->is_volatile && unpatched.end != region->range.end &&
	    unpatched.end - pc < CPU_LONGEST_INSTRUCTION)
		region->is_volatile = true;
	if (!region->is_volatile)
		region->range = unpatched;
}

/* Generated code may lie in a file that has shrunk, and an instruction may cross mappings. */
static enum region_outcome limit_to_readable(uintptr_t pc, struct code_region *region)
{
	uintptr_t page = ROUND_DOWN(pc, PAGE_BYTES);

	if (!kernel_page_is_readable(page))
		return REGION_UNREADABLE;
	bool reads_on = (page + PAGE_BYTES < region->range.end ||
	                 page + PAGE_BYTES - pc < CPU_LONGEST_INSTRUCTION) &&
	                kernel_page_is_readable(page + PAGE_BYTES);

	region->range = (struct range){ page, page + (reads_on ? 2 : 1) * (size_t)PAGE_BYTES };
	return REGION_FOUND;
}

enum region_outcome code_regions_find(uintptr_t pc, struct code_region *region)
{
	size_t i = 0;

	while (i < REMEMBERED_REGIONS && !range_holds(remembered[i].range, pc))
		i++;
	if (i < REMEMBERED_REGIONS) {
		*region = remembered[i];
	} else {
		if (!find_module_code(pc, (struct range){ pc, pc + 1 }, region) &&
		    find_other_code(pc, region) != REGION_FOUND)
			return REGION_NOT_EXECUTABLE;
		remember(*region);
	}
	if (!region->is_volatile)
		split_at_patches(pc, region);
	return region->is_volatile ? limit_to_readable(pc, region) : REGION_FOUND;
}

static bool holds_module_code(struct range range)
{
	struct code_region region;

	return find_module_code(range.start, range, &region) ||
	       find_module_code(range.end - 1, range, &region);
}

bool code_regions_unmap(struct range range)
{
	bool had_code = holds_module_code(range);

	for (size_t i = 0; i < REMEMBERED_REGIONS; i++)
		had_code |= overlap(remembered[i].range, range);
	forget(range);
	for (size_t i = patched_count; i--;)
		if (patched[i].start >= range.start && patched[i].end <= range.end)
			patched[i] = patched[--patched_count];
	return had_code;
}

bool code_regions_make_volatile(struct range range)
{
	for (size_t i = 0; i < patched_count; i++)
		if (patched[i].start <= range.start && patched[i].end >= range.end)
			return false;
	if (range.end != UINTPTR_MAX && !holds_module_code(range))
		return false;
	if (patched_count < MAX_PATCHED_RANGES) {
		patched[patched_count++] = range;
		return true;
	}
	struct range *last = &patched[MAX_PATCHED_RANGES - 1];

	*last = (struct range){ MIN(last->start, range.start), MAX(last->end, range.end) };
	return true;
}

bool code_regions_protect(struct range range, int protection)
{
	/* A JIT that turns its pages from writable to executable and back would have us ask each
	 * time. */
	for (size_t i = 0; i < REMEMBERED_REGIONS; i++)
		if (!(protection & PROT_EXEC) && remembered[i].is_volatile &&
		    overlap(remembered[i].range, range))
			remembered[i] = (struct code_region){ 0 };
	if (protection & PROT_EXEC && !dynamic_module_of((const void *)range.start)) {
		forget(range);
		remember((struct code_region){ range, .is_volatile = true, .is_generated = true });
	}
	return (protection & PROT_WRITE || !(protection & PROT_EXEC)) &&
	       code_regions_make_volatile(range);
}

bool code_regions_lie_apart(uintptr_t address, uintptr_t other)
{
	struct mapping mapping = { 0 };

	if (!avoids_proc)
		mapping_at(other, &mapping);
	return mapping.range.end && !range_holds(mapping.range, address);
}

void code_regions_avoid_proc(void)
{
	avoids_proc = true;
}
