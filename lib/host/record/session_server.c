#include "host/record/session_server.h"

#include "host/record/decoder.h"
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

/*
 * Whether the processor's tick counter agrees between cores. The kernel takes it off this list when
 * it finds that it does not.
 */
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
	return mmap(NULL, SESSION_HEAD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
}

static void *map_segment(int *id)
{
	*id = shmget(IPC_PRIVATE, SESSION_BYTES, SHM_NORESERVE | S_IRUSR | S_IWUSR);
	char *memory = *id < 0 ? MAP_FAILED : shmat(*id, NULL, 0);
	int error = errno;

	/*
	 * The segment is removed once its last user detaches. Until then Linux lets others attach.
	 */
	shmctl(*id, IPC_RMID, NULL);
	if (memory != MAP_FAILED)
		munmap(memory + SESSION_HEAD_BYTES, SESSION_BYTES - SESSION_HEAD_BYTES);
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

bool session_server_open(struct session_server *server, const struct record_options *options,
                         struct failure *failure)
{
	struct rlimit file_size;
	int segment = 0;

	*server = (struct session_server){ .memory = -1, .socket = -1 };
	getrlimit(RLIMIT_FSIZE, &file_size);
	struct session *session = file_size.rlim_cur >= SESSION_BYTES
	                                  ? map_memory_file(&server->memory)
	                                  : map_segment(&segment);

	if (session == MAP_FAILED)
		return failure_set(failure, "cannot make shared memory: %s", strerror(errno));
	server->session = session;
	session->version = SESSION_VERSION;
	session->mode = options->mode;
	session->options = options->heap;
	session->holders = options->holders;
	session->checks_helpers = options->only.count;
	decoder_find(session->decoder_path);
	if (!getcwd(session->working_folder, sizeof session->working_folder))
		*session->working_folder = '\0';
	session->stamps_are_ticks = CPU_TICKS_ORDER_THREADS && ticks_are_trusted();
	session->pid_namespace = own_pid_namespace();
	hold_recorder_lock(session);
	make_secret(session->secret);
	if (server->memory >= 0)
		server->socket = open_socket(session->secret);
	snprintf(server->value, sizeof server->value, "%d:%d:%d:%s", getpid(),
	         server->memory < 0 ? 0 : server->memory, segment, session->secret);
	return runtime_path_find(session->runtime_path, failure);
}

void session_server_close(struct session_server *server)
{
	if (server->session) {
		server->session->closed = true;
		pthread_mutex_unlock(&server->session->recorder);
		munmap(server->session, sizeof *server->session);
	}
	if (server->memory >= 0)
		close(server->memory);
	if (server->socket >= 0)
		close(server->socket);
}

static void send_memory(const struct session_server *server, struct sockaddr_un *peer,
                        socklen_t length)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	/* gVisor delivers no message that is empty. */
	struct iovec payload = { "", 1 };
	struct msghdr message = { .msg_iov = &payload,
		                  .msg_iovlen = 1,
		                  .msg_name = peer,
		                  .msg_namelen = length,
		                  .msg_control = control,
		                  .msg_controllen = sizeof control };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &server->memory, sizeof(int));
	sendmsg(server->socket, &message, MSG_NOSIGNAL);
}

void session_server_answer(const struct session_server *server)
{
	char secret[SESSION_SECRET_LENGTH];
	struct sockaddr_un peer;
	socklen_t length = sizeof peer;
	const char *expected = strrchr(server->value, ':') + 1;

	if (recvfrom(server->socket, secret, sizeof secret, 0, (struct sockaddr *)&peer, &length) ==
	            sizeof secret &&
	    memcmp(secret, expected, sizeof secret) == 0)
		send_memory(server, &peer, length);
}

uint64_t session_server_stamp(const struct session_server *server)
{
	uint64_t stamp = session_stamp(server->session);

	cpu_load_fence();
	return stamp;
}

void session_server_sleep(const struct session_server *server, uint32_t doorbell, long microseconds)
{
	server->session->recorder_sleeps = true;
	kernel_wait(&server->session->doorbell, doorbell, microseconds);
	server->session->recorder_sleeps = false;
}
