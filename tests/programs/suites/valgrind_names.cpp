// Leaks and bad reads whose frames Valgrind names in its own way, at -O2.
#include <cstdlib>
#include <cstring>
#include <map>
#include <pthread.h>
#include <regex.h>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

static void *volatile sink;

APART static void *cloned(int size, int /*unused*/)
{
	return sink = malloc(size);
}

struct Pool {
	__attribute__((always_inline)) static void grow()
	{
		sink = malloc(25);
	}
};

APART static void inlined()
{
	Pool::grow();
	sink = new std::vector<int>(5);
	(*new std::map<int, std::string>)[1].assign(40, 'x');
	sink = nullptr;
}

APART static void resized()
{
	void *volatile none = nullptr;

	sink = realloc(none, 13);
	sink = reallocarray(none, 3, 7);
	sink = realloc(malloc(1), 99);
	sink = nullptr;
}

APART static void in_libc()
{
	regex_t pattern;

	regcomp(&pattern, "a(b|c)*", REG_EXTENDED);
	sink = strdup("name");
	sink = nullptr;
}

static void *in_thread(void * /*unused*/)
{
	sink = malloc(26);
	return sink = nullptr;
}

__attribute__((constructor)) static void early()
{
	sink = malloc(27);
	sink = nullptr;
}

APART static void reads_freed()
{
	char *volatile name = strdup("a name");

	free(name);
	sink = name + strlen(name);
	sink = name + *(volatile int *)name;
	sink = nullptr;
}

int main(int argc, char ** /*unused*/)
{
	pthread_t thread;

	pthread_create(&thread, nullptr, in_thread, nullptr);
	pthread_join(thread, nullptr);
	cloned(24, 1);
	inlined();
	resized();
	in_libc();
	reads_freed();
	if (argc > 1)
		sink = strdup("one more");
	sink = nullptr;
}
