/*
 * Keeps memory from every kind of root. It prints its pid, and then answers each line of its input:
 * a number adds that many entries to server.cache, and "client" makes server.clients point to the
 * database as well.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry {
	struct entry *next, *previous;
	void *value;
};

struct list {
	struct entry *head, *tail;
};

struct database {
	void *table;
};

struct client {
	struct database *database;
};

static struct {
	long port;
	struct database *database;
	struct list cache;
	struct client *clients;
} server;

static void **by_id, **by_name;
static __thread void *scratch;
static __thread struct list pending;
static pthread_barrier_t barrier;

static void *make_value(size_t size)
{
	return calloc(1, size);
}

static void append(struct list *list, size_t size)
{
	struct entry *entry = malloc(sizeof *entry);

	*entry = (struct entry){ NULL, list->tail, make_value(size) };
	*(list->tail ? &list->tail->next : &list->head) = entry;
	list->tail = entry;
}

static void open_database(void)
{
	server.database = malloc(sizeof *server.database);
	server.database->table = make_value(50000);
}

static void index_users(void)
{
	by_id = malloc(10 * sizeof *by_id);
	by_name = malloc(10 * sizeof *by_name);
	for (int i = 0; i < 10; i++)
		by_id[i] = by_name[9 - i] = make_value(700);
}

static void remember(void)
{
	static void *slots[100];

	for (int i = 0; i < 100; i++)
		slots[i] = make_value(30);
}

static void fill_arena(void)
{
	void **arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	arena[3] = make_value(6000);
}

static void wait_with(const void *borrowed)
{
	pthread_barrier_wait(&barrier);
	while (borrowed)
		pause();
}

/* A handler has left a copy of the job's address on the signal stack, which is a global. */
static void *work(void *unused)
{
	static void *signal_stack[16384];
	void *volatile job = make_value(4000);

	signal_stack[0] = job;
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof signal_stack }, NULL);
	append(&pending, 2000);
	wait_with(job);
	return unused;
}

int main(void)
{
	char line[100];
	pthread_t worker;

	open_database();
	index_users();
	remember();
	fill_arena();
	scratch = make_value(5000);
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&worker, NULL, work, NULL);
	pthread_barrier_wait(&barrier);
	printf("%d\n", getpid());
	while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
		for (long count = strtol(line, NULL, 10); count > 0; count--)
			append(&server.cache, 100);
		if (strcmp(line, "client\n") == 0) {
			server.clients = malloc(sizeof *server.clients);
			server.clients->database = server.database;
		}
		puts("done");
	}
	return 0;
}
