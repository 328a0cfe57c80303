/* Code that is rewritten, replaced or looked at while the program runs. */
#include "excess.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum {
	PAGE = 64 << 10,
	FUNCTION_BYTES = 8,
	ROUNDS = 40,
	HOT_CALLS = 10000, /* enough for the checks to take their quickest way to a function */
	READ_WRITE = PROT_READ | PROT_WRITE,
	READ_RUN = PROT_READ | PROT_EXEC
};

#ifdef __x86_64__
/*  mov eax, VALUE;  ret  */
#define FUNCTION(value)                                                                            \
	{                                                                                          \
		0xB8, value, 0, 0, 0, 0xC3                                                         \
	}
#else
/*  mov w0, #VALUE;  ret  */
#define FUNCTION(value)                                                                            \
	{                                                                                          \
		(value) << 5, (value) >> 3, 0x80, 0x52, 0xC0, 0x03, 0x5F, 0xD6                     \
	}
#endif

static void *write_code(void *at, const void *code)
{
	memcpy(at, code, FUNCTION_BYTES);
	__builtin___clear_cache(at, (char *)at + FUNCTION_BYTES);
	return at;
}

static void *write_function(void *at, int value)
{
	return write_code(at, (unsigned char[FUNCTION_BYTES])FUNCTION(value));
}

static int call(void *code)
{
	return ((int (*)(void))code)();
}

static void *map(int protection)
{
	return mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

STEP(writable_and_executable)
{
	void *code = map(READ_WRITE | PROT_EXEC);

	for (int i = 0; i < ROUNDS; i++)
		CHECK(call(write_function(code, i)) == i);
	READ_AT_EDGE(); /* finds overflow */
}

STEP(writable_or_executable)
{
	void *code = map(PROT_NONE);

	for (int i = 0; i < ROUNDS; i++) {
		mprotect(code, PAGE, READ_WRITE);
		write_function(code, i);
		mprotect(code, PAGE, READ_RUN);
		CHECK(call(code) == i);
	}
}

static volatile sig_atomic_t signal_count, signal_value;

static void note_signal(int number, siginfo_t *info, void *context)
{
	signal_count++;
	signal_value = info->si_code == SI_TIMER ? info->si_value.sival_int : -1;
}

/* Most of these signals come while code is being copied. Either would be fatal a second time. */
STEP(signals_meet_new_code)
{
	static const int numbers[] = { SIGPWR, SIGUSR1 };
	const struct sigaction once = { .sa_sigaction = note_signal,
		                        .sa_flags = SA_SIGINFO | SA_RESETHAND };
	void *code = map(READ_WRITE | PROT_EXEC);
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	for (int round = 0; round < 10 * ROUNDS; round++) {
		struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
			                  .sigev_signo = numbers[round % 2],
			                  .sigev_value.sival_int = round };
		struct itimerspec soon = { .it_value.tv_nsec = 20000 + 100 * round };
		int timer;

		sigaction(event.sigev_signo, &once, NULL);
		CHECK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0);
		CHECK(syscall(SYS_timer_settime, timer, 0, &soon, NULL) == 0);
		for (int i = 0; signal_count == round; i = (i + 1) % ROUNDS)
			CHECK(call(write_function(code, i)) == i);
		CHECK(signal_count == round + 1 && signal_value == round);
		syscall(SYS_timer_delete, timer);
	}
	sigprocmask(SIG_SETMASK, NULL, &mask);
	CHECK(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1) &&
	      !sigismember(&mask, SIGINT));
	READ_AT_EDGE(); /* finds overflow */
}

STEP(mapped_twice)
{
	int fd = memfd_create("code", 0);

	CHECK(ftruncate(fd, PAGE) == 0);
	void *to_write = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
	void *to_run = mmap(NULL, PAGE, READ_RUN, MAP_SHARED, fd, 0);

	for (int i = 0; i < ROUNDS; i++) {
		write_function(to_write, i);
		__builtin___clear_cache(to_run, (char *)to_run + FUNCTION_BYTES);
		CHECK(call(to_run) == i);
	}
}

