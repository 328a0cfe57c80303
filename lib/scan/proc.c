#include "scan/proc.h"

#include "base/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
	FIRST_TEXT_SIZE = 64 << 10
};

static long open_proc(const char *path)
{
	return kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* The number of bytes read: `size` - 1 if more may be left, and 0 on failure. */
static size_t read_text(const char *path, char *text, size_t size)
{
	long fd = open_proc(path);
	size_t used = 0;
	long count = fd;

	while (fd >= 0 && (count = kernel_call(SYS_read, fd, text + used, size - 1 - used)) > 0)
		used += (size_t)count;
	if (fd >= 0)
		kernel_call(SYS_close, fd);
	text[used] = '\0';
	return count < 0 ? 0 : used;
}

uint64_t proc_number(const char **text, unsigned base)
{
	static const char digits[] = "0123456789abcdef";
	uint64_t value = 0;

	if (strncmp(*text, "0x", 2) == 0)
		*text += 2;
	for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
		value = value * base + (uint64_t)(digit - digits);
	return value;
}

/* "START-END rwxp OFFSET DEVICE INODE   NAME" */
static struct mapping parse_mapping(const char *line)
{
	struct mapping mapping = { .range.start = proc_number(&line, 16) };

	line++;
	mapping.range.end = proc_number(&line, 16);
	mapping.readable = line[1] == 'r';
	mapping.writable = line[2] == 'w';
	mapping.shared = line[4] == 's';
	for (int field = 0; field < 4 && *line; field++)
		line = strchrnul(line + 1, ' ');
	mapping.name = line + strspn(line, " ");
	return mapping;
}

bool mappings_read(struct mapping_list *list)
{
	size_t size = FIRST_TEXT_SIZE / 4;
	size_t used;

	*list = (struct mapping_list){ 0 };
	do {
		pages_unmap(list->text);
		list->text = pages_map(size *= 4);
		/* /proc/self/maps is empty once the main thread has ended. */
		used = list->text ? read_text("/proc/thread-self/maps", list->text, size) : 0;
	} while (used == size - 1);
	for (char *line = list->text, *end; used && (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (!page_array_push(&list->all, parse_mapping(line)))
			return false;
	}
	return used;
}

void mappings_free(struct mapping_list *list)
{
	pages_unmap(list->text);
	pages_unmap(list->all.items);
}

const struct mapping *mappings_find(const struct mapping_list *list, uintptr_t address)
{
	for (size_t i = 0; i < list->all.count; i++)
		if (address >= list->all.items[i].range.start &&
		    address < list->all.items[i].range.end)
			return &list->all.items[i];
	return NULL;
}

bool proc_read_task(int tid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, name);
	return read_text(path, text, size);
}

bool proc_each_task(bool (*visit)(int tid, void *context), void *context)
{
	_Alignas(struct dirent64) char entries[4096] = { 0 };
	long fd = open_proc("/proc/self/task");
	long size = 0;
	bool going = fd >= 0;

	while (going && (size = kernel_call(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
		for (long at = 0; going && at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			const char *name = entry->d_name;
			int tid = (int)proc_number(&name, 10);

			going = !tid || visit(tid, context);
			at += entry->d_reclen;
		}
	}
	if (fd >= 0)
		kernel_call(SYS_close, fd);
	return going && size == 0;
}
