#include "host/record/session_server.h"

#include "host/record/runtime_path.h"
#include "host/record/snapshot_protocol.h"
#include "host/util/memory.h"
#include "shared/system/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The kernel takes the clock off this list when it finds that the cores disagree. */
static bool ticks_are_trusted(void)
{
	char sources[256] = "";
	FILE *file =
		fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");

	if (!file)
		return false;
	bool listed = fgets(sources, sizeof sources, file) && strstr(sources, CPU_CLOCK_SOURCE " ");

	fclose(file);
	return listed;
}

static void *map_memory_file(int *fd)
{
	char name[64];

	snprintf(name, sizeof name, SESSION_MEMORY_PREFIX "%d", getpid());
	*fd = memfd_create(name, MFD_CLOEXEC);
	if (*fd < 0 || ftruncate(*fd, SESSION_BYTES) != 0)
		return MAP_FAILED;
	return mmap(NULL, sizeof(struct session), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
}

static void *map_segment(int *id)
{
	*id = shmget(IPC_PRIVATE, SESSION_BYTES, SHM_NORESERVE | S_IRUSR | S_IWUSR);
	char *memory = *id < 0 ? MAP_FAILED : shmat(*id, NULL, 0);
	int error = errno;

	/* It goes with its last user; until then Linux still lets others attach. */
	shmctl(*id, IPC_RMID, NULL);
	if (memory != MAP_FAILED)
		munmap(memory + sizeof(struct session), SESSION_BYTES - sizeof(struct session));
	errno = error;
	return memory;
}

static void make_secret(char secret[SESSION_SECRET_LENGTH + 1])
{
	uint8_t bytes[SESSION_SECRET_LENGTH / 2] = { 0 };

	getentropy(bytes, sizeof bytes);
	for (size_t i = 0; i < sizeof bytes; i++)
		sprintf(secret + 2 * i, "%02x", bytes[i]);
}

static int open_socket(const char *secret)
{
	struct sockaddr_un address;
	unsigned length = session_socket_address(secret, &address);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) == 0)
		return fd;
	close(fd);
	return -1;
}

static void hold_recorder_lock(struct session *session)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&session->recorder, &attributes);
	pthread_mutex_lock(&session->recorder);
}

bool host_open(struct session_host *host, const struct record_options *options,
               struct failure *failure)
{
	struct rlimit file_size;
	int segment = 0;

	*host = (struct session_host){ .memory = -1, .socket = -1 };
	getrlimit(RLIMIT_FSIZE, &file_size);
	struct session *session = file_size.rlim_cur >= SESSION_BYTES
	                                  ? map_memory_file(&host->memory)
	                                  : map_segment(&segment);

	if (session == MAP_FAILED)
		return failure_set(failure, "cannot make shared memory: %s", strerror(errno));
	host->session = session;
	session->version = SESSION_VERSION;
	session->mode = options->mode;
	session->options = options->heap;
	session->stamps_are_ticks = ticks_are_trusted();
	session->pid_namespace = own_pid_namespace();
	hold_recorder_lock(session);
	make_secret(session->secret);
	if (host->memory >= 0)
		host->socket = open_socket(session->secret);
	snprintf(host->value, sizeof host->value, "%d:%d:%d:%s", getpid(),
	         host->memory < 0 ? 0 : host->memory, segment, session->secret);
	return runtime_path_find(session->runtime_path, failure);
}

void host_close(struct session_host *host)
{
	if (host->session) {
		host->session->closed = true;
		pthread_mutex_unlock(&host->session->recorder);
		munmap(host->session, sizeof *host->session);
	}
	if (host->memory >= 0)
		close(host->memory);
	if (host->socket >= 0)
		close(host->socket);
}

static void send_memory(const struct session_host *host, struct sockaddr_un *peer, socklen_t length)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_name = peer,
		                  .msg_namelen = length,
		                  .msg_control = control,
		                  .msg_controllen = sizeof control };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &host->memory, sizeof(int));
	sendmsg(host->socket, &message, MSG_NOSIGNAL);
}

void host_answer_requests(const struct session_host *host)
{
	char secret[SESSION_SECRET_LENGTH];
	struct sockaddr_un peer;
	socklen_t length = sizeof peer;
	const char *expected = strrchr(host->value, ':') + 1;

	if (recvfrom(host->socket, secret, sizeof secret, 0, (struct sockaddr *)&peer, &length) ==
	            sizeof secret &&
	    memcmp(secret, expected, sizeof secret) == 0)
		send_memory(host, &peer, length);
}

uint64_t host_stamp(const struct session_host *host)
{
	uint64_t stamp = session_stamp(host->session);

	cpu_load_fence();
	return stamp;
}

void host_sleep(const struct session_host *host, uint32_t rings, long microseconds)
{
	host->session->recorder_sleeps = true;
	kernel_wait(&host->session->doorbell, rings, microseconds);
	host->session->recorder_sleeps = false;
}
