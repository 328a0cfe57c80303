#include "host/trace/output_file.h"

#include "host/trace/format.h"
#include "host/util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum claim {
	CLAIMED,
	REFUSED,
	TRY_AGAIN
};

/* A POSIX lock would be lost when this process closes the file anywhere else. */
static bool lock(int fd)
{
	struct flock whole = { .l_type = F_WRLCK };

	/* A file system without locks must not keep us from recording. */
	return fcntl(fd, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool file_is_being_written(int fd)
{
	struct flock whole = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

static bool holds_trace_or_nothing(int fd)
{
	char start[sizeof(struct file_header)];
	ssize_t size = pread(fd, start, sizeof start, 0);

	return size == 0 || (size > 0 && trace_recognise(start, (size_t)size));
}

bool file_is_still_named(int fd, const char *path)
{
	struct stat opened;
	struct stat named;

	return fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
	       opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

static bool refuse(const char *path, const char *reason, struct failure *failure)
{
	return failure_set(failure, "cannot write %s: %s", path, reason);
}

static bool may_replace(int fd, const char *path, struct failure *failure)
{
	if (!lock(fd))
		return refuse(path, "another recorder is writing it (name another file with -o)",
		              failure);
	return holds_trace_or_nothing(fd) ||
	       refuse(path, "it exists and is not a trace (move it, or name another file with -o)",
	              failure);
}

static bool keep_as_old(struct output_file *file, struct failure *failure)
{
	char *old_path = concat(file->path, ".old", NULL);
	int fd = open(old_path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	bool kept = fd >= 0 ? may_replace(fd, old_path, failure)
	                    : errno == ENOENT || refuse(old_path, strerror(errno), failure);

	if (kept && rename(file->path, old_path) != 0)
		kept = refuse(old_path, strerror(errno), failure);
	if (fd >= 0)
		close(fd);
	free(file->old_path);
	file->old_path = old_path;
	return kept;
}

static enum claim claim_opened(struct output_file *file, struct failure *failure)
{
	if (!may_replace(file->fd, file->path, failure))
		return REFUSED;
	if (!file_is_still_named(file->fd, file->path))
		return TRY_AGAIN;
	if (lseek(file->fd, 0, SEEK_END) > 0)
		return keep_as_old(file, failure) ? TRY_AGAIN : REFUSED;
	(void)fchmod(file->fd, S_IRUSR | S_IWUSR);
	file->created = true;
	return CLAIMED;
}

static enum claim try_to_claim(struct output_file *file, struct failure *failure)
{
	struct stat info;
	bool special = stat(file->path, &info) == 0 && !S_ISREG(info.st_mode);

	file->fd = open(file->path, O_CLOEXEC | (special ? O_WRONLY : O_RDWR | O_CREAT),
	                S_IRUSR | S_IWUSR);
	if (file->fd < 0) {
		refuse(file->path, strerror(errno), failure);
		return REFUSED;
	}
	enum claim claim = special ? CLAIMED : claim_opened(file, failure);

	if (claim != CLAIMED)
		close(file->fd);
	return claim;
}

bool output_file_claim(struct output_file *file, const char *path, struct failure *failure)
{
	struct stat info;
	enum claim claim;
	/* A link stays a link: the trace and its old copy go where it points. */
	bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode);

	*file = (struct output_file){ .path = is_link ? lrealpath(path) : xstrdup(path) };
	do
		claim = try_to_claim(file, failure);
	while (claim == TRY_AGAIN);
	if (claim == REFUSED) {
		free(file->path);
		free(file->old_path);
		return false;
	}
	file->successor_path = concat(file->path, ".folding", NULL);
	return true;
}

int output_file_open_successor(const struct output_file *file)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	int fd = open(file->successor_path, flags);

	/* A recorder that was killed may have left one. */
	if (fd >= 0 && lock(fd) && holds_trace_or_nothing(fd))
		unlink(file->successor_path);
	if (fd >= 0)
		close(fd);
	fd = open(file->successor_path, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
	if (fd >= 0)
		lock(fd);
	return fd;
}

bool output_file_replace(struct output_file *file, int successor)
{
	struct stat info;

	/* If the user has moved the trace, its old name may be another file's by now. */
	errno = ENOENT;
	if (!file_is_still_named(file->fd, file->path) || fstat(file->fd, &info) != 0)
		return false;
	(void)fchmod(successor, info.st_mode & ACCESSPERMS);
	if (rename(file->successor_path, file->path) != 0)
		return false;
	file->fd = successor;
	return true;
}

void output_file_drop_successor(const struct output_file *file, int successor)
{
	unlink(file->successor_path);
	close(successor);
}

void output_file_undo(struct output_file *file)
{
	if (file->old_path)
		(void)rename(file->old_path, file->path);
	else if (file->created)
		unlink(file->path);
}

int output_file_close(struct output_file *file)
{
	free(file->path);
	free(file->old_path);
	free(file->successor_path);
	return close(file->fd) == 0 ? 0 : errno;
}
