/* Reads /proc without allocating or touching errno. */
#pragma once

#include "shared/system/pages.h"

/* The folder that lists all tasks, seen from one task's. It reads as getdents64 does. */
#define PROC_TASK_LIST ".."
/* So does this one. */
#define PROC_DESCRIPTOR_LIST "fdinfo"
/* Only the process has this file, not its tasks. */
#define PROC_TIMERS "../../timers"

struct proc_file {
	long fd; /* negative if the proxy must read it */
	int tid;
	const char *name;
	uint64_t offset; /* the caller moves it */
};

/* Reads for a process that cannot, or had better not, open files. Negative on failure. */
typedef long proc_proxy(const struct proc_file *file, void *buffer, size_t size);

void proc_set_proxy(proc_proxy *reader, bool is_preferred);
/* A file of one of our tasks; tid 0 is the caller. If it cannot be opened, reading fails. */
struct proc_file proc_open(int tid, const char *name);
long proc_read(struct proc_file *file, void *buffer, size_t size);
void proc_close(const struct proc_file *file);

struct mapping {
	struct range range;
	bool readable, writable, executable, shared;
	uint64_t inode;
	const char *name; /* "" if it has none */
};

struct mapping_list {
	char *text;
	PAGE_ARRAY(struct mapping) all; /* in address order */
};

/* False if /proc cannot be read, or without memory. Free the list in either case. */
bool mappings_read(struct mapping_list *list);
/* May leave out those above the address. */
bool mappings_read_as_far_as(struct mapping_list *list, uintptr_t address);
void mappings_free(struct mapping_list *list);
const struct mapping *mappings_find(const struct mapping_list *list, uintptr_t address);

/*
 * The mapping at the address, without its name; all zeroes if there is none. It needs no memory and
 * no lock, and never asks the proxy. If /proc cannot be read, `found` is left as it is.
 */
void mapping_at(uintptr_t address, struct mapping *found);

/* The process that traces the calling thread, or 0. */
int proc_tracer(void);
/* The name of any process, as ps shows it. */
bool proc_read_name(int pid, char *name, size_t size);
/* Reads a task's file as a string, as far as it fits. */
bool proc_read_task(int tid, const char *name, char *text, size_t size);
/* All of a file of the calling task, as a string for pages_unmap(); or NULL. */
char *proc_read_whole(const char *name);
/* Stops, and gives false, if the folder cannot be read or `visit` gives false. */
bool proc_each_number(const char *folder, bool (*visit)(int number, void *context), void *context);

/* Reads digits in that base, after "0x" if it is there, and moves `*text` past them. */
uint64_t proc_number(const char **text, unsigned base);
