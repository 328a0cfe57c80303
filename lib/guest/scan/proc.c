#include "guest/scan/proc.h"

#include "shared/system/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
	FIRST_TEXT_SIZE = 64 << 10
};

static proc_proxy *proxy;
static bool proxy_is_preferred;

void proc_set_proxy(proc_proxy *reader, bool is_preferred)
{
	proxy = reader;
	proxy_is_preferred = is_preferred;
}

struct proc_file proc_open(int tid, const char *name)
{
	struct proc_file file = { -1, tid, name, 0 };
	char path[64];

	/* /proc/self/maps is empty once the main thread has ended. */
	if (tid)
		snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, name);
	else
		snprintf(path, sizeof path, "/proc/thread-self/%s", name);
	if (!proxy_is_preferred)
		file.fd = kernel_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	return file;
}

long proc_read(struct proc_file *file, void *buffer, size_t size)
{
	if (file->fd < 0)
		return proxy ? proxy(file, buffer, size) : -1;
	if (strcmp(file->name, PROC_TASK_LIST) == 0 ||
	    strcmp(file->name, PROC_DESCRIPTOR_LIST) == 0)
		return kernel_call(SYS_getdents64, file->fd, buffer, size);
	return kernel_call(SYS_pread64, file->fd, buffer, size, file->offset);
}

void proc_close(const struct proc_file *file)
{
	if (file->fd >= 0)
		kernel_call(SYS_close, file->fd);
}

/* The number of bytes read: `size` - 1 if more may be left, and 0 on failure. */
static size_t read_text(int tid, const char *name, char *text, size_t size)
{
	struct proc_file file = proc_open(tid, name);
	long count;

	while ((count = proc_read(&file, text + file.offset, size - 1 - file.offset)) > 0)
		file.offset += (uint64_t)count;
	proc_close(&file);
	text[file.offset] = '\0';
	return count < 0 ? 0 : file.offset;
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
	mapping.executable = line[3] == 'x';
	mapping.shared = line[4] == 's';
	for (int field = 0; field < 3 && *line; field++)
		line = strchrnul(line + 1, ' ');
	line += strspn(line, " ");
	mapping.inode = proc_number(&line, 10);
	mapping.name = line + strspn(line, " ");
	return mapping;
}

/* Whether the last whole line of these mappings lies above the address. */
static bool has_passed(const char *text, size_t size, uintptr_t address)
{
	const char *end = memrchr(text, '\n', size);
	const char *line = end ? memrchr(text, '\n', (size_t)(end - text)) : NULL;

	return line && parse_mapping(line + 1).range.start > address;
}

/* A list of mappings may end early, once it has passed the address. */
static char *read_as_far_as(const char *name, uintptr_t address)
{
	size_t size = FIRST_TEXT_SIZE / 4;
	char *text = NULL;
	size_t used;

	do {
		pages_unmap(text);
		text = pages_map(size *= 4);
		used = text ? read_text(0, name, text, size) : 0;
	} while (used == size - 1 && (address == UINTPTR_MAX || !has_passed(text, used, address)));
	if (!used)
		pages_unmap(text);
	return used ? text : NULL;
}

char *proc_read_whole(const char *name)
{
	return read_as_far_as(name, UINTPTR_MAX);
}

bool mappings_read(struct mapping_list *list)
{
	return mappings_read_as_far_as(list, UINTPTR_MAX);
}

bool mappings_read_as_far_as(struct mapping_list *list, uintptr_t address)
{
	*list = (struct mapping_list){ .text = read_as_far_as("maps", address) };
	for (char *line = list->text, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (!page_array_push(&list->all, parse_mapping(line)))
			return false;
	}
	return list->text;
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

void mapping_at(uintptr_t address, struct mapping *found)
{
	struct proc_file file = proc_open(0, "maps");
	char text[2 * PATH_MAX];
	size_t kept = 0;
	long count;

	if (file.fd < 0)
		return;
	*found = (struct mapping){ 0 };
	while (found->range.end <= address &&
	       (count = kernel_call(SYS_read, file.fd, text + kept, sizeof text - 1 - kept)) > 0) {
		char *line = text;

		text[kept + (size_t)count] = '\0';
		for (char *end; found->range.end <= address && (end = strchr(line, '\n'));
		     line = end + 1)
			*found = parse_mapping(line);
		kept = strlen(line);
		memmove(text, line, kept);
	}
	proc_close(&file);
	found->name = "";
	if (!range_holds(found->range, address))
		*found = (struct mapping){ .name = "" };
}

bool proc_read_name(int pid, char *name, size_t size)
{
	char path[32];

	snprintf(path, sizeof path, "../../../%d/comm", pid);
	if (!read_text(0, path, name, size))
		return false;
	*strchrnul(name, '\n') = '\0';
	return true;
}

int proc_tracer(void)
{
	static const char label[] = "\nTracerPid:\t";
	char status[512];
	const char *at =
		read_text(0, "status", status, sizeof status) ? strstr(status, label) : NULL;

	if (at)
		at += strlen(label);
	return at ? (int)proc_number(&at, 10) : 0;
}

bool proc_read_task(int tid, const char *name, char *text, size_t size)
{
	return read_text(tid, name, text, size);
}

bool proc_each_number(const char *folder, bool (*visit)(int number, void *context), void *context)
{
	_Alignas(struct dirent64) char entries[4096] = { 0 };
	struct proc_file list = proc_open(0, folder);
	long size = 0;
	bool going = true;

	while (going && (size = proc_read(&list, entries, sizeof entries)) > 0) {
		for (long at = 0; going && at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			const char *name = entry->d_name;

			going = *name == '.' || visit((int)proc_number(&name, 10), context);
			at += entry->d_reclen;
			list.offset = (uint64_t)entry->d_off;
		}
	}
	proc_close(&list);
	return going && size == 0;
}
