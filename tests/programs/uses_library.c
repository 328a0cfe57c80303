/* The library's API from C. Each situation checks its own answers. */
#include "situation.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <time.h>

#define HEAPTRACE_MAP_ALLOC
#include <heaptrace/heaptrace.h>

static void *kept;

static void overflows(void)
{
	char *row = malloc(40); /* allocated */

	memset(row, 'x', 43);
	free(row); /* noticed */
}

static void frees_twice(void)
{
	char *row = (malloc)(40);

	(free)(row);
	(free)(row);
}

static void overflows_a_kept_block(void)
{
	kept = malloc(5);
	((char *)kept)[5] = 0;
	printf("so far\n");
}

static void overflows_then_allocates(void)
{
	overflows_a_kept_block();
	fflush(stdout);
	for (int i = 0; i < 20; i++)
		(free)((malloc)(1));
	_exit(0);
}

static void reads_after_free(void)
{
	volatile char *row = malloc(8);

	free((char *)row);
	CHECK(*row == (char)0xDD);
}

static void leaks(void)
{
	kept = strdup("lost"); /* leaked */
	kept = NULL;
}

static void allocates_five(void)
{
	for (int i = 0; i < 5; i++)
		free(malloc(100 + i));
}

struct sizes {
	size_t seen[16], count;
};

static int note_size(const struct heaptrace_block *block, void *context)
{
	struct sizes *sizes = context;

	if (block->type != HEAPTRACE_BLOCK_CRT && sizes->count < 16)
		sizes->seen[sizes->count++] = block->size;
	return 0;
}

static void asks_about_blocks(void)
{
	struct heaptrace_state before;
	struct heaptrace_state after;
	struct heaptrace_state change;
	struct heaptrace_block block;
	struct sizes sizes = { 0 };

	CHECK(heaptrace_checkpoint(&before) == 0);
	char *big = calloc(3, 1000);
	int line = __LINE__ - 1;
	char *client = heaptrace_malloc(7, HEAPTRACE_CLIENT_TYPE(9), NULL, 0);

	client = realloc(client, 20);
	CHECK(heaptrace_find(big + 2999, &block) == 0 && block.address == big &&
	      block.line == line);
	CHECK(strcmp(block.file, __FILE__) == 0 && block.request == before.request + 1);
	CHECK(heaptrace_find(client, &block) == 0 && block.type == HEAPTRACE_BLOCK_CLIENT &&
	      block.subtype == 9);
	CHECK(heaptrace_checkpoint(&after) == 0 &&
	      heaptrace_difference(&change, &before, &after) == 1);
	CHECK(change.bytes[HEAPTRACE_BLOCK_NORMAL] == 3000 &&
	      change.blocks[HEAPTRACE_BLOCK_CLIENT] == 1);
	CHECK(heaptrace_walk(&before, note_size, &sizes) == 2 && sizes.seen[0] == 3000 &&
	      sizes.seen[1] == 20);
	free(big);
	free(client);
	CHECK(heaptrace_checkpoint(&after) == 0 &&
	      heaptrace_difference(NULL, &before, &after) == 0);
}

static void misuses(void)
{
	struct heaptrace_block block;
	char *freed = malloc(1);

	free(freed);
	CHECK(heaptrace_find(&block, &block) == -1 && errno == EINVAL);
	CHECK(heaptrace_find(freed, &block) == -1 && heaptrace_find((void *)-1, &block) == -1);
	CHECK(heaptrace_ignore(NULL) == -1 && heaptrace_set_type(freed, 99) == -1);
	CHECK(heaptrace_checkpoint(NULL) == -1 && heaptrace_difference(NULL, NULL, NULL) == -1);
	CHECK(!heaptrace_malloc(1, HEAPTRACE_BLOCK_FREE, NULL, 0) && errno == EINVAL);
	CHECK(!calloc((size_t)-1, 2) && errno == ENOMEM && !strdup(NULL));
	CHECK(heaptrace_pool_alloc(NULL, NULL, 1) == -1 &&
	      heaptrace_pool_alloc(NULL, &block, (size_t)-1) == -1);
}

