/*
 * One thread loads and unloads a plugin, one allocates while holding the loader's list lock, and
 * one just allocates.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
static void *state;
__attribute__((constructor)) static void load(void)
{
	state = malloc(128);
}
__attribute__((destructor)) static void unload(void)
{
	free(state);
}
#else
static pthread_barrier_t start;

static int copy_name(struct dl_phdr_info *info, size_t size, void *arg)
{
	(void)size, (void)arg;
	free(strdup(info->dlpi_name));
	return 0;
}

static void *list_modules(void *arg)
{
	pthread_barrier_wait(&start);
	for (int i = 0; i < 3000; i++)
		dl_iterate_phdr(copy_name, NULL);
	return arg;
}

static void *churn(void *arg)
{
	pthread_barrier_wait(&start);
	for (int i = 0; i < 30000; i++)
		free(malloc(16 + i % 2000));
	return arg;
}

int main(int argc, char **argv)
{
	pthread_t a;
	pthread_t b;

	pthread_barrier_init(&start, NULL, 3);
	pthread_create(&a, NULL, list_modules, NULL);
	pthread_create(&b, NULL, churn, NULL);
	pthread_barrier_wait(&start);
	for (int i = 0; i < 100; i++) {
		void *lib = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
		if (!lib)
			return 2;
		dlclose(lib);
	}
	pthread_join(a, NULL);
	pthread_join(b, NULL);
	return 0;
}
#endif
