/*
 * GoogleTest, Catch2 and doctest need print nothing for a test, so its name is read from their
 * objects. Layouts differ by release, so every read is checked, and an unknown one gives no name.
 * Those reads may stray, and so run outside the copied code, where they would be reported.
 */
#include "guest/access/access.h"
#include "guest/core/process.h"
#include "guest/hooks/frameworks/framework.h"
#include "guest/loader/dynamic.h"
#include "shared/system/glibc.h"
#include "shared/system/kernel.h"

#include <pthread.h>
#include <string.h>
#include <sys/time.h>

#define SYSTEM_CLOCK_NOW "_ZNSt6chrono3_V212system_clock3nowEv"
#define STEADY_CLOCK_NOW "_ZNSt6chrono3_V212steady_clock3nowEv"
#define CXX_PERSONALITY "__gxx_personality_v0"

/* Before glibc 2.34 it is libpthread's, which GoogleTest brings along. */
#pragma weak pthread_mutex_trylock

enum {
	STD_STRING_WORDS = 4, /* libstdc++'s begins with the text's address and length */
	MEMBERS_SEARCHED = 10,
	DOCTEST_CURRENT_TEST_WORD = 4, /* of ContextOptions */
	DOCTEST_LINE_WORD = 3,         /* of TestCaseData */
	DOCTEST_NAME_WORD = 4,
	DOCTEST_LAST_LINE = 1 << 24
};

/* 0 if it cannot be read. */
static uintptr_t word_at(uintptr_t object, size_t index)
{
	const uintptr_t *word = (const uintptr_t *)object + index;

	return object >= PAGE_BYTES && object % sizeof *word == 0 &&
	                       kernel_can_read(word, sizeof *word)
	               ? *word
	               : 0;
}

/* Appends to a name of at most MAX_TEST_NAME bytes. Returns how many it took. */
static size_t append_text(char *name, uintptr_t address)
{
	char *end = name + strlen(name);
	size_t count = 0;

	for (const char *at = (const char *)address; at && end + count < name + MAX_TEST_NAME;
	     at++) {
		if (((!count || (uintptr_t)at % PAGE_BYTES == 0) && !kernel_can_read(at, 1)) ||
		    !*at)
			break;
		end[count++] = *at;
	}
	end[count] = '\0';
	return count;
}

/* False, with the name as it was, if no std::string lies there. */
static bool append_string(char *name, uintptr_t string)
{
	size_t before = strlen(name);
	size_t length = word_at(string, 1);

	if (length && length <= MAX_TEST_NAME && append_text(name, word_at(string, 0)) == length)
		return true;
	name[before] = '\0';
	return false;
}

static void *googletest_symbols[MAX_FRAMEWORK_SYMBOLS];

/* A TestInfo begins with the names of its suite and of itself. */
static void googletest_log(uintptr_t info)
{
	char name[MAX_TEST_NAME + 1] = "";

	access_leave();
	if (!append_string(name, info) || !append_text(name, (uintptr_t) ".") ||
	    !append_string(name, info + STD_STRING_WORDS * sizeof info))
		*name = '\0';
	access_enter();
	suite_log_test(FRAMEWORK_GOOGLETEST, name);
}

/* It reads a clock as each test and suite begins and ends. */
static void googletest_look(void)
{
	static uintptr_t last;
	struct unit_test {
		void *virtual_table;
		pthread_mutex_t mutex;
	} * (*get_instance)(void) = googletest_symbols[0];
	uintptr_t (*current_test_info)(struct unit_test *) = googletest_symbols[1];

	if (!pthread_mutex_trylock || glibc_thread_id() != process.pid)
		return;
	struct unit_test *unit = get_instance();

	/* A listener runs with the mutex held, and a late destructor after it is destroyed. */
	if (pthread_mutex_trylock(&unit->mutex) != 0)
		return;
	pthread_mutex_unlock(&unit->mutex);
	uintptr_t info = current_test_info(unit);

	if (info != last)
		googletest_log(last = info);
}

static int64_t googletest_now(int64_t (*_Atomic *now)(void), const char *name)
{
	googletest_look();
	if (!*now)
		*now = dynamic_find_anywhere(name);
	return (*now)();
}

static int64_t googletest_system_now(void)
{
	static int64_t (*_Atomic now)(void);

	return googletest_now(&now, SYSTEM_CLOCK_NOW);
}