static void checks_now(void)
{
	CHECK(heaptrace_check() == 0);
	overflows_a_kept_block();
	CHECK(heaptrace_check() == 1 && heaptrace_check() == 1);
}

static void scans_now(void)
{
	struct heaptrace_state before;
	struct sizes sizes = { 0 };

	kept = malloc(11);
	CHECK(heaptrace_leaks(NULL, NULL, NULL) == 0);
	leak();
	CHECK(heaptrace_leaks(NULL, note_size, &sizes) == 1 && sizes.seen[0] == 40);
	CHECK(heaptrace_checkpoint(&before) == 0 && heaptrace_ignore(malloc(12)) == 0);
	scrub();
	CHECK(heaptrace_leaks(&before, NULL, NULL) == 0);
}

static int refuse_13(enum heaptrace_operation operation, const struct heaptrace_block *block,
                     void *calls)
{
	free(malloc(1));
	((int *)calls)[operation]++;
	return block->size != 13;
}

static void hooks(void)
{
	int calls[4] = { 0 };

	CHECK(heaptrace_set_hook(refuse_13, calls) == 0);
	char *text = (strdup)("a");

	CHECK(!(malloc)(13) && errno == ENOMEM && !(realloc)(text, 13) && *text == 'a');
	(free)(text);
	CHECK(heaptrace_set_hook(NULL, NULL) == 0);
	free(malloc(13));
	CHECK(calls[HEAPTRACE_ALLOCATE] == 2 && calls[HEAPTRACE_REALLOCATE] == 1 &&
	      calls[HEAPTRACE_FREE] == 1);
}

static void *idle(void *argument)
{
	return argument;
}

static void tells_libcs_blocks_from_its_own(void)
{
	struct sizes sizes = { 0 };
	time_t now = time(NULL);
	pthread_t thread;
	char *text = (strdup)("a b");

	printf("%s %f %s", strtok(text, " "), 1.5, ctime(&now));
	setenv("NAME", strerror(9999), 1);
	/* Without its cache of character sets, libc builds a tree of their names. */
	setenv("GCONV_PATH", ".", 1);
	setlocale(LC_ALL, "C.UTF-8");
	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0 && pthread_join(thread, NULL) == 0);
	CHECK(heaptrace_walk(NULL, note_size, &sizes) > 1);
	if (sizes.count != 1)
		heaptrace_walk(NULL, NULL, NULL);
	CHECK(sizes.count == 1 && sizes.seen[0] == sizeof "a b");
	free(text);
}

static _Atomic int stopping;

static void *churn(void *argument)
{
	void *blocks[512] = { 0 };

	for (unsigned i = 0; !stopping; i++) {
		void **block = &blocks[i * 7 % 512];

		*block = (realloc)(*block, i % 4099 ? i / 4096 * 48 % 900 + 1 : 40000 + i % 999);
	}
	for (int i = 0; i < 512; i++)
		(free)(blocks[i]);
	return argument;
}

