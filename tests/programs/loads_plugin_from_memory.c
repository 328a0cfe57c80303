/* Loads itself, built with -DPLUGIN, from a memory file that it then closes. The plugin leaks. */
#include "scrub.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef PLUGIN
void *volatile block;

void lose_block(void)
{
	block = malloc(40);
	block = NULL;
}
#else
/* Takes the plugin and the folder of descriptors, such as /proc/self/fd. */
int main(int argc, char **argv)
{
	int copy = memfd_create("bundled", 0);
	char path[64];

	if (argc != 3 || sendfile(copy, open(argv[1], O_RDONLY), NULL, 1 << 20) <= 0)
		return 2;
	snprintf(path, sizeof path, "%s/%d", argv[2], copy);
	void *plugin = dlopen(path, RTLD_NOW);

	close(copy);
	if (!plugin)
		return 2;
	((void (*)(void))dlsym(plugin, "lose_block"))();
	scrub();
	return 0;
}
#endif