static int64_t googletest_steady_now(void)
{
	static int64_t (*_Atomic now)(void);

	return googletest_now(&now, STEADY_CLOCK_NOW);
}

static int googletest_gettimeofday(struct timeval *time, void *zone)
{
	googletest_look();
	return gettimeofday(time, zone);
}

const struct framework googletest_framework = {
	.imports = { "regfree", CXX_PERSONALITY },
	.symbols = { "_ZN7testing8UnitTest11GetInstanceEv",
	             "_ZNK7testing8UnitTest17current_test_infoEv" },
	.required = 2,
	.addresses = googletest_symbols,
	.rebindings = (const struct rebinding[]){ { SYSTEM_CLOCK_NOW, googletest_system_now },
	                                          { STEADY_CLOCK_NOW, googletest_steady_now },
	                                          { "gettimeofday", googletest_gettimeofday },
	                                          { 0 } },
};

static void *catch2_symbols[MAX_FRAMEWORK_SYMBOLS], *doctest_symbols[MAX_FRAMEWORK_SYMBOLS];

/* The object with that virtual table to which one of `holder`'s first members points, or 0. */
static uintptr_t member_of_class(uintptr_t holder, uintptr_t virtual_table)
{
	for (size_t i = 0; i < MEMBERS_SEARCHED; i++)
		if (word_at(word_at(holder, i), 0) == virtual_table)
			return word_at(holder, i);
	return 0;
}

/* The context points to the RunContext, and that to the test: in release 3, through a handle. */
static void catch2_name(char *name)
{
	uintptr_t virtual_table = (uintptr_t)catch2_symbols[0] + 2 * sizeof(void *);
	uintptr_t variable = (uintptr_t)(catch2_symbols[1] ? catch2_symbols[1] : catch2_symbols[2]);
	/* The variable points to the context, or in later releases is it. */
	uintptr_t run = member_of_class(word_at(variable, 0), virtual_table);

	if (!run)
		run = member_of_class(variable, virtual_table);
	for (size_t i = 1; run && i < MEMBERS_SEARCHED; i++)
		if (append_string(name, word_at(run, i)) ||
		    append_string(name, word_at(word_at(run, i), 0)))
			return;
}

static void doctest_name(char *name)
{
	uintptr_t test =
		word_at(word_at((uintptr_t)doctest_symbols[0], 0), DOCTEST_CURRENT_TEST_WORD);
	uint32_t line = (uint32_t)word_at(test, DOCTEST_LINE_WORD);

	if (line && line < DOCTEST_LAST_LINE)
		append_text(name, word_at(test, DOCTEST_NAME_WORD));
}

/* Both set a signal stack for each test, saving the old one, and put that back after it. */
static int switch_signal_stack(enum test_framework framework, void (*get_name)(char *),
                               const stack_t *stack, stack_t *old)
{
	char name[MAX_TEST_NAME + 1] = "";

	if (stack && glibc_thread_id() == process.pid) {
		access_leave();
		if (old)
			get_name(name);
		access_enter();
		suite_log_test(framework, name);
	}
	return sigaltstack(stack, old);
}

static int catch2_sigaltstack(const stack_t *stack, stack_t *old)
{
	return switch_signal_stack(FRAMEWORK_CATCH2, catch2_name, stack, old);
}

static int doctest_sigaltstack(const stack_t *stack, stack_t *old)
{
	return switch_signal_stack(FRAMEWORK_DOCTEST, doctest_name, stack, old);
}

const struct framework catch2_framework = {
	.imports = { "sigaltstack", CXX_PERSONALITY },
	.symbols = { "_ZTVN5Catch10RunContextE", "_ZN5Catch15IMutableContext14currentContextE",
	             "_ZN5Catch7Context14currentContextE" },
	.required = 1,
	.addresses = catch2_symbols,
	.rebindings = (const struct rebinding[]){ { "sigaltstack", catch2_sigaltstack }, { 0 } },
};

const struct framework doctest_framework = {
	.imports = { "sigaltstack", CXX_PERSONALITY },
	.symbols = { "_ZN7doctest6detail4g_csE" },
	.required = 1,
	.addresses = doctest_symbols,
	.rebindings = (const struct rebinding[]){ { "sigaltstack", doctest_sigaltstack }, { 0 } },
};