#ifdef __x86_64__
STEP(rewrites_next_instruction)
{
	/*  mov [rip + 1], edi;  mov eax, 0;  ret  */
	static const char patcher[] = "\x89\x3D\x01\0\0\0\xB8\0\0\0\0\xC3";
	int (*code)(int) = memcpy(map(READ_WRITE | PROT_EXEC), patcher, sizeof patcher);

	for (int i = 0; i < ROUNDS; i++)
		CHECK(code(i) == i);
}
#endif

__attribute__((noipa, aligned(PAGE))) static int mocked(void)
{
	READ_AT_EDGE(); /* finds overflow */
	return -1;
}

static void patch_by_mprotect(const void *bytes)
{
	CHECK(mprotect(mocked, FUNCTION_BYTES, READ_WRITE | PROT_EXEC) == 0);
	write_code(mocked, bytes);
	CHECK(mprotect(mocked, FUNCTION_BYTES, READ_RUN) == 0);
}

static void patch_by_proc(const void *bytes)
{
	int fd = open("/proc/self/mem", O_RDWR);

	CHECK(pwrite(fd, bytes, FUNCTION_BYTES, (off_t)mocked) == FUNCTION_BYTES);
	close(fd);
}

static void patch_by_mapping(const void *bytes)
{
	int fd = memfd_create("code", 0);
	int size = getpagesize();

	CHECK(write(fd, mocked, size) == size && pwrite(fd, bytes, FUNCTION_BYTES, 0) > 0);
	CHECK(mmap(mocked, size, READ_RUN, MAP_PRIVATE | MAP_FIXED, fd, 0) == mocked);
	close(fd);
}

static void mock(void (*patch)(const void *))
{
	char original[FUNCTION_BYTES];
	char stand_in[FUNCTION_BYTES];

	memcpy(original, mocked, sizeof original);
	for (int i = 0; i < 3; i++) {
		CHECK(mocked() == -1);
		patch(write_function(stand_in, i));
		CHECK(mocked() == i);
		patch(original);
	}
}

STEP(mocks_by_mprotect)
{
	mock(patch_by_mprotect);
}

STEP(mocks_by_mapping)
{
	mock(patch_by_mapping);
}

STEP(another_library_at_same_address)
{
	for (int i = 0; i < 6; i++) {
		void *library = dlopen(i % 2 ? "./gives_1.so" : "./gives_0.so", RTLD_NOW);
		void *give = dlsym(library, "give");

		for (int calls = 0; calls < HOT_CALLS; calls++)
			CHECK(call(give) == i % 2);
		dlclose(library);
	}
	READ_AT_EDGE(); /* finds overflow */
}

static size_t executable_kilobytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[5000];
	size_t bytes = 0;

	while (fgets(line, sizeof line, maps)) {
		char *end;
		unsigned long start = strtoul(line, &end, 16);

		if (strstr(line, " rwx"))
			bytes += strtoul(end + 1, NULL, 16) - start;
	}
	fclose(maps);
	return bytes / 1024;
}

STEP(opening_a_library_again_takes_no_room)
{
	dlopen("./gives_0.so", RTLD_NOW);
	size_t before = executable_kilobytes();

	for (int i = 0; i < 200; i++)
		CHECK(dlopen("./gives_0.so", RTLD_NOW));
	CHECK(executable_kilobytes() <= before + 10240);
	READ_AT_EDGE(); /* finds overflow */
}

STEP(sums_own_code)
{
	extern const unsigned char etext[];
	unsigned sum = 0;

	for (const unsigned char *at = (void *)write_code; at < etext; at++)
		sum = sum * 31 + *at;
	printf("%x\n", sum);
}

static int print_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	if (!strstr(module->dlpi_name, "libheaptrace-preload"))
		puts(module->dlpi_name);
	return 0;
}

STEP(lists_modules)
{
	dl_iterate_phdr(print_module, NULL);
	CHECK(!dlsym(RTLD_DEFAULT, "ZydisDecoderInit"));
}

STEP(mocks_by_proc)
{
	mock(patch_by_proc);
	READ_AT_EDGE(); /* finds overflow */
}
