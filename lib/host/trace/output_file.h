/* Claims a path for a new trace without losing what was there. */
#pragma once

#include "host/util/failure.h"

struct output_file {
	int fd;
	char *path;
	char *old_path;       /* where the earlier trace went, or NULL */
	char *successor_path; /* of the file that is to replace it */
	bool created;         /* false for a device or pipe that was already there */
};

/* The file is locked until it is closed; that is how others know it is being written. */
bool output_file_claim(struct output_file *file, const char *path, struct failure *failure);
/* Removes the new file and puts the earlier trace back. */
void output_file_undo(struct output_file *file);
/* Returns 0 or an errno value. */
int output_file_close(struct output_file *file);

/* A new, locked file beside it. -1 with errno on failure. */
int output_file_open_successor(const struct output_file *file);
/* Gives that file the trace's name; the caller closes the old descriptor. False with errno. */
bool output_file_replace(struct output_file *file, int successor);
void output_file_drop_successor(const struct output_file *file, int successor);

bool file_is_being_written(int fd);
bool file_is_still_named(int fd, const char *path);
