/*
 * Answers the runtime's glibc_find_object() in a static program. glibc's own is not ready for the
 * first malloc, and gcc links no index of the unwind tables, so one is built here.
 */
#include "guest/api/linked/image.h"

#include "shared/base/compiler.h"
#include "shared/base/sort.h"
#include "shared/system/kernel.h"
#include "shared/system/loaded_object.h"

#include <dwarf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

enum {
	SMALLEST_ENTRY = 16,
	INDEX_ADDRESS = 0x70000000 /* below 2 GiB, and above where the break begins */
};

/* As .eh_frame_hdr: all places count from its start. */
struct frame_index {
	uint8_t version, pointer_encoding, count_encoding, table_encoding;
	uint32_t unused_pointer, count;
	struct indexed_entry {
		int32_t function, entry;
	} table[];
};

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
__typeof__(glibc_find_object) __real_glibc_find_object, __wrap_glibc_find_object;

/* Filled at the runtime's start, before there are threads. */
static struct {
	bool is_known, has_loader;
	struct link_map map;
	struct range extent, index;
	size_t tls_bytes; /* with the two words of libc's that come first, where TLS lies above */
} image;

static bool read_at(long fd, void *bytes, size_t size, size_t offset)
{
	return kernel_call(SYS_pread64, fd, bytes, size, offset) == (long)size;
}

/* Section headers are not loaded, but even a stripped file has them. */
static struct range find_unwind_tables(void)
{
	const ElfW(Ehdr) *header = &__ehdr_start;
	long fd = kernel_call(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
	ElfW(Shdr) names = { 0 };
	ElfW(Shdr) section = { 0 };
	struct range found = { 0 };
	char name[sizeof ".eh_frame"];

	if (fd < 0)
		return found;
	read_at(fd, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names);
	for (size_t i = 0; i < header->e_shnum && !found.end; i++)
		if (read_at(fd, &section, sizeof section, header->e_shoff + i * sizeof section) &&
		    read_at(fd, name, sizeof name, names.sh_offset + section.sh_name) &&
		    memcmp(name, ".eh_frame", sizeof name) == 0)
			found = (struct range){ section.sh_addr,
				                section.sh_addr + section.sh_size };
	kernel_call(SYS_close, fd);
	return found;
}

static int by_function(const void *left, const void *right)
{
	const struct indexed_entry *one = left;
	const struct indexed_entry *other = right;

	return (one->function > other->function) - (one->function < other->function);
}

/*
 * Only a program at a fixed, low address lacks the index, so 32 bits reach from one to the other.
 */
static struct range build_index(struct range tables)
{
	size_t size = sizeof(struct frame_index) +
	              (tables.end - tables.start) / SMALLEST_ENTRY * sizeof(struct indexed_entry);
	long base = kernel_call(SYS_mmap, INDEX_ADDRESS, size, PROT_READ | PROT_WRITE,
	                        MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct frame_index *index = (struct frame_index *)base;

	if (base != INDEX_ADDRESS)
		return (struct range){ 0 };
	*index = (struct frame_index){
		1, DW_EH_PE_udata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4, 0, 0
	};
	/* A length; 0 in a common entry, else the way back to it; the function, from here. */
	for (uintptr_t at = tables.start; at + SMALLEST_ENTRY <= tables.end;) {
		const uint32_t *words = (const uint32_t *)at;

		if (words[0] + sizeof *words >= SMALLEST_ENTRY && words[1])
			index->table[index->count++] = (struct indexed_entry){
				(int32_t)((long)&words[2] + (int32_t)words[2] - base),
				(int32_t)((long)at - base)
			};
		at += words[0] + sizeof *words;
	}
	sort_in_place(index->table, index->count, sizeof *index->table, by_function);
	return (struct range){ (uintptr_t)base, (uintptr_t)base + size };
}

static void survey(void)
{
	const ElfW(Phdr) *segments =
		(const ElfW(Phdr) *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);

	image.is_known = true;
	image.map.l_name = "";
	image.extent.start = (uintptr_t)&__ehdr_start;
	for (size_t i = 0; i < __ehdr_start.e_phnum; i++)
		if (segments[i].p_type == PT_LOAD && !segments[i].p_offset)
			image.map.l_addr = image.extent.start - segments[i].p_vaddr;
	for (size_t i = 0; i < __ehdr_start.e_phnum; i++) {
		uintptr_t start = image.map.l_addr + segments[i].p_vaddr;

		image.has_loader |= segments[i].p_type == PT_INTERP;
		if (segments[i].p_type == PT_LOAD)
			image.extent.end = MAX(image.extent.end, start + segments[i].p_memsz);
		if (segments[i].p_type == PT_TLS)
			image.tls_bytes =
				MAX(2 * sizeof(void *), segments[i].p_align) + segments[i].p_memsz;
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			image.index = (struct range){ start, start + segments[i].p_memsz };
	}
	if (!image.has_loader && !image.index.start && !image.map.l_addr)
		image.index = build_index(find_unwind_tables());
}

bool image_is_static(void)
{
	if (!image.is_known)
		survey();
	return !image.has_loader;
}

uintptr_t image_tls_end(void)
{
	return cpu_thread_pointer() + (CPU_TLS_IS_ABOVE ? image.tls_bytes : 0);
}

struct range image_extent(void)
{
	return image.extent;
}

bool __wrap_glibc_find_object(const void *address, struct loaded_object *found)
{
	uintptr_t at = (uintptr_t)address;

	if (!image_is_static() ||
	    (at != image.index.start && (at < image.extent.start || at >= image.extent.end)) || !at)
		return __real_glibc_find_object(address, found);
	/* The unwinder asks where the index lies, and then reads only within the answer. */
	uintptr_t end =
		at == image.index.start ? MAX(image.index.end, image.extent.end) : image.extent.end;

	*found = (struct loaded_object){ &image.map,
		                         { image.extent.start, end },
		                         (const void *)image.index.start };
	return true;
}
