#include "shared/session/session.h"

#include "shared/system/kernel.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	LONGEST_HOP = 1 << 30
};

/* mremap from a size of 0 maps the same memory again, and may map more of it. */
static long map_beyond(uintptr_t start, size_t distance, size_t size)
{
	long copy = kernel_call(SYS_mremap, start, 0, distance + size, MREMAP_MAYMOVE);

	if (copy < 0)
		return copy;
	kernel_call(SYS_munmap, copy, distance);
	return copy + (long)distance;
}

struct ring *session_map_ring(struct session *session, uint32_t index)
{
	size_t distance = SESSION_HEAD_BYTES + index * sizeof(struct ring);
	size_t hop = LONGEST_HOP;
	uintptr_t at = (uintptr_t)session;

	while (distance && hop >= SESSION_HEAD_BYTES) {
		size_t step = MIN(distance, hop);
		long next = map_beyond(at, step, sizeof(struct ring));

		if (next < 0) {
			hop /= 4;
			continue;
		}
		if (at != (uintptr_t)session)
			kernel_call(SYS_munmap, at, sizeof(struct ring));
		at = (uintptr_t)next;
		distance -= step;
	}
	if (distance && at != (uintptr_t)session)
		kernel_call(SYS_munmap, at, sizeof(struct ring));
	return distance ? NULL : (struct ring *)at;
}

void session_ring_doorbell(struct session *session)
{
	session->doorbell++;
	if (session->recorder_sleeps)
		kernel_wake(&session->doorbell);
}

uint64_t own_pid_namespace(void)
{
	struct stat info = { 0 };

	kernel_call(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &info);
	/* Linux numbers them from just below 0xF0000000. gVisor gives each process a low number. */
	return info.st_ino >= 0xE0000000 ? info.st_ino : 0;
}
