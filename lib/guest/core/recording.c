#include "guest/core/recording.h"

#include "guest/core/process.h"
#include "guest/scan/proc.h"
#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
	ANSWER_MILLISECONDS = 10000,
	POLL_MILLISECONDS = 10
};

struct recording recording;

/* A datagram socket is not told that its peer has died, but connecting again shows it. */
static bool await_answer(long socket, const struct sockaddr_un *recorder, unsigned length)
{
	for (int waited = 0; waited < ANSWER_MILLISECONDS; waited += POLL_MILLISECONDS) {
		struct pollfd ready = { (int)socket, POLLIN, 0 };
		struct timespec interval = { .tv_nsec = POLL_MILLISECONDS * 1000000L };

		if (kernel_call(SYS_ppoll, &ready, 1, &interval) == 1)
			return true;
		if (kernel_call(SYS_connect, socket, recorder, length) == -ECONNREFUSED)
			break;
	}
	return false;
}

static long receive_descriptor(long socket)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	char byte;
	struct iovec payload = { &byte, sizeof byte };
	struct msghdr message = { .msg_iov = &payload,
		                  .msg_iovlen = 1,
		                  .msg_control = control,
		                  .msg_controllen = sizeof control };
	int fd = -1;

	if (kernel_call(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC) >= 0 &&
	    message.msg_controllen)
		memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
	return fd;
}

static long ask_for_descriptor(const char *secret)
{
	struct sockaddr_un address;
	unsigned length = session_socket_address(secret, &address);
	long socket = kernel_call(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
	long fd = -1;

	if (socket < 0)
		return -1;
	/* Bound without a name, it gets one from the kernel, to which the recorder can answer. */
	if (kernel_call(SYS_bind, socket, &address, sizeof address.sun_family) == 0 &&
	    kernel_call(SYS_connect, socket, &address, length) == 0 &&
	    kernel_call(SYS_write, socket, secret, SESSION_SECRET_LENGTH) > 0 &&
	    await_answer(socket, &address, length))
		fd = receive_descriptor(socket);
	kernel_call(SYS_close, socket);
	return fd;
}

/* After the recorder has gone, its pid and descriptor may be anyone's: look before opening. */
static long open_descriptor(unsigned pid, unsigned descriptor)
{
	char path[64];
	struct stat info = { 0 };

	snprintf(path, sizeof path, "/proc/%u/fd/%u", pid, descriptor);
	if (kernel_call(SYS_newfstatat, AT_FDCWD, path, &info) < 0 ||
	    (size_t)info.st_size != SESSION_BYTES || !S_ISREG(info.st_mode))
		return -1;
	return kernel_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
}

static long map_descriptor(long fd)
{
	if (fd < 0)
		return -1;
	long address = kernel_call(SYS_mmap, 0, SESSION_HEAD_BYTES, PROT_READ | PROT_WRITE,
	                           MAP_SHARED, fd);

	kernel_call(SYS_close, fd);
	return address;
}

static long map_segment(unsigned id)
{
	long address = kernel_call(SYS_shmat, id);

	if (address >= 0)
		kernel_call(SYS_munmap, (size_t)address + SESSION_HEAD_BYTES,
		            SESSION_BYTES - SESSION_HEAD_BYTES);
	return address;
}

struct session *recording_map_session(const char *value)
{
	unsigned fields[3];

	if (strlen(value) >= SESSION_VALUE_SIZE)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		fields[i] = (unsigned)proc_number(&value, 10);
		if (*value++ != ':')
			return NULL;
	}
	if (strlen(value) != SESSION_SECRET_LENGTH)
		return NULL;
	long address = fields[1] ? map_descriptor(open_descriptor(fields[0], fields[1]))
	                         : map_segment(fields[2]);

	if (address < 0 && fields[1])
		address = map_descriptor(ask_for_descriptor(value));
	struct session *session = address < 0 ? NULL : (struct session *)address;

	if (session && (session->version != SESSION_VERSION ||
	                memcmp(session->secret, value, SESSION_SECRET_LENGTH) != 0)) {
		kernel_call(SYS_munmap, session, SESSION_HEAD_BYTES);
		return NULL;
	}
	return session;
}

bool recording_join(char *const environment[])
{
	const char *value = environment_find(environment, SESSION_VARIABLE);

	recording.session = value ? recording_map_session(value) : NULL;
	if (recording.session)
		memcpy(recording.session_value, value, strlen(value) + 1);
	return recording.session;
}

uint32_t recording_new_process(void)
{
	return recording.session ? ++recording.session->last_process : 0;
}

void recording_become(uint32_t number)
{
	uint64_t namespace = own_pid_namespace();

	process_take_pid();
	recording.process = number;
	/* Without /proc, go by the pid: a new namespace begins with process 1, and its children
	 * inherit this. */
	if (namespace && recording.session)
		recording.pid_is_foreign = namespace != recording.session->pid_namespace;
	else
		recording.pid_is_foreign |= process.pid == 1;
	if (namespace)
		recording.pid_namespace = namespace;
}

bool recording_is_first_process(void)
{
	const char *recorder = recording.session_value;

	return !recording.pid_is_foreign &&
	       (long)proc_number(&recorder, 10) == kernel_call(SYS_getppid);
}