static void examines_while_threads_run(void)
{
	struct heaptrace_state state;
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	for (int i = 0; i < 300; i++)
		CHECK(heaptrace_check() == 0 && heaptrace_checkpoint(&state) == 0);
	CHECK(heaptrace_leaks(NULL, NULL, NULL) == 0);
	stopping = 1;
	for (int i = 0; i < 2; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *allocate_on_cue(void *barrier)
{
	free(malloc(1));
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return malloc(77);
}

static void checkpoint_covers_other_threads(void)
{
	struct heaptrace_state before;
	struct sizes sizes = { 0 };
	pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	CHECK(pthread_create(&thread, NULL, allocate_on_cue, &barrier) == 0);
	pthread_barrier_wait(&barrier);
	CHECK(heaptrace_checkpoint(&before) == 0);
	char *own = (malloc)(66);

	pthread_barrier_wait(&barrier);
	CHECK(pthread_join(thread, &kept) == 0);
	CHECK(heaptrace_walk(&before, note_size, &sizes) == 2 &&
	      sizes.seen[0] + sizes.seen[1] == 66 + 77);
	free(own);
}

static char *arena;
static void *held_piece;

/* The lost piece holds the only pointer to a block, which the arena must not keep alive. */
__attribute__((noinline)) static void cut_pieces(void)
{
	CHECK(heaptrace_pool_alloc(&arena, held_piece = arena + 64, 16) == 0);
	CHECK(heaptrace_pool_alloc(&arena, arena + 128, 24) == 0);
	CHECK(heaptrace_pool_alloc(&arena, arena + 128, 24) == -1 && errno == EEXIST);
	CHECK(heaptrace_pool_alloc(&arena, arena + 256, 8) == 0 &&
	      heaptrace_pool_free(&arena, arena + 256) == 0);
	*(void **)held_piece = malloc(5);
	*(void **)(arena + 128) = malloc(6);
}

static void loses_a_piece_in(char *memory)
{
	struct sizes sizes = { 0 };

	arena = memory;
	cut_pieces();
	scrub();
	CHECK(heaptrace_leaks(NULL, note_size, &sizes) == 2 && sizes.seen[0] == 24 &&
	      sizes.seen[1] == 6);
}

static void loses_a_piece_of_a_block(void)
{
	loses_a_piece_in(calloc(1, 1024));
}

static void loses_a_piece_of_an_array(void)
{
	static _Alignas(16) char memory[1024];

	loses_a_piece_in(memory);
}

static void drops_pools_whole(void)
{
	struct heaptrace_state before;

	arena = malloc(80000);
	heaptrace_checkpoint(&before);
	for (int i = 0; i < 10000; i++)
		CHECK(heaptrace_pool_alloc(arena + i % 2, arena + 8 * i, 8) == 0);
	CHECK(heaptrace_pool_clear(arena) == 0 &&
	      heaptrace_walk(&before, note_size, &(struct sizes){ 0 }) == 5000);
	free(arena);
	CHECK(heaptrace_walk(&before, NULL, NULL) == 0);
}

static void frees_a_piece_twice(void)
{
	heaptrace_pool_alloc(NULL, &kept, sizeof kept);
	heaptrace_pool_free(NULL, &kept);
	heaptrace_pool_free(NULL, &kept);
}

static void say_goodbye(void)
{
	puts("handler");
}

__attribute__((destructor)) static void say_last_word(void)
{
	if (kept == &kept)
		puts("destructor");
}

static void ends_as_usual(void)
{
	CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL && sysv_signal(SIGUSR1, SIG_IGN) == SIG_DFL);
	kept = &kept;
	atexit(say_goodbye);
	exit(7);
}

static void starts_others(void)
{
	pid_t child = fork();

	if (child == 0) {
		leak();
		_exit(0);
	}
	await_success(child);
	CHECK(posix_spawnp(&child, "true", NULL, NULL, arguments, environ) == 0);
	await_success(child);
	CHECK(system("exit 0") == 0);
	execle(arguments[0], arguments[0], "leaks", NULL, (char *[]){ NULL });
}

SITUATIONS(SITUATION(overflows), SITUATION(frees_twice), SITUATION(overflows_a_kept_block),
           SITUATION(overflows_then_allocates), SITUATION(reads_after_free), SITUATION(leaks),
           SITUATION(allocates_five), SITUATION(asks_about_blocks), SITUATION(misuses),
           SITUATION(checks_now), SITUATION(scans_now), SITUATION(hooks),
           SITUATION(tells_libcs_blocks_from_its_own), SITUATION(examines_while_threads_run),
           SITUATION(checkpoint_covers_other_threads), SITUATION(loses_a_piece_of_a_block),
           SITUATION(loses_a_piece_of_an_array), SITUATION(drops_pools_whole),
           SITUATION(frees_a_piece_twice), SITUATION(ends_as_usual), SITUATION(starts_others))
