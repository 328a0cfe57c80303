// A plugin has a hidden copy of the C++ library. Objects cross both ways, correctly paired.
#include <cstdlib>
#include <dlfcn.h>

struct item {
	virtual ~item() = default;
	long id = 0;
};

#ifdef PLUGIN
extern "C" item *trade(long *old)
{
	delete old;
	return new item;
}

extern "C" long *make()
{
	return new long[2];
}

extern "C" void destroy(long *numbers)
{
	delete[] numbers;
}
#else
int main(int argc, char **argv)
{
	void *plugin = dlopen(argv[1], RTLD_NOW);

	for (int i = 0; i < 200; i++) {
		delete reinterpret_cast<item *(*)(long *)>(dlsym(plugin, "trade"))(new long);
		delete[] reinterpret_cast<long *(*)()>(dlsym(plugin, "make"))();
		reinterpret_cast<void (*)(long *)>(dlsym(plugin, "destroy"))(new long[2]);
	}
	// The plugin must not excuse a real mismatch.
	if (argc > 2)
		free(new long); /* SITE */
	return 0;
}
#endif
