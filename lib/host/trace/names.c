#include "host/trace/names.h"

const char *const note_names[NOTE_KIND_COUNT] = {
	[NOTE_ERROR] = "error",
	[NOTE_FAILED] = "failed",
	[NOTE_FOREIGN_FREE] = "foreign-free",
	[NOTE_SCAN_BEGIN] = "scan-begin",
	[NOTE_LOST] = "lost",
	[NOTE_LINK] = "link",
	[NOTE_SCAN_END] = "scan-end",
	[NOTE_MMAP] = "mmap",
	[NOTE_MUNMAP] = "munmap",
	[NOTE_MREMAP] = "mremap",
	[NOTE_RESIDENT] = "resident",
};

const char *const resident_part_names[RESIDENT_PARTS] = {
	[RESIDENT_ALLOCATOR] = "allocator", [RESIDENT_MAPPINGS] = "mappings",
	[RESIDENT_FILES] = "files",         [RESIDENT_STACKS_AND_GLOBALS] = "stacks_and_globals",
	[RESIDENT_HEAPTRACE] = "heaptrace",
};

const char *const ending_names[ENDING_COUNT] = {
	[ENDING_UNKNOWN] = "unknown",   [ENDING_EXIT] = "exit",
	[ENDING_SIGNAL] = "signal",     [ENDING_EXEC] = "exec",
	[ENDING_VANISHED] = "vanished", [ENDING_OUTLIVED] = "outlived",
	[ENDING_DETACHED] = "detached",
};

const char *const region_names[REGION_COUNT] = {
	[REGION_UNKNOWN] = "unknown",
	[REGION_HEAP] = "heap",
	[REGION_STACK] = "stack",
	[REGION_STATIC] = "static",
};

const char *access_check_name(unsigned accesses)
{
	static const char *const names[ACCESSES_COUNT] = {
		[ACCESSES_UNKNOWN] = "unknown",         [ACCESSES_OFF] = "off",
		[ACCESSES_UNCHECKED] = "unchecked",     [ACCESSES_CHECKED] = "checked",
		[ACCESSES_UNAVAILABLE] = "unavailable",
	};

	return names[accesses];
}
